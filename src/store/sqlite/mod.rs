//! The default store: one SQLite file, one thread that writes to it, and a few connections that read.

mod append;
mod committer;
mod counts;
mod erase;
mod file;
mod index;
mod journal;
mod letters;
mod log;
mod objects;
mod queries;
mod readers;
mod registry;
mod shelves;
mod space;
mod sql;
mod stale;
#[cfg(test)]
mod tests;
mod trees;
mod unindexed;
mod webhooks;
mod writer;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::Connection;

use super::outbox::Wakeups;
use super::*;
use crate::task::{Millis, Owner, Position, TaskId};
pub(super) use file::{Refusal, has_task, has_tasks, snapshot};
use sql::{Sql, value};
use stale::{Stale, Topic, TopicHash};

pub(super) struct Sqlite {
    // Fields drop in this order. The writer closes last, which folds the write-ahead log into the file.
    readers: readers::Readers,
    writer: writer::Writer,
    wakeups: Arc<Wakeups>,
    stale: Arc<Stale>,
}

impl Sqlite {
    /// Blocks.
    pub(super) fn open(path: &Path) -> Result<Self, Refusal> {
        let file = file::StoreFile::open(path)?;
        let readers = readers::Readers::open(&file.path)?;
        let (wakeups, stale) = (Arc::<Wakeups>::default(), Arc::<Stale>::default());
        let committer = committer::Committer::new(file, readers.clone(), wakeups.clone(), stale.clone());
        Ok(Self { readers, writer: writer::Writer::start(committer)?, wakeups, stale })
    }

    /// Runs a query that needs the indexes. `lag` is what [`Stale::check`] has said of its topics.
    async fn find<T: Send + 'static>(
        &self,
        lag: Option<Vec<TopicHash>>,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let start = |job| match lag {
            Some(topics) => self.writer.index_before(job, topics),
            None => self.readers.start(job),
        };
        readers::ask(query, start).await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn append(&self, append: Append) -> Result<()> {
        self.writer.append(append).await
    }

    fn extend(&self, increment: Arc<Increment>, done: Completion) {
        self.writer.extend(increment, done);
    }

    async fn head(&self, task: TaskId) -> Result<Option<Head>> {
        self.find(self.stale.check([Topic::Task(task)]), move |db| queries::head(db, task)).await
    }

    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<Row>>> {
        let lag = self.stale.check(logs.iter().map(|&(task, _)| Topic::Task(task)));
        self.find(lag, move |db| log::read_many(db, &logs, detail)).await
    }

    async fn summaries(&self, tasks: Vec<TaskId>) -> Result<Vec<Option<Vec<u8>>>> {
        let sql = "SELECT content FROM summaries WHERE task = ?";
        self.readers.read(move |db| tasks.iter().map(|task| db.one(sql, [task], value)).collect()).await
    }

    async fn search(&self, query: SearchQuery) -> Result<Page> {
        self.find(self.stale.check([Topic::AllHeads]), move |db| queries::search(db, &query)).await
    }

    async fn search_keys(&self, ids: Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>> {
        self.find(self.stale.check([Topic::AllHeads]), move |db| queries::search_keys(db, &ids, limit)).await
    }

    async fn task_ids(&self, after: TaskId, limit: usize) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE id > ? ORDER BY id LIMIT ?";
        self.find(self.stale.check([Topic::AllTasks]), move |db| db.all(sql, (after, integer(limit)), value))
            .await
    }

    async fn list(&self, query: ListQuery) -> Result<Page> {
        self.find(self.stale.check([Topic::AllHeads]), move |db| queries::list(db, &query)).await
    }

