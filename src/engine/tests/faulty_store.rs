//! The memory store as one run of the gateway sees it: slow, at times failing, and out of reach after a crash.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;

use super::world::{Faults, Life};
use crate::store::*;
use crate::task::{Millis, Owner, Position, TaskId};

#[derive(Clone)]
pub(super) struct FaultyStore {
    pub inner: Arc<dyn Store>,
    pub faults: Arc<Faults>,
    pub life: Life,
}

impl FaultyStore {
    async fn hazard(&self) -> Result<()> {
        self.life.latency().await;
        if self.faults.store_fails() { Err(StoreError::Unavailable("staged".into())) } else { Ok(()) }
    }
}

#[async_trait]
impl Store for FaultyStore {
    async fn append(&self, append: Append) -> Result<()> {
        self.hazard().await?;
        self.faults.appends.fetch_add(1, Relaxed);
        self.inner.append(append).await?;
        // A write can also take effect and still be reported as failed.
        self.hazard().await
    }
    fn extend(&self, increment: Arc<Increment>, done: Completion) {
        let store = self.clone();
        let write = async move {
            store.hazard().await?;
            store.faults.appends.fetch_add(1, Relaxed);
            contract::extend(&*store.inner, increment).await?;
            store.hazard().await
        };
        tokio::spawn(async { done.report(write.await) });
    }
    async fn head(&self, task: TaskId) -> Result<Option<Head>> {
        self.hazard().await?;
        self.inner.head(task).await
    }
    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<Row>>> {
        let rows = self.inner.read_many(logs.clone(), detail).await?;
        let count = |((_, after), rows): (&(_, Position), &Vec<Row>)| {
            rows.last().map_or(0, |row| row.position - after)
        };
        self.faults
            .events_read
            .fetch_add(logs.iter().zip(&rows).map(count).sum::<Position>() as usize, Relaxed);
        self.hazard().await.map(|()| rows)
    }
    async fn summaries(&self, tasks: Vec<TaskId>) -> Result<Vec<Option<Vec<u8>>>> {
        self.inner.summaries(tasks).await
    }
    async fn search(&self, query: SearchQuery) -> Result<Page> {
        self.inner.search(query).await
    }
    async fn search_keys(&self, ids: Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>> {
        self.inner.search_keys(ids, limit).await
    }

    async fn task_ids(&self, after: TaskId, limit: usize) -> Result<Vec<TaskId>> {
        self.inner.task_ids(after, limit).await
    }
    async fn add_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<Vec<u8>> {
        self.inner.add_document(kind, name, content).await
    }
    async fn documents(&self, kind: DocumentKind) -> Result<Vec<(String, Vec<u8>)>> {
        self.inner.documents(kind).await
    }
    async fn open_tasks(&self, agents: Vec<String>) -> Result<Vec<OpenTasks>> {
        self.inner.open_tasks(agents).await
    }
    fn counts(&self) -> &dyn Counts {
        self.inner.counts()
    }

    fn entries(&self) -> &dyn Entries {
        self.inner.entries()
    }
    fn objects(&self) -> &dyn Objects {
        self.inner.objects()
    }
    async fn list(&self, query: ListQuery) -> Result<Page> {
        self.inner.list(query).await
    }
    async fn context(
        &self,
        owner: &Owner,
        user: &str,
        context_id: &str,
        place: QueuePlace,
    ) -> Result<Option<Context>> {
        self.hazard().await?;
        self.inner.context(owner, user, context_id, place).await
    }
    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>> {
        self.inner.linked_task(owner, context_id, agent_task_id).await
    }
    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>> {
        self.inner.claimed(key).await
    }
    async fn active_tasks(&self) -> Result<Vec<TaskId>> {
        self.inner.active_tasks().await
    }
    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>> {
        self.inner.erase(selection, limit).await
    }
    async fn agents(&self) -> Result<Vec<String>> {
        self.inner.agents().await
    }
    async fn owners(&self) -> Result<Vec<Owner>> {
        self.inner.owners().await
    }
    async fn put_webhook(&self, task: TaskId, webhook: Webhook, now: Millis) -> Result<()> {
        self.inner.put_webhook(task, webhook, now).await
    }
    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        self.inner.webhooks(task).await
    }
    async fn delete_webhook(&self, task: TaskId, id: &str) -> Result<()> {
        self.inner.delete_webhook(task, id).await
    }
    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>> {
        self.inner.retry_key(task).await
    }
    async fn document(&self, kind: DocumentKind, name: &str) -> Result<Option<Vec<u8>>> {
        self.inner.document(kind, name).await
    }
    async fn put_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<()> {
        self.inner.put_document(kind, name, content).await
    }
    fn outbox(&self) -> &dyn Outbox {
        self.inner.outbox()
    }
    fn dead_letters(&self) -> &dyn DeadLetters {
        self.inner.dead_letters()
    }
    fn trees(&self) -> &dyn Trees {
        self
    }
}

#[async_trait]
impl Trees for FaultyStore {
    async fn descendants(&self, path: &TreePath) -> Result<Vec<Head>> {
        let heads = self.inner.trees().descendants(path).await;
        // Late, so that they can be stale by the time that they are seen.
        self.hazard().await.and(heads)
    }
    async fn of_user(&self, query: UserQuery) -> Result<Page> {
        self.inner.trees().of_user(query).await
    }
    async fn was_erased_unfinished(&self, task: TaskId) -> Result<bool> {
        self.inner.trees().was_erased_unfinished(task).await
    }
    async fn cascades(&self) -> Result<Vec<Cascade>> {
        let cascades = self.inner.trees().cascades().await;
        self.hazard().await.and(cascades)
    }
    async fn end_cascade(&self, cascade: &Cascade) -> Result<()> {
        self.hazard().await?;
        self.inner.trees().end_cascade(cascade).await
    }
    async fn import_cascade(&self, cascade: &Cascade) -> Result<()> {
        self.inner.trees().import_cascade(cascade).await
    }
}
