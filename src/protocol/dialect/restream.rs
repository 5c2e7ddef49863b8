//! Legacy streams end with a status that is marked `final`, and 0.1 streams hold only statuses and artifacts.

use std::collections::VecDeque;

use futures_util::stream::{self, Stream, StreamExt};

use crate::protocol::*;

impl Dialect {
    /// A stream of `operation` as this dialect's clients expect it, on any binding. 1.0 streams pass unchanged.
    ///
    /// Each update has a mark, such as its position, which the events that are made from it repeat.
    pub(crate) fn restream<M: Clone>(
        self,
        operation: Operation,
        updates: impl Stream<Item = Result<(M, Update)>> + Unpin,
    ) -> impl Stream<Item = Result<(M, Update)>> {
        if self == Self::V1 {
            return updates.left_stream();
        }
        let events = Events { dialect: self, operation, ready: VecDeque::new(), closing: None };
        let next = |(mut events, mut updates): (Events<M>, Option<_>)| async move {
            loop {
                if let Some((mark, update)) = events.ready.pop_front() {
                    let updates = updates.filter(|_| !is_final(&update));
                    return Some((Ok((mark, update)), (events, updates)));
                }
                match StreamExt::next(updates.as_mut()?).await {
                    Some(Ok((mark, update))) => events.take(mark, update),
                    Some(Err(error)) => return Some((Err(error), (events, None))),
                    None => return Some((Ok(events.closing.take()?), (events, None))),
                }
            }
        };
        stream::unfold((events, Some(updates)), next).right_stream()
    }
}

fn is_final(update: &Update) -> bool {
    matches!(update, Update::StatusUpdate(event) if event.is_final())
}

impl TaskStatusUpdateEvent {
    /// Whether a legacy stream ends with this event.
    pub(crate) fn is_final(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.state().ends_turn())
    }
}

struct Events<M> {
    dialect: Dialect,
    operation: Operation,
    ready: VecDeque<(M, Update)>,
    /// The status of a task whose turn is over. It is final only if the stream ends here: a follow-up's stream
    /// may open with the end of the turn before.
    closing: Option<(M, Update)>,
}

impl<M: Clone> Events<M> {
    fn take(&mut self, mark: M, update: Update) {
        self.closing = None;
        match (self.dialect, update) {
            (Dialect::V01, Update::Message(reply)) => self.take_apart(mark, Task::answered_by(reply)),
            (Dialect::V01, Update::Task(task)) => self.take_apart(mark, task),
            (_, update) => {
                if let Update::Task(task) = &update
                    && task.state().ends_turn()
                {
                    self.closing = Some((mark.clone(), status_of(task, None)));
                }
                self.ready.push_back((mark, update));
            }
        }
    }

    fn take_apart(&mut self, mark: M, mut task: Task) {
        for artifact in std::mem::take(&mut task.artifacts) {
            let mut update = Update::chunk(artifact, false, task.state().ends_turn());
            let (task_id, context_id) = update.ids_mut();
            (*task_id, *context_id) = (task.id.clone(), task.context_id.clone());
            self.ready.push_back((mark.clone(), update));
        }
        let status = (mark, status_of(&task, task.metadata.clone()));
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
