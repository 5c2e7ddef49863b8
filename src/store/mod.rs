//! The [`Store`] trait and its back ends. A store keeps logs and indexes; it decides nothing about tasks.

mod cluster;
mod completion;
#[cfg(test)]
pub(crate) mod contract;
mod copy;
mod counts;
mod dead_letters;
mod encryption;
mod files;
mod group_commit;
mod journal;
mod keys;
mod log;
pub(crate) mod memory;
mod model;
mod notices;
mod objects;
mod outbox;
mod postgres;
mod registry;
mod rows;
mod search_keys;
mod sqlite;
mod storage;
mod trees;
mod vault;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use cluster::{Cluster, Figures, SharedFigures, Signal, Ticket};
pub(crate) use completion::Completion;
pub(crate) use copy::{Copied, Copy};
pub(crate) use counts::*;
pub(crate) use dead_letters::*;
pub(crate) use encryption::Encryption;
pub(crate) use files::{Bucket, Buckets, READ_AT_ONCE};
pub(crate) use log::StoredLog;
pub(crate) use model::*;
pub(crate) use notices::{Listener, Notice, Notices};
pub(crate) use objects::*;
pub(crate) use outbox::{AT_ONCE, Cursor, CursorId, Next, Outbox, Standing};
pub(crate) use postgres::Address;
pub(crate) use registry::{Entries, Entry, EntryKind, Version};
pub(crate) use rows::{Encoder, read_summary};
pub(crate) use search_keys::SearchKeys;
pub(crate) use storage::Storage;
pub(crate) use trees::{Cascade, TreePath, TreeRefusal, Trees, UserQuery};
pub(crate) use vault::Vault;

use crate::budget::NoRoom;
use crate::protocol::{Error, ErrorKind};
use crate::task::{Millis, Owner, Position, TaskId};

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// About how many bytes of rows one [`Store::read`] returns.
const READ_SIZE: usize = 256 << 10;

/// Where tasks are kept.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Location {
    Memory,
    File(PathBuf),
    Postgres(Box<Address>),
}

/// Call [`Encryption::record_key`] before writing to it.
pub(crate) async fn open(location: &Location, encryption: &Encryption) -> Result<Arc<dyn Store>, OpenError> {
    let store = open_as_it_is(location).await?;
    let refusal = match store.document(DocumentKind::UnfinishedCopy, "").await {
        Ok(Some(mark)) if !mark.is_empty() => OpenError::new(
            location,
            "it is the target of a `store copy` that has not finished; remove it, and copy again",
        ),
        _ => match encryption.for_reading(store.clone()).await {
            Ok(store) => return Ok(store),
            Err(refusal) => OpenError::new(location, refusal),
        },
    };
    // Or the others would count this node, and leave it a share of their limits.
    if let Some(cluster) = store.cluster() {
        _ = cluster.leave().await;
    }
    Err(refusal)
}

async fn open_as_it_is(location: &Location) -> Result<Arc<dyn Store>, OpenError> {
    match location {
        Location::Memory => Ok(Arc::new(memory::Memory::new())),
        Location::File(path) => {
            let file = path.clone();
            let opened = tokio::task::spawn_blocking(move || sqlite::Sqlite::open(&file)).await;
            match opened.unwrap_or_else(|panic| Err(std::io::Error::other(panic).into())) {
                Ok(store) => Ok(Arc::new(store)),
                Err(cause) => Err(OpenError::new(location, cause)),
            }
        }
        Location::Postgres(address) => match postgres::Postgres::open(address).await {
            Ok(store) => Ok(Arc::new(store)),
            Err(cause) => Err(OpenError::new(location, cause)),
        },
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot open the store {name}: {cause}")]
pub(crate) struct OpenError {
    name: String,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

impl OpenError {
    fn new(location: &Location, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { name: location.to_string(), cause: cause.into() }
    }
}

/// Without a password.
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(address) => address.fmt(f),
        }
    }
}

