//! What goes into a store and what comes out.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::objects::Attachment;
use super::rows::Run;
use super::{Result, StoreError};
use crate::protocol::{NotificationFormat, TaskPushNotificationConfig, TaskState};
pub(crate) use crate::task::retry::RetryKey;
use crate::task::{Event, Failure, Lineage, Link, MessageIds, Millis, Owner, Position, TaskId, TaskRecord};

/// What is indexed of a task. All of it follows from the log.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub id: TaskId,
    pub owner: Owner,
    pub context_id: String,
    /// The position of the last event.
    pub position: Position,
    pub state: TaskState,
    /// The time of the status.
    pub updated: Millis,
    /// Whether ListTasks shows it. An exchange of bare messages, or a refused one, is no task to its client.
    pub listed: bool,
    /// Whether it needs a runner. One that has ended or waits for input does not.
    pub active: bool,
    pub link: Link,
    /// The arrival time of its oldest message that later messages of the context must wait for.
    pub queued_since: Option<Millis>,
    /// The arrival time of its latest follow-up, which renews its retention. Zero if it has had none.
    pub renewed: Millis,
    /// A store takes it from the task's first append.
    pub lineage: Option<Arc<Lineage>>,
    /// Whether no more tasks may be opened below it.
    pub delegation_closed: bool,
    pub message_ids: MessageIds,
}

impl Head {
    /// Lists have the task with the highest key first.
    pub(crate) fn sort_key(&self) -> (Millis, TaskId) {
        (self.updated, self.id)
    }
}

impl From<&TaskRecord> for Head {
    fn from(record: &TaskRecord) -> Self {
        let latest_follow_up = record.messages.all().last().filter(|entry| !entry.is_first());
        Self {
            id: record.id,
            owner: record.owner.clone(),
            context_id: record.context_id().to_owned(),
            position: record.position(),
            state: record.state(),
            updated: record.task.updated(),
            listed: record.is_listed,
            active: record.is_active(),
            link: record.link.clone(),
            queued_since: record.messages.queued_since(),
            renewed: latest_follow_up.map_or(0, |entry| entry.sent.at),
            lineage: record.lineage().cloned(),
            delegation_closed: record.is_delegation_closed(),
            message_ids: MessageIds::of(&record.messages),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Append {
    /// The task as it is after `events`.
    pub head: Head,
    /// Never empty. Shared with the task's readers.
    pub events: Arc<[Event]>,
    /// The same events as they are stored.
    pub row: NewRow,
    /// The files that they refer to, which the task keeps from here on.
    pub files: Vec<Attachment>,
    /// Takes a retry key for the first of `events`.
    pub claim: Option<Claim>,
    /// Registers a webhook that is told of `events` and all later ones, or changes the one with its id.
    pub webhook: Option<Box<Webhook>>,
    /// Gives the task a dead letter, in place of any that it has. Those of its webhooks stay.
    pub failure: Option<Failure>,
    /// Removes the dead letter of this earlier attempt at the same message.
    pub supersedes: Option<TaskId>,
    /// For a child's first append, which then fails with a [`TreeRefusal`](super::TreeRefusal) if the parent is gone, an
    /// ancestor's delegation is closed, or the root has had this many descendants. A held retry key is reported first.
    pub tree_limit: Option<usize>,
    /// Leaves a [`Cascade`](super::Cascade), if the task has any descendant.
    pub cascades: bool,
}

/// More of a running task's answer. Of the task's head it changes only the position, and perhaps the time.
///
/// It is a kind of write of its own because tokens are most of all writes, and a store can [batch](super::journal) them.
#[derive(Clone, Debug)]
pub(crate) struct Increment {
    pub task: TaskId,
    /// Webhooks are told of each.
    pub events: Run,
    /// The time of the last status among them.
    pub updated: Option<Millis>,
}

#[derive(Clone, Debug)]
pub(crate) struct NewRow {
    pub bytes: Bytes,
    /// It has the events of the rows past this position too, and those are removed.
    pub replaces_after: Option<Position>,
    /// Takes the place of the task's summary.
    pub summary: Option<Vec<u8>>,
}

/// Some of a task's events, as [`rows`](super::rows) encodes them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row {
    /// Of its last event.
    pub position: Position,
    pub bytes: Bytes,
    /// Only format 1 kept these apart.
    pub artifacts: Option<Bytes>,
}

impl Row {
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + self.artifacts.as_ref().map_or(0, Bytes::len)
    }
}

impl Append {
    pub(crate) fn new(head: Head, events: Arc<[Event]>, row: NewRow) -> Self {
        Self {
            head,
            events,
            row,
            files: Vec::new(),
            claim: None,
            webhook: None,
            failure: None,
            supersedes: None,
            tree_limit: None,
            cascades: false,
        }
    }

    /// Where the log must end for this append to fit.
    pub(crate) fn after(&self) -> Position {
        self.head.position - self.events.len() as Position
    }

    /// When the encoder merges the rows of a running stream, all that is new in the append is one more token.
    pub(super) fn is_urgent(&self) -> bool {
        !(self.head.active && self.row.replaces_after.is_some())
    }

