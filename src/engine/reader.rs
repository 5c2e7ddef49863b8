//! Reads a task's log in order, at its own pace: from the runner while it keeps up, and otherwise from the store.

use std::sync::Arc;

use super::handle::Engine;
use super::live::{Listener, LogNotice};
use crate::budget::Reservation;
use crate::protocol::{Error, Result};
use crate::store::{Detail, Head, Store, StoredLog};
use crate::task::{Event, Fold, MessageLog, Position, TaskId};

pub(super) struct LogReader {
    store: Arc<dyn Store>,
    task: TaskId,
    /// The position of the last event that was handed out.
    position: Position,
    /// Boxed, since most readers never need it.
    stored: Box<StoredLog>,
    batch: Batch,
    /// `None` for a reader that only wants what is already stored.
    listener: Option<Listener>,
    /// The store may hold events that no notice will bring.
    is_behind: bool,
}

/// The events at hand.
#[derive(Default)]
enum Batch {
    #[default]
    Empty,
    FromStore(Event),
    /// With the index of the one that was handed out last, and their size if that is large.
    FromRunner(Arc<[Event]>, usize, usize),
}

impl LogReader {
    /// Reads what is stored. Reading past the end means that the task was erased meanwhile.
    pub(super) fn stored(engine: &Engine, task: TaskId, reservation: Reservation) -> Self {
        Self::of(engine, task, StoredLog::new(engine.storage(), task, 0, Detail::Whole, reservation))
    }

    pub(super) fn of(engine: &Engine, task: TaskId, stored: StoredLog) -> Self {
        let (store, position) = (engine.store().clone(), stored.position());
        Self {
            store,
            task,
            position,
            stored: stored.into(),
            batch: Batch::Empty,
            listener: None,
            is_behind: true,
        }
    }

    /// Reads what is stored after `position`, and then waits for more.
    pub(super) fn following(
        engine: &Engine,
        task: TaskId,
        position: Position,
        reservation: Reservation,
    ) -> Result<Self> {
        Ok(Self {
            listener: Some(engine.live.listen(task, false)?),
            position,
            ..Self::stored(engine, task, reservation)
        })
    }

    /// Follows a task that has no log yet, and so need not ask the store.
    pub(super) fn of_new_task(engine: &Engine, task: TaskId, reservation: Reservation) -> Result<Self> {
        Ok(Self {
            listener: Some(engine.live.listen(task, true)?),
            is_behind: false,
            ..Self::stored(engine, task, reservation)
        })
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// The next event. Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<&Event> {
        self.advance().await?;
        Ok(self.current())
    }

    /// Moves to the next event. Safe to cancel.
    pub(super) async fn advance(&mut self) -> Result<()> {
        match &mut self.batch {
            Batch::FromRunner(events, index, _) if *index + 1 < events.len() => *index += 1,
            _ => self.refill().await?,
        }
        self.position += 1;
        Ok(())
    }

    /// The event to which the reader has just advanced.
    pub(super) fn current(&self) -> &Event {
        match &self.batch {
            Batch::FromStore(event) => event,
            Batch::FromRunner(events, index, _) => &events[*index],
            Batch::Empty => unreachable!("a refill ends with an event"),
        }
    }

    /// Folds the log from its start up to `position`, and reserves memory for the result.
    pub(super) async fn fold_to(&mut self, position: Position) -> Result<Fold> {
        let mut fold = Fold::default();
        while self.position < position {
            fold.apply(self.next().await?);
            self.stored.kept = fold.size().memory;
        }
        self.keep(fold.size().memory).await?;
        Ok(fold)
    }

    /// Frees what the reader holds. From then on artifact events may be empty, until [`Self::fold_again`] is called.
    pub(super) fn let_go(&mut self) {
        self.restart(self.position, Detail::Outline);
    }

    /// Reads the task from the store once more, up to this reader's position.
    pub(super) async fn fold_again(&mut self) -> Result<Box<Fold>> {
        let end = self.position;
        self.restart(0, Detail::Whole);
        // Boxed, so that this rare path does not add to the size of every call's future.
        Ok(Box::pin(self.fold_to(end)).await?.into())
    }

    fn restart(&mut self, position: Position, detail: Detail) {
        *self.stored = self.stored.restarted(position, detail);
        (self.position, self.batch, self.is_behind) = (position, Batch::Empty, true);
        self.try_keep(0);
    }

    /// Says how many bytes the caller keeps of what it has read, and waits until the budget covers them.
    pub(super) async fn keep(&mut self, bytes: usize) -> Result<()> {
        self.stored.kept = bytes;
        Ok(self.stored.reservation().resize(self.held()).await?)
    }

    /// The same without waiting. Returns whether the budget covers them.
    pub(super) fn try_keep(&mut self, bytes: usize) -> bool {
        self.stored.kept = bytes;
        self.stored.reservation().try_resize(self.held())
    }

    /// How many bytes of its reservation are for events, and for what the caller has made of them.
    pub(super) fn held(&self) -> usize {
        self.stored.kept.max(match &self.batch {
            Batch::Empty => 0,
            Batch::FromStore(event) => event.size().memory,
            Batch::FromRunner(_, _, size) => *size,
        })
    }

    async fn refill(&mut self) -> Result<()> {
        // Dropped first, since a reader may wait for long and the batch may be large.
        self.batch = Batch::Empty;
        loop {
            if self.is_behind {
                self.stored.skip_to(self.position);
                if let Some(event) = self.stored.next().await? {
                    self.batch = Batch::FromStore(event);
                    return Ok(());
                }
                // No notice tells of a task that the memory store has evicted.
                self.store.head(self.task).await?.ok_or_else(Error::task_not_found)?;
                self.is_behind = false;
            }
            let (reservation, kept) = (self.stored.reservation(), self.stored.kept);
            reservation.try_resize(kept);
            let notice = match self.listener.as_mut().ok_or_else(Error::task_not_found)?.next().await {
                Some(LogNotice::Stored { after, events }) => Some((after, events, 0)),
                Some(LogNotice::StoredLarge { after, events, size }) => events
                    .upgrade()
                    .filter(|_| reservation.try_resize(kept + size))
                    .map(|events| (after, events, size)),
                Some(LogNotice::Ended(reason)) => return Err(Error::clone(&reason)),
                None => None,
            };
            match notice.and_then(|(after, events, size)| {
                Some((self.position.checked_sub(after)? as usize, events, size))
            }) {
                Some((index, events, size)) if index < events.len() => {
                    self.batch = Batch::FromRunner(events, index, size);
                    return Ok(());
                }
                Some(_) => {}
                None => self.is_behind = true,
            }
        }
    }
}

impl Engine {
    /// What has become of a stored task's messages. `None` if there is no such task.
    pub(crate) async fn read_messages(&self, task: TaskId) -> Result<Option<(Head, MessageLog)>> {
        let Some(head) = self.store().head(task).await? else { return Ok(None) };
        let (mut reader, mut messages) = (
            LogReader::stored(self, task, self.storage().budget.reservation(&head.owner.caller)),
            MessageLog::default(),
        );
        for position in 1..=head.position {
            messages.apply(position, reader.next().await?);
        }
        Ok(Some((head, messages)))
    }
}
