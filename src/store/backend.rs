//! The [`Store`] trait, which each back end implements.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Append, Cluster, Completion, ContextSummary, Counts, DeadLetters, Detail, DocumentKind, Entries, Head,
    Increment, ListQuery, Objects, OpenTasks, Outbox, Page, QueuePosition, Result, RetryKey, Row, SearchKeys,
    SearchQuery, Selection, Trees, Webhook, keys,
};
use crate::task::{Millis, Owner, Position, TaskId};

/// About how many bytes of rows one [`Store::read`] returns.
pub(super) const READ_SIZE: usize = 256 << 10;

/// A database for tasks: their logs, the indexes that find them, and what is kept beside them.
///
/// Every back end guarantees the following, and `contract/` tests it:
///
/// - A write returns only once it is durable, and reads see only durable writes.
/// - An append takes effect completely or not at all.
/// - An append that does not start where its log ends fails as [`Fenced`](super::StoreError::Fenced).
/// - After [`Unavailable`](super::StoreError::Unavailable) the outcome of a write is unknown.
///
/// Most code writes through [`Storage`](super::Storage), which also saves the files that an append refers to.
#[async_trait]
pub(crate) trait Store: Send + Sync + 'static {
    /// Adds to a task's log, or starts one. All of the append takes effect, or none of it.
    async fn append(&self, append: Append) -> Result<()>;

    /// Adds to the log of an active task that this gateway runs. It is fenced as an append is.
    ///
    /// It reports through a callback, so that a token's readers can be woken without first waking the task's
    /// runner.
    fn extend(&self, increment: Arc<Increment>, done: Completion);

    async fn head(&self, task: TaskId) -> Result<Option<Head>>;

    /// The next few rows that end after the position `after`. It returns at least one if any exists.
    async fn read(&self, task: TaskId, after: Position, detail: Detail) -> Result<Vec<Row>> {
        Ok(self.read_many(vec![(task, after)], detail).await?.pop().unwrap_or_default())
    }

    /// Like [`read`](Self::read) for several logs, in order. The result may cover only the first few.
    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<Row>>>;

    /// The latest summary of each of these tasks. A task with a short log has none.
    async fn summaries(&self, tasks: Vec<TaskId>) -> Result<Vec<Option<Vec<u8>>>>;

    /// Every caller's tasks, in the order of [`list`](Self::list).
    async fn search(&self, query: SearchQuery) -> Result<Page>;

    /// The tasks with the highest ids in this range, the highest first.
    async fn search_keys(&self, ids: Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>>;

    /// A page of all task ids, in order.
    async fn task_ids(&self, after: TaskId, limit: usize) -> Result<Vec<TaskId>>;

    /// An owner's listed tasks, by `(updated, id)` from the highest down.
    async fn list(&self, query: ListQuery) -> Result<Page>;

    /// What the owner's tasks for one [user](Head::user), listed or not, show about a context. `None` if it has no
    /// such task.
    async fn context(
        &self,
        owner: &Owner,
        user: &str,
        context_id: &str,
        place: QueuePosition,
    ) -> Result<Option<ContextSummary>>;

    /// The owner's task in that context which the agent calls `agent_task_id`.
    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>>;

    /// The task that holds a retry key.
    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>>;

    /// The retry key that a task claimed when it was created. Another task may have taken it since.
    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>>;

    /// The tasks that need a runner, which a gateway resumes when it starts.
    async fn active_tasks(&self) -> Result<Vec<TaskId>>;

    /// Removes up to `limit` of the selected tasks, with their retry keys, webhooks and dead letters.
    ///
    /// Except for [`Selection::Idle`], a task's descendants are removed before the task itself. So if an erasure is
    /// interrupted, repeating it still finds every task.
    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>>;

    /// Removes more of the data that large erased tasks have left behind. Returns whether any is left.
    async fn finish_erasing(&self) -> Result<bool> {
        Ok(false)
    }

    /// Drops copies of erased content that the store keeps for crash recovery, such as its write-ahead log, if it
    /// can.
    async fn drop_old_copies(&self) {}

    /// The name of every agent that has tasks here.
    async fn agents(&self) -> Result<Vec<String>>;

    /// How many of these agents' tasks have not ended, at each endpoint.
    async fn open_tasks(&self, agents: Vec<String>) -> Result<Vec<OpenTasks>>;

    /// Everyone who has tasks here, in any order.
    async fn owners(&self) -> Result<Vec<Owner>>;

    /// Adds a webhook for the events from now on, or changes the one with its id. Fenced if the task is gone.
    async fn put_webhook(&self, task: TaskId, webhook: Webhook, now: Millis) -> Result<()>;

    /// A task's webhooks, by id.
    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>>;

    async fn delete_webhook(&self, task: TaskId, id: &str) -> Result<()>;

    async fn document(&self, kind: DocumentKind, name: &str) -> Result<Option<Vec<u8>>>;

    async fn put_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<()>;

    /// Stores a document unless one of that name exists. Returns the stored content either way.
    async fn add_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<Vec<u8>>;

    /// All documents of a kind, with their names.
    async fn documents(&self, kind: DocumentKind) -> Result<Vec<(String, Vec<u8>)>>;

    fn entries(&self) -> &dyn Entries;

    fn objects(&self) -> &dyn Objects;

    fn outbox(&self) -> &dyn Outbox;

    fn dead_letters(&self) -> &dyn DeadLetters;

    fn trees(&self) -> &dyn Trees;

    fn counts(&self) -> &dyn Counts;

    /// The keys with which its files must be encrypted.
    fn keys(&self) -> Option<&keys::Keys> {
        None
    }

    /// `None` if this gateway has the store to itself.
    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    /// How many gateways share the store.
    fn nodes(&self) -> usize {
        self.cluster().map_or(1, Cluster::nodes)
    }
}
