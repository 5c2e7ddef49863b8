//! Reads a task's log in order, at its own pace: from the runner while it keeps up, and otherwise from the store.

use std::sync::Arc;

use super::handle::Engine;
use super::live::{Listener, Notice};
use crate::protocol::{Error, Result};
use crate::store::{Head, Store};
use crate::task::{Event, Fold, MessageLog, Position, TaskId};

pub(super) struct LogReader {
    store: Arc<dyn Store>,
    task: TaskId,
    /// The position of the last event that was handed out.
    position: Position,
    batch: Arc<[Event]>,
    /// How much of `batch` has been handed out.
    taken: usize,
    /// `None` for a reader that only wants what is already stored.
    listener: Option<Listener>,
    /// The store may hold events that no notice will bring.
    is_behind: bool,
}

impl LogReader {
    /// Reads what is stored. Reading past the end means that the task was erased meanwhile.
    pub(super) fn stored(engine: &Engine, task: TaskId) -> Self {
        let store = engine.store().clone();
        Self { store, task, position: 0, batch: Arc::default(), taken: 0, listener: None, is_behind: true }
    }

    /// Reads what is stored after `position`, and then waits for more.
    pub(super) fn following(engine: &Engine, task: TaskId, position: Position) -> Result<Self> {
        Ok(Self { listener: Some(engine.live.listen(task, false)?), position, ..Self::stored(engine, task) })
    }

    /// Follows a task that has no log yet, and so need not ask the store.
    pub(super) fn of_new_task(engine: &Engine, task: TaskId) -> Result<Self> {
        Ok(Self {
            listener: Some(engine.live.listen(task, true)?),
            is_behind: false,
            ..Self::stored(engine, task)
        })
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
        // Dropped first, since a reader may wait for long and the batch may be large.
        (self.batch, self.taken) = (Arc::default(), 0);
        if self.is_behind {
            self.batch = self.store.read(self.task, self.position).await?.into();
            // No notice tells of a task that the memory store has evicted.
            if self.batch.is_empty() && self.store.head(self.task).await?.is_none() {
                return Err(Error::task_not_found());
            }
            self.is_behind = !self.batch.is_empty();
            return Ok(());
        }
        match self.listener.as_mut().ok_or_else(Error::task_not_found)?.next().await {
            Some(Notice::Stored { after, events }) if after <= self.position => {
                (self.batch, self.taken) = (events, (self.position - after) as usize);
            }
            Some(Notice::Stored { .. }) | None => self.is_behind = true,
            Some(Notice::Ended(reason)) => return Err(Error::clone(&reason)),
        }
        Ok(())
    }
}

impl Engine {
    /// What has become of a stored task's messages. `None` if there is no such task.
    pub(super) async fn read_messages(&self, task: TaskId) -> Result<Option<(Head, MessageLog)>> {
        let Some(head) = self.store().head(task).await? else { return Ok(None) };
        let (mut reader, mut messages) = (LogReader::stored(self, task), MessageLog::default());
        for position in 1..=head.position {
            messages.apply(position, reader.next().await?);
        }
        Ok(Some((head, messages)))
    }
}