    /// The time of its dead letter.
    pub(super) fn failed_at(&self) -> Millis {
        self.head.updated.max(self.head.renewed)
    }

    /// The tasks whose own dead letters it removes.
    pub(super) fn replaced_letters(&self) -> impl Iterator<Item = TaskId> + use<> {
        self.failure.as_ref().map(|_| self.head.id).into_iter().chain(self.supersedes)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    pub key: RetryKey,
    pub replaces: Replaces,
}

/// Which holder of a retry key may be put aside. Any other makes the append fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Replaces {
    Nothing,
    Attempt(TaskId),
    Anything,
}

impl Claim {
    /// Whether the key may be taken from its present holder.
    pub(super) fn check(&self, holder: Option<TaskId>) -> Result<()> {
        self.blocker(holder).map_or(Ok(()), |holder| Err(StoreError::Claimed(holder)))
    }

    /// The key's present `holder`, unless that may be put aside.
    pub(crate) fn blocker(&self, holder: Option<TaskId>) -> Option<TaskId> {
        holder.filter(|&holder| ![Replaces::Anything, Replaces::Attempt(holder)].contains(&self.replaces))
    }
}

/// How much of a log to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Detail {
    Whole,
    /// Every artifact is left empty.
    Outline,
}

#[derive(Clone, Debug)]
pub(crate) struct ListQuery {
    pub owner: Owner,
    pub context_id: Option<String>,
    pub state: Option<TaskState>,
    /// Also the exchanges that no client knows as a task.
    pub with_unlisted: bool,
    /// Inclusive.
    pub updated_since: Option<Millis>,
    /// The `(updated, id)` of the previous page's last task.
    pub below: Option<(Millis, TaskId)>,
    pub limit: usize,
}

impl ListQuery {
    /// Every task of the page sorts under this.
    pub(super) fn upper_bound(&self) -> (Millis, TaskId) {
        self.below.unwrap_or((Millis::MAX, TaskId(Uuid::max())))
    }
}

/// Picks a page from candidates in any order.
pub(super) fn newest(mut candidates: Vec<(Millis, TaskId)>, limit: usize) -> impl Iterator<Item = TaskId> {
    candidates.sort_by(|a, b| b.cmp(a));
    candidates.into_iter().take(limit).map(|(_, id)| id)
}

/// Tasks of any caller, listed or not.
#[derive(Clone, Debug)]
pub(crate) struct SearchQuery {
    pub agent: Option<String>,
    pub state: Option<TaskState>,
    /// Every task of the page sorts under this `(updated, id)`.
    pub below: (Millis, TaskId),
    pub limit: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Page {
    pub heads: Vec<Head>,
    /// How many tasks match, whatever `below` and `limit` are.
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OpenTasks {
    pub agent: String,
    /// Empty for the tasks that no server has answered yet.
    pub endpoint: String,
    pub count: u64,
}

pub(super) const OPEN_STATES: [TaskState; 4] =
    [TaskState::Submitted, TaskState::Working, TaskState::InputRequired, TaskState::AuthRequired];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Context {
    /// The link of the most recently updated task that knows the agent's id of the context.
    pub link: Option<Link>,
    /// Only when no task knows it yet: the lowest id among the active tasks, which may be about to.
    pub first_active: Option<TaskId>,
    /// The last of the queued messages that are ahead of the place that was asked about.
    pub queued_ahead: Option<QueuePlace>,
}

/// A message's place among the queued messages of its context: its arrival time, and its task.
pub(crate) type QueuePlace = (Millis, TaskId);

/// Behind every queued message.
pub(crate) const END_OF_QUEUE: QueuePlace = (Millis::MAX, TaskId(Uuid::max()));

/// What a store keeps beside tasks, each under a name. The numbers are stored, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DocumentKind {
    /// An agent's last good card.
    Card = 1,
    /// How long an agent's tasks are kept, in milliseconds.
    Retention = 2,
    /// See [`Storage::secret`](super::Storage::secret).
    Secret = 3,
    /// Written to find out whether the store takes writes.
    Probe = 4,
    /// Not empty while the store is the target of a copy that has not finished.
    UnfinishedCopy = 5,
    /// Named by the fingerprint of a key that the store has been encrypted with.
    Key = 6,
}

/// Which tasks to erase.
#[derive(Clone, Debug)]
pub(crate) enum Selection {
    Task(TaskId),
    /// All that a caller owns or is the user of, with every agent.
    Caller(String),
    /// An agent's tasks that are not active, have no notification to deliver, and whose status, follow-ups
    /// and dead letters are all older than `before`.
    Idle {
        agent: String,
        before: Millis,
    },
}

impl Selection {
    /// Whether an operator has asked for it, so that its tasks may be running.
    pub(super) fn is_on_request(&self) -> bool {
        !matches!(self, Self::Idle { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Webhook {
    pub config: TaskPushNotificationConfig,
    #[serde(flatten)]
    pub format: NotificationFormat,
    /// The config's token and authentication, if a [`Vault`](super::Vault) has taken them out and encrypted them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
    /// The agent's address on the gateway as the client saw it, with which links in notifications begin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
}