/// A count as a database takes it.
fn integer(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// Every write returns only once it is durable, and reads see nothing that is not.
#[async_trait]
pub(crate) trait Store: Send + Sync + 'static {
    /// Adds to a task's log, or starts one. All of the append takes effect, or none of it.
    async fn append(&self, append: Append) -> Result<()>;

    /// Adds to the log of an active task that this gateway runs. It is fenced as an append is.
    ///
    /// It reports by a call, so that a token's readers can be told without a turn of its runner in between.
    fn extend(&self, increment: Arc<Increment>, done: Completion);

    async fn head(&self, task: TaskId) -> Result<Option<Head>>;

    /// The next few of the rows that end past `after`: at least one, if there is one.
    async fn read(&self, task: TaskId, after: Position, detail: Detail) -> Result<Vec<Row>> {
        Ok(self.read_many(vec![(task, after)], detail).await?.pop().unwrap_or_default())
    }

    /// The same for several logs in turn, of which the answer may cover only the first few.
    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<Row>>>;

    /// The latest summary of each of these tasks. A task with a short log has none.
    async fn summaries(&self, tasks: Vec<TaskId>) -> Result<Vec<Option<Vec<u8>>>>;

    /// Every caller's tasks, in the order of [`list`](Self::list).
    async fn search(&self, query: SearchQuery) -> Result<Page>;

    /// The tasks with the highest ids in this range, the highest first.
    async fn search_keys(&self, ids: Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>>;

    /// Every task, by id.
    async fn task_ids(&self, after: TaskId, limit: usize) -> Result<Vec<TaskId>>;

    /// An owner's listed tasks, by `(updated, id)` from the highest down.
    async fn list(&self, query: ListQuery) -> Result<Page>;

    /// What the owner's tasks for one [user](Head::user), listed or not, say about a context. `None` if there are none.
    async fn context(
        &self,
        owner: &Owner,
        user: &str,
        context_id: &str,
        place: QueuePlace,
    ) -> Result<Option<Context>>;

    /// The owner's task in that context which the agent calls `agent_task_id`.
    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>>;

    /// The task that holds a retry key.
    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>>;

    /// The retry key that a task claimed when it was created. Another task may hold it by now.
    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>>;

    /// The tasks that need a runner, for a gateway that starts.
    async fn active_tasks(&self) -> Result<Vec<TaskId>>;

    /// Removes up to `limit` of the selected tasks, with their retry keys, webhooks and dead letters.
    ///
    /// Unless they are only idle, their descendants are removed instead for as long as there are any. So an erasure that
    /// is cut short leaves no task that a second one would miss.
    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>>;

    /// Removes some more of what large tasks have left behind when they were erased. Returns whether any is left.
    async fn finish_erasing(&self) -> Result<bool> {
        Ok(false)
    }

    /// Drops the copies of erased content that the store has made for its own recovery, if it can.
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

    /// Stores it unless there is one. Returns the one that is there afterwards.
    async fn add_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<Vec<u8>>;

    /// With their names.
    async fn documents(&self, kind: DocumentKind) -> Result<Vec<(String, Vec<u8>)>>;

    fn entries(&self) -> &dyn Entries;

    fn objects(&self) -> &dyn Objects;

    fn outbox(&self) -> &dyn Outbox;

    fn dead_letters(&self) -> &dyn DeadLetters;

    fn trees(&self) -> &dyn Trees;

    fn counts(&self) -> &dyn Counts;

    /// The keys that its files are to be encrypted with.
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

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum StoreError {
    /// The store cannot be used now. A write may or may not have taken effect.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The log does not end where the append starts: another writer got there first, or it was erased.
    #[error("the task was changed by another writer")]
    Fenced,
    /// The retry key is held by this earlier attempt.
    #[error("the message was sent before")]
    Claimed(TaskId),
    #[error(transparent)]
    Tree(TreeRefusal),
    /// The object was deleted before a task was given it, so its file has to be written again.
    #[error("a file was deleted while it was being stored")]
    ObjectGone,
    #[error("the memory for large reads is in use")]
    NoRoom,
    /// What was stored cannot be decoded, so trying again does not help. It never quotes the content.
    #[error("the store is damaged: {0}")]
    Damaged(String),
}

impl StoreError {
    /// Another node may have been given a new key first, so the task waits for a gateway that has it.
    fn no_key() -> Self {
        Self::Unavailable(
            "something in it is damaged, or encrypted with a key that is not in `encryption_keys`".into(),
        )
    }
}

impl From<NoRoom> for StoreError {
    fn from(_: NoRoom) -> Self {
        Self::NoRoom
    }
}

/// Clients learn that the store is away or damaged. Only the log says why.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a request was refused");
        match error {
            StoreError::Damaged(_) => {
                Self::new(ErrorKind::Internal, "the stored task is damaged, and cannot be read")
            }
            StoreError::NoRoom => NoRoom.into(),
            _ => Self::unavailable("the gateway cannot use its store right now; try again"),
        }
    }
}
