//! Everything that a runner knows from its task's log. After a restart, replaying the log restores it all.

use std::collections::HashSet;

use super::reconcile::Written;
use super::turns::Turns;
use crate::protocol::{Struct, TaskState, Timestamp};
use crate::store::Head;
use crate::task::{Event, Fold, Link, Millis, Owner, Position, TaskId};

pub(in crate::engine) struct Ledger {
    pub(in crate::engine) id: TaskId,
    pub(super) owner: Owner,
    pub(in crate::engine) task: Fold,
    pub(super) turns: Turns,
    pub(super) link: Link,
    /// The id of every message so far, even those that the history has dropped.
    pub(super) message_ids: HashSet<String>,
    /// The mark of the status with which the agent last interrupted the task.
    pub(super) question: Option<u64>,
    /// The agent has given no status since it took the latest message.
    pub(super) awaits_status: bool,
    /// The id of an answer that may not have arrived, until the agent's task moves.
    pub(super) doubted: Option<String>,
    pub(super) written: Written,
    /// When the task last went from waiting for its client to being worked on.
    pub(super) working_since: Millis,
    /// The metadata of a cancel that the agent has yet to answer.
    pub(super) cancel: Option<Option<Struct>>,
    pub(in crate::engine) weight: usize,
    is_parked: bool,
    pub(super) is_listed: bool,
}

impl Ledger {
    pub(in crate::engine) fn new(id: TaskId, owner: Owner) -> Self {
        Self {
            id,
            owner,
            task: Fold::default(),
            turns: Turns::default(),
            link: Link::default(),
            message_ids: HashSet::new(),
            question: None,
            awaits_status: false,
            doubted: None,
            written: Written::default(),
            working_since: 0,
            cancel: None,
            weight: 0,
            is_parked: false,
            is_listed: false,
        }
    }

    pub(in crate::engine) fn apply(&mut self, event: &Event) {
        let was_interrupted = self.state().is_interrupted();
        self.task.apply(event);
        self.turns.apply(self.position(), event);
        self.weight += event.weight();
        match event {
            Event::Received(turn) => {
                self.message_ids.insert(turn.message.message_id.clone());
                self.is_listed |= turn.detached;
                self.working_since = turn.at;
            }
            Event::Linked(link) => self.link.clone_from(link),
            Event::Accepted { .. } => {
                (self.is_listed, self.awaits_status, self.doubted) = (true, true, None);
                self.written.in_this_turn.clear();
            }
            Event::Replied { message, .. } | Event::Noted(message) => {
                self.message_ids.insert(message.message_id.clone());
            }
            Event::Status(change) => {
                self.message_ids.extend(change.status.message.iter().map(|m| m.message_id.clone()));
                self.question = change.mark.or(self.question);
                (self.awaits_status, self.is_parked, self.doubted) = (false, false, None);
                if was_interrupted {
                    self.working_since = self.updated();
                }
            }
            Event::InDoubt { message_id } => self.doubted = Some(message_id.clone()),
            Event::Artifact(change) => {
                self.written.note(change);
                self.doubted = None;
            }
            Event::CancelRequested { metadata } => self.cancel = Some(metadata.clone()),
            Event::CancelAnswered => self.cancel = None,
            Event::Parked => self.is_parked = true,
            Event::Dispatched | Event::Undelivered | Event::Refused { .. } | Event::Metadata(_) => {}
        }
    }

    pub(in crate::engine) fn head(&self) -> Head {
        Head {
            id: self.id,
            owner: self.owner.clone(),
            context_id: self.context_id().to_owned(),
            position: self.position(),
            state: self.state(),
            updated: self.updated(),
            listed: self.is_listed,
            active: self.is_active(),
            link: self.link.clone(),
        }
    }

    pub(in crate::engine) fn position(&self) -> Position {
        self.task.position()
    }

    pub(super) fn state(&self) -> TaskState {
        self.task.state()
    }

    pub(super) fn context_id(&self) -> &str {
        &self.task.outline().context_id
    }

    pub(super) fn updated(&self) -> Millis {
        self.task
            .outline()
            .status
            .as_ref()
            .and_then(|status| status.timestamp)
            .map_or(0, Timestamp::as_millis)
    }

    /// Whether the agent may go on with the task by itself.
    pub(super) fn agent_may_act(&self) -> bool {
        match self.state() {
            TaskState::AuthRequired => !self.is_parked,
            state => !state.ends_turn(),
        }
    }

    pub(super) fn is_active(&self) -> bool {
        let has_work = self.turns.next().is_some() || self.cancel.is_some();
        self.agent_may_act() || (has_work && !self.state().is_terminal())
    }

    /// Whether the agent has a task that can be asked about.
    pub(super) fn is_linked(&self) -> bool {
        !self.link.task_id.is_empty()
    }
}
