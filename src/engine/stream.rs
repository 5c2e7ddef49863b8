//! A log as a client's stream: the task so far, and then the updates that follow it.

use std::sync::Arc;

use async_stream::try_stream;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};

use super::caller::Caller;
use super::handle::Engine;
use super::reader::LogReader;
use crate::files::Presenter;
use crate::protocol::{Result, StreamItem, Update};
use crate::quota::OpenPermit;
use crate::store::Head;
use crate::task::{Event, Fold, Position};

/// Ends by itself. An error is the last item.
pub(crate) type TaskStream = BoxStream<'static, Result<StreamItem>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    /// Or later, for as long as the agent's own stream stays open after it has asked for authentication.
    TurnEnds,
    TaskEnds,
}

/// The task as folded so far, and then the reader's updates.
pub(super) fn follow(
    fold: Box<Fold>,
    mut reader: LogReader,
    files: Presenter,
    history: usize,
    until: Until,
) -> impl Stream<Item = Result<StreamItem>> {
    try_stream! {
        let (position, size, mut task) = (fold.position(), fold.size().memory, fold.into_task(history));
        reader.keep(size).await?;
        files.present(&mut task, position, size).await?;
        let ids = Fold::of_ids(task.id.clone(), task.context_id.clone());
        let (mut is_last, mut has_stayed_open) = (task.state().is_terminal(), false);
        yield StreamItem::new(position, Update::Task(task));

        while !is_last {
            // The item before has left by now.
            reader.try_keep(0);
            let event = reader.next().await?;
            if has_stayed_open && until == Until::TurnEnds && matches!(event, Event::StreamClosed) {
                break;
            }
            let Some(mut update) = ids.update(event) else { continue };
            let stays_open = matches!(event, Event::Status(change) if change.stays_open);
            let is_message = matches!(event, Event::Said { .. });
            is_last = update.state().is_some_and(|state| match until {
                Until::TurnEnds => state.ends_turn() && !stays_open,
                Until::TaskEnds => state.is_terminal(),
            });
            has_stayed_open |= stays_open;
            files.present(&mut update, reader.position(), reader.held()).await?;
            yield StreamItem { position: reader.position(), update, stays_open, is_message };
        }
    }
}

impl Engine {
    pub(crate) fn permit_stream(&self, caller: &Caller) -> Result<OpenPermit> {
        self.quotas.open.permit_stream(caller.account(), self.settings().limits.streams, self.nodes())
    }

    /// Any task's whole log, for its operator. It goes on with each new event until the task has ended.
    pub(crate) fn log(&self, head: &Head) -> Result<BoxStream<'static, Result<Event>>> {
        let (task, reservation) = (head.id, self.storage().budget.reservation(&Default::default()));
        let files = Arc::new(self.presenter(
            &Caller { reservation: reservation.clone(), ..Caller::new(head.owner.clone()) },
            task,
        ));
        let next = move |(engine, mut reader, mut end): (Self, LogReader, Position)| {
            let files = files.clone();
            async move {
                if reader.position() >= end {
                    return Ok(None);
                }
                let mut event = reader.next().await?.clone();
                if let Some(parts) = event.parts_mut() {
                    files.present(parts, reader.position(), reader.held()).await?;
                }
                if matches!(&event, Event::Status(change) if change.status.state().is_terminal()) {
                    // The append that ends a task may hold more after its status.
                    end = engine.store().head(task).await?.map_or(0, |head| head.position);
                }
                Ok(Some((event, (engine, reader, end))))
            }
        };
        Ok(stream::try_unfold(
            (self.clone(), LogReader::following(self, task, 0, reservation)?, Position::MAX),
            next,
        )
        .boxed())
    }
}

/// A stream counts against its caller's limit until it is dropped, not just until it has begun.
pub(super) fn holding(
    items: impl Stream<Item = Result<StreamItem>> + Send + 'static,
    permit: OpenPermit,
) -> TaskStream {
    items.inspect(move |_| _ = &permit).boxed()
}
