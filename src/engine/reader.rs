//! Reads a task's log in order, at its own pace: from the runner while it keeps up, else from the store.

use std::sync::Arc;

use tokio::sync::broadcast::{Receiver, error::RecvError};

use super::live::Notice;
use super::{Engine, shutting_down};
use crate::protocol::{Error, Result};
use crate::task::{Event, Fold, Position, TaskId};

pub(super) struct Reader {
    engine: Engine,
    task: TaskId,
    /// Where it began. The log is known to go on from there.
    start: Position,
    /// The position of the last event handed out.
    position: Position,
    batch: Arc<[Event]>,
    /// How much of `batch` has been handed out.
    taken: usize,
    /// `None` for a reader that only wants what is already stored.
    notices: Option<Receiver<Notice>>,
    /// The store may hold events that no notice will bring.
    is_behind: bool,
}

impl Reader {
    /// Reads what is stored. Reading past the end means that the task was erased meanwhile.
    pub(super) fn stored(engine: &Engine, task: TaskId) -> Self {
        let engine = engine.clone();
        Self {
            engine,
            task,
            start: 0,
            position: 0,
            batch: Arc::default(),
            taken: 0,
            notices: None,
            is_behind: true,
        }
    }

    /// Reads what is stored, then waits for more.
    pub(super) fn following(engine: &Engine, task: TaskId) -> Result<Self> {
        Self::listening(engine, task, false)
    }

    /// Follows a task that has no log yet, and so need not ask the store.
    pub(super) fn from_birth(engine: &Engine, task: TaskId) -> Result<Self> {
        Self::listening(engine, task, true)
    }

    fn listening(engine: &Engine, task: TaskId, is_new: bool) -> Result<Self> {
        let mut reader = Self::stored(engine, task);
        (reader.notices, reader.is_behind) = (Some(engine.0.live.listen(task, is_new)?), !is_new);
        Ok(reader)
    }

    /// Passes over the events up to `position`, which is not the last.
    pub(super) fn after(mut self, position: Position) -> Self {
        (self.start, self.position) = (position, position);
        self
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// The next event. Safe to cancel.
    pub(super) async fn next(&mut self) -> Result<&Event> {
        while self.taken >= self.batch.len() {
            self.refill().await?;
        }
        self.taken += 1;
        self.position += 1;
        Ok(&self.batch[self.taken - 1])
    }

    /// Folds the log from its start up to `position`.
    pub(super) async fn fold_to(&mut self, position: Position) -> Result<Fold> {
        let mut fold = Fold::default();
        while self.position < position {
            fold.apply(self.next().await?);
        }
        Ok(fold)
    }

    async fn refill(&mut self) -> Result<()> {
        // Let go first: a reader may wait for long, and the batch may be large.
        (self.batch, self.taken) = (Arc::default(), 0);
        if self.is_behind {
            self.batch = self.engine.store().read(self.task, self.position).await?.into();
            self.is_behind = !self.batch.is_empty();
            let is_erased = self.position == self.start && self.batch.is_empty();
            return if is_erased { Err(Error::task_not_found()) } else { Ok(()) };
        }
        match self.notices.as_mut().ok_or_else(Error::task_not_found)?.recv().await {
            Ok(Notice::Stored { after, events }) if after <= self.position => {
                (self.batch, self.taken) = (events, (self.position - after) as usize);
            }
            Ok(Notice::Stored { .. }) | Err(RecvError::Lagged(_)) => self.is_behind = true,
            Ok(Notice::Ended(reason)) => return Err(Error::clone(&reason)),
            Err(RecvError::Closed) => return Err(shutting_down()),
        }
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.notices.take().is_some() {
            self.engine.0.live.leave(self.task);
        }
    }
}
