//! A log as a client's stream: the task so far, and then the updates that follow it.

use futures_util::stream::{self, BoxStream, StreamExt};

use super::caller::Caller;
use super::handle::Engine;
use super::reader::LogReader;
use crate::protocol::{Result, StreamItem, Update};
use crate::quota::Permit;
use crate::task::{Event, Fold, Position, TaskId};

/// Ends by itself. An error is the last item.
pub(crate) type TaskStream = BoxStream<'static, Result<StreamItem>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    /// Or later, for as long as the agent's own stream stays open after it has asked for authentication.
    TurnEnds,
    TaskEnds,
}

/// The task as folded so far, and then the reader's updates.
pub(super) fn follow(fold: Fold, reader: LogReader, history: usize, until: Until) -> TaskStream {
    let (position, task) = (fold.position(), fold.into_task(history));
    let ids = Box::new(Fold::of_ids(task.id.clone(), task.context_id.clone()));
    let rest = (!task.state().is_terminal()).then_some((reader, ids, false));
    let updates = stream::try_unfold(rest, move |rest| async move {
        let Some((mut reader, ids, has_stayed_open)) = rest else { return Ok(None) };
        loop {
            let event = reader.next().await?;
            if has_stayed_open && until == Until::TurnEnds && matches!(event, Event::StreamClosed) {
                return Ok(None);
            }
            let Some(update) = ids.update(event) else { continue };
            let stays_open = matches!(event, Event::Status(change) if change.stays_open);
            let is_message = matches!(event, Event::Said { .. });
            let is_last = update.state().is_some_and(|state| match until {
                Until::TurnEnds => state.ends_turn() && !stays_open,
                Until::TaskEnds => state.is_terminal(),
            });
            let item = StreamItem { position: reader.position(), update, stays_open, is_message };
            return Ok(Some((item, (!is_last).then_some((reader, ids, has_stayed_open || stays_open)))));
        }
    });
    stream::iter([Ok(StreamItem::new(position, Update::Task(task)))]).chain(updates).boxed()
}

impl Engine {
    pub(crate) fn permit_stream(&self, caller: &Caller) -> Result<Permit> {
        self.quotas.permit_stream(caller.account(), self.settings().limits.streams, self.nodes())
    }

    /// Any task's whole log, for its operator. It goes on with each new event until the task has ended.
    pub(crate) fn log(&self, task: TaskId) -> Result<BoxStream<'static, Result<Event>>> {
        let next = move |(engine, mut reader, mut end): (Self, LogReader, Position)| async move {
            if reader.position() >= end {
                return Ok(None);
            }
            let event = reader.next().await?.clone();
            if matches!(&event, Event::Status(change) if change.status.state().is_terminal()) {
                // The append that ends a task may hold more after its status.
                end = engine.store().head(task).await?.map_or(0, |head| head.position);
            }
            Ok(Some((event, (engine, reader, end))))
        };
        Ok(stream::try_unfold((self.clone(), LogReader::following(self, task, 0)?, Position::MAX), next)
            .boxed())
    }
}

/// A stream counts against its caller's limit until it is dropped, not just until it has begun.
pub(super) fn holding(items: TaskStream, permit: Permit) -> TaskStream {
    items.inspect(move |_| _ = &permit).boxed()
}
