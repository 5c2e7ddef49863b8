//! The default store: one SQLite file, one thread that writes to it, and a few connections that read.

mod append;
mod erase;
mod file;
mod index;
mod letters;
mod log;
mod queries;
mod readers;
mod shelves;
mod sql;
#[cfg(test)]
mod tests;
mod unindexed;
mod webhooks;
mod writer;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

use super::outbox::Wakeups;
use super::*;
use crate::task::{Event, Millis, Owner, Position, TaskId};
pub(super) use file::Refusal;
use unindexed::Topic;

pub(super) struct Sqlite {
    // Fields drop in this order. The writer closes last, which folds the write-ahead log into the file.
    readers: readers::Readers,
    writer: writer::Writer,
    wakeups: Arc<Wakeups>,
}

impl Sqlite {
    /// Blocks.
    pub(super) fn open(path: &Path) -> Result<Self, Refusal> {
        Self::deferring_from(writer::BUSY, path)
    }

    fn deferring_from(writes: usize, path: &Path) -> Result<Self, Refusal> {
        let file = file::StoreFile::open(path)?;
        let readers = readers::Readers::open(&file.path)?;
        let wakeups = Arc::<Wakeups>::default();
        Ok(Self { readers, writer: writer::Writer::start(file, wakeups.clone(), writes)?, wakeups })
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn append(&self, append: Append) -> Result<()> {
        // Encoded here, so that the one writer does only what no other thread can.
        let packed = packed::Packed::new(&append.events);
        self.writer.append(append, packed).await
    }

    async fn head(&self, task: TaskId) -> Result<Option<Head>> {
        self.writer.index(Topic::Task(task)).await?;
        self.readers.read(move |db| queries::head(db, task)).await
    }

    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<Event>>> {
        for &(task, _) in &logs {
            self.writer.index(Topic::Task(task)).await?;
        }
        self.readers.read(move |db| log::read_many(db, &logs, detail)).await
    }

    async fn list(&self, query: ListQuery) -> Result<Page> {
        self.writer.index(Topic::AllTasks).await?;
        self.readers.read(move |db| queries::list(db, &query)).await
    }

    async fn context(&self, owner: &Owner, context_id: &str) -> Result<Option<Context>> {
        self.writer.index(Topic::Context(context_id)).await?;
        let (owner, context_id) = (owner.clone(), context_id.to_owned());
        self.readers.read(move |db| queries::context(db, &owner, &context_id)).await
    }

    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>> {
        self.writer.index(Topic::Context(context_id)).await?;
        let (owner, context_id, linked) = (owner.clone(), context_id.to_owned(), agent_task_id.to_owned());
        self.readers.read(move |db| queries::linked_task(db, &owner, &context_id, &linked)).await
    }

    async fn claimed(&self, key: RetryKey) -> Result<Option<Attempt>> {
        self.writer.index(Topic::Key(key)).await?;
        self.readers.read(move |db| queries::claimed(db, key)).await
    }

    async fn active_tasks(&self) -> Result<Vec<TaskId>> {
        self.writer.index(Topic::AllTasks).await?;
        self.readers.read(queries::active_tasks).await
    }

    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<TaskId>> {
        let on_request = !matches!(selection, Selection::Idle { .. });
        let erased = self.writer.write(move |batch| batch.erase(&selection, limit)).await?;
        if on_request && !erased.is_empty() {
            // The tasks are gone even if this fails, and the engine has to hear of that.
            let _ = self.writer.empty_log().await;
        }
        Ok(erased)
    }

    async fn agents(&self) -> Result<Vec<String>> {
        self.writer.index(Topic::AllTasks).await?;
        self.readers.read(queries::agents).await
    }

    async fn owners(&self) -> Result<Vec<Owner>> {
        self.writer.index(Topic::AllTasks).await?;
        self.readers.read(queries::owners).await
    }

    async fn put_webhook(&self, task: TaskId, webhook: Webhook, _now: Millis) -> Result<()> {
        self.writer.write(move |batch| batch.register(task, &webhook)).await?
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        self.readers.read(move |db| webhooks::of_task(db, task)).await
    }

    async fn delete_webhook(&self, task: TaskId, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.writer.write(move |batch| batch.delete_webhook(task, &id)).await
    }

    fn outbox(&self) -> &dyn Outbox {
        self
    }

    fn dead_letters(&self) -> &dyn DeadLetters {
        self
    }
}
