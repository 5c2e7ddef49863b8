//! Adapts a stream for legacy clients. Their streams end with a status marked `final`, and those of 0.1 hold only
//! statuses and artifacts.

use std::collections::VecDeque;

use futures_util::stream::{self, Stream, StreamExt};

use crate::protocol::*;

/// One event of a client's stream.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StreamItem {
    /// The event's position in its task's log, from which a subscriber can resume.
    pub position: u64,
    pub update: Update,
    /// The stream goes on after this status, although the status ends the turn.
    pub stays_open: bool,
    /// This status stands for a message that the agent sent in the course of the task.
    pub is_message: bool,
}

impl StreamItem {
    pub(crate) fn new(position: u64, update: Update) -> Self {
        Self { position, update, stays_open: false, is_message: false }
    }

    /// Whether a legacy stream ends with it.
    fn is_final(&self) -> bool {
        !self.stays_open && matches!(&self.update, Update::StatusUpdate(event) if event.is_final())
    }
}

impl Dialect {
    /// A stream of `operation` as this dialect's clients expect it, on any binding. 1.0 streams pass unchanged.
    pub(crate) fn restream(
        self,
        operation: Operation,
        items: impl Stream<Item = Result<StreamItem>> + Unpin,
    ) -> impl Stream<Item = Result<StreamItem>> {
        if self == Self::V1 {
            return items.left_stream();
        }
        let events = LegacyEvents { dialect: self, operation, ready: VecDeque::new(), closing: None };
        let next = |(mut events, mut items): (LegacyEvents, Option<_>)| async move {
            loop {
                if let Some(item) = events.ready.pop_front() {
                    let items = items.filter(|_| !item.is_final());
                    return Some((Ok(item), (events, items)));
                }
                match StreamExt::next(items.as_mut()?).await {
                    Some(Ok(item)) => events.take(item),
                    Some(Err(error)) => return Some((Err(error), (events, None))),
                    None => return Some((Ok(events.closing.take()?), (events, None))),
                }
            }
        };
        stream::unfold((events, Some(items)), next).right_stream()
    }
}

impl TaskStatusUpdateEvent {
    /// Whether a legacy stream ends with this event, unless it [stays open](StreamItem::stays_open).
    pub(crate) fn is_final(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.state().ends_turn())
    }
}

struct LegacyEvents {
    dialect: Dialect,
    operation: Operation,
    ready: VecDeque<StreamItem>,
    /// The final status to send if the stream ends now. It is held back because more may follow: a follow-up's
    /// stream may open with the end of the previous turn, and an agent may continue after asking for
    /// authentication.
    closing: Option<StreamItem>,
}

impl LegacyEvents {
    fn take(&mut self, item: StreamItem) {
        let position = item.position;
        self.closing = None;
        match (self.dialect, item.update) {
            (Dialect::V01, Update::Message(reply)) => self.take_apart(position, Task::answered_by(reply)),
            (Dialect::V01, Update::Task(task)) => self.take_apart(position, task),
            (_, update) => {
                let closing = match &update {
                    Update::Task(task) if task.state().ends_turn() => Some(status_of(task, None)),
                    _ => item.stays_open.then(|| update.clone()),
                };
                self.closing = closing.map(|status| StreamItem::new(position, status));
                self.ready.push_back(StreamItem { update, ..item });
            }
        }
    }

    fn take_apart(&mut self, position: u64, mut task: Task) {
        for artifact in std::mem::take(&mut task.artifacts) {
            let mut update = Update::chunk(artifact, false, task.state().ends_turn());
            let (task_id, context_id) = update.ids_mut();
            (*task_id, *context_id) = (task.id.clone(), task.context_id.clone());
            self.ready.push_back(StreamItem::new(position, update));
        }
        let status = StreamItem::new(position, status_of(&task, task.metadata.clone()));
        if task.state().ends_turn() && self.operation != Operation::SubscribeToTask {
            self.closing = Some(status);
        } else {
            self.ready.push_back(status);
        }
    }
}

fn status_of(task: &Task, metadata: Option<Struct>) -> Update {
    let (task_id, context_id, status) = (task.id.clone(), task.context_id.clone(), task.status.clone());
    Update::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata })
}