    async fn context(
        &self,
        owner: &Owner,
        user: &str,
        context_id: &str,
        place: QueuePlace,
    ) -> Result<Option<Context>> {
        let lag = self.stale.check([Topic::Context(context_id)]);
        let (owner, user, context_id) = (owner.clone(), user.to_owned(), context_id.to_owned());
        self.find(lag, move |db| queries::context(db, &owner, &user, &context_id, place)).await
    }

    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>> {
        let lag = self.stale.check([Topic::Context(context_id)]);
        let (owner, context_id, linked) = (owner.clone(), context_id.to_owned(), agent_task_id.to_owned());
        self.find(lag, move |db| queries::linked_task(db, &owner, &context_id, &linked)).await
    }

    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>> {
        self.find(self.stale.check([Topic::Key(key)]), move |db| queries::claimed(db, key)).await
    }

    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>> {
        self.find(self.stale.check([Topic::Task(task)]), move |db| log::retry_key(db, task)).await
    }

    async fn active_tasks(&self) -> Result<Vec<TaskId>> {
        self.find(self.stale.check([Topic::AllTasks]), queries::active_tasks).await
    }

    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>> {
        self.writer
            .submit(erase::ERASED_SIZE, move |batch| {
                batch.catch_up().and_then(|()| batch.erase(&selection, limit))
            })
            .await
    }

    async fn finish_erasing(&self) -> Result<bool> {
        let has_any = self.readers.read(|db| db.one("SELECT 1 FROM erased", [], |_| Ok(()))).await?.is_some();
        #[expect(clippy::redundant_closure_for_method_calls, reason = "it must take a batch of any lifetime")]
        Ok(has_any && self.writer.submit(erase::ERASED_SIZE, |batch| batch.finish_erasing()).await?)
    }

    async fn drop_old_copies(&self) {
        // The tasks are gone even if this fails.
        let _ = self.writer.empty_log().await;
    }

    async fn agents(&self) -> Result<Vec<String>> {
        self.find(self.stale.check([Topic::AllTasks]), queries::agents).await
    }

    async fn open_tasks(&self, agents: Vec<String>) -> Result<Vec<OpenTasks>> {
        self.find(self.stale.check([Topic::AllHeads]), move |db| queries::open_tasks(db, &agents)).await
    }

    async fn owners(&self) -> Result<Vec<Owner>> {
        self.find(self.stale.check([Topic::AllTasks]), queries::owners).await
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

    async fn document(&self, kind: DocumentKind, name: &str) -> Result<Option<Vec<u8>>> {
        let (sql, key) =
            ("SELECT content FROM documents WHERE kind = ? AND name = ?", (kind as i64, name.to_owned()));
        self.readers.read(move |db| db.one(sql, key, value)).await
    }

    async fn put_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<()> {
        let (sql, name) = ("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", name.to_owned());
        let put = move |batch: &mut committer::Batch| match batch
            .space
            .spend(content.len(), space::Purpose::NewWork)
        {
            // A short one, such as an agent's retention, is needed on a full disk too.
            Err(full) if content.len() > 1024 => Ok(Err(full)),
            _ => batch.db.run(sql, (kind as i64, &name, &content)).map(|_| Ok(())),
        };
        self.writer.submit(0, put).await?
    }

    async fn add_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<Vec<u8>> {
        let sql = "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET content = content RETURNING content";
        let name = name.to_owned();
        self.writer
            .submit(0, move |batch| batch.db.query_row(sql, (kind as i64, &name, &content), value))
            .await
    }

    async fn documents(&self, kind: DocumentKind) -> Result<Vec<(String, Vec<u8>)>> {
        let sql = "SELECT name, content FROM documents WHERE kind = ?";
        self.readers.read(move |db| db.all(sql, [kind as i64], sql::pair)).await
    }

    fn counts(&self) -> &dyn Counts {
        self
    }

    fn entries(&self) -> &dyn Entries {
        self
    }

    fn objects(&self) -> &dyn Objects {
        self
    }

    fn outbox(&self) -> &dyn Outbox {
        self
    }

    fn dead_letters(&self) -> &dyn DeadLetters {
        self
    }

    fn trees(&self) -> &dyn Trees {
        self
    }
}
