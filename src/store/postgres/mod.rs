//! The store that several gateways share: one PostgreSQL database, which also coordinates them.
//!
//! Every write is a single statement. The functions behind them, and the order of their locks, are in `migrations`.

mod address;
mod columns;
mod connection;
mod heartbeat;
mod leases;
mod letters;
mod mail;
mod news;
mod pool;
mod queries;
mod schema;
#[cfg(all(test, feature = "postgres-tests"))]
mod tests;
mod webhooks;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::Row;
use uuid::Uuid;

use super::outbox::Wakeups;
use super::*;
use crate::task::{Event, Millis, Owner, Position, TaskId};
pub(crate) use address::Address;
use columns::{Columns, context_key};
use connection::Connector;
use heartbeat::Heartbeat;
use pool::{LastFailure, Pool};

/// Connections for all but appends and the heartbeat, which have one each.
const POOL_SIZE: usize = 8;

/// How long a gateway that starts waits for its first connection.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

/// Drawn at each start.
type NodeId = i64;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "it was set up by a newer version of the gateway (format {0}, and this one reads up to {known}); \
         it was left untouched",
        known = schema::VERSION
    )]
    Newer(i32),
    #[error("it did not answer within {FIRST_CONTACT:?}")]
    Silent,
    #[error("a pooler shares its sessions; connect directly, or put the pooler in session mode")]
    Pooled,
    #[error("{}{}", pool::describe(.0), advice(.0))]
    Database(#[from] tokio_postgres::Error),
    #[error(transparent)]
    Certificates(#[from] std::io::Error),
}

/// The driver tells the kind of an error only in words.
fn advice(error: &tokio_postgres::Error) -> &'static str {
    match error.to_string().contains("TLS") {
        true => "; name the server's CA in `sslrootcert`, or on a private network choose a weaker `sslmode`",
        false => "",
    }
}

pub(super) struct Postgres {
    node: Arc<Node>,
    appends: mpsc::UnboundedSender<writer::Job>,
    /// They end when the store is dropped.
    _workers: JoinSet<()>,
}

/// This gateway as a member of the cluster.
struct Node {
    id: NodeId,
    pool: Pool,
    last_failure: LastFailure,
    /// How many nodes the last heartbeat counted.
    alive: AtomicUsize,
    /// Asks for a heartbeat now.
    recount: Notify,
    wakeups: Wakeups,
    growth: news::Growth,
    inbox: news::Inbox,
    mail: mail::Mail,
}

impl Postgres {
    pub(super) async fn open(address: &Address) -> Result<Self, Refusal> {
        let id = (Uuid::new_v4().as_u64_pair().1 as NodeId & NodeId::MAX).max(1);
        let connector = Connector::new(address, id)?;
        if !timeout(FIRST_CONTACT, connector.has_own_sessions()).await.map_err(|_| Refusal::Silent)?? {
            return Err(Refusal::Pooled);
        }
        let first =
            timeout(FIRST_CONTACT, connector.connect(|_| {})).await.map_err(|_| Refusal::Silent)??;
        schema::migrate(&first.client).await?;

        let last_failure = LastFailure::default();
        let pool = |size| Pool::new(connector.clone(), size, last_failure.clone());
        let node = Arc::new(Node {
            id,
            pool: pool(POOL_SIZE),
            last_failure: last_failure.clone(),
            alive: AtomicUsize::new(1),
            recount: Notify::new(),
            wakeups: Wakeups::default(),
            growth: news::Growth::default(),
            inbox: news::Inbox::default(),
            mail: mail::Mail::new(),
        });
        let joining = timeout(FIRST_CONTACT, Heartbeat::join(node.clone(), connector.clone()));
        let heartbeat = joining.await.map_err(|_| Refusal::Silent)??;

        let ((appends, jobs), mut workers) = (mpsc::unbounded_channel(), JoinSet::new());
        workers.spawn(heartbeat.run());
        workers.spawn(writer::run(node.clone(), pool(1), jobs));
        workers.spawn(node.clone().announce_growth_forever());
        workers.spawn(node.clone().take_requests_forever());
        Ok(Self { node, appends, _workers: workers })
    }

    fn pool(&self) -> &Pool {
        &self.node.pool
    }
}

#[async_trait]
impl Store for Postgres {
    async fn append(&self, append: Append) -> Result<()> {
        writer::append(&self.appends, append).await
    }

    async fn head(&self, task: TaskId) -> Result<Option<Head>> {
        self.pool().one("SELECT * FROM tasks WHERE id = $1", &[&task.0], columns::head).await
    }

    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<Event>>> {
        queries::logs(self.pool(), &logs, detail).await
    }

    async fn list(&self, query: ListQuery) -> Result<Page> {
        queries::list(self.pool(), &query).await
    }

    async fn context(&self, owner: &Owner, context_id: &str, place: QueuePlace) -> Result<Option<Context>> {
        queries::context(self.pool(), owner, context_id, place).await
    }

    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE context = $1 AND agent_task = $2 ORDER BY updated DESC, id DESC LIMIT 1";
        self.pool().one(sql, &[&context_key(owner, context_id), &agent_task_id.as_bytes()], columns::id).await
    }

    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>> {
        let sql = "SELECT task FROM retry_keys WHERE key = $1";
        self.pool().one(sql, &[&Uuid::from_bytes(key)], columns::id).await
    }

    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>> {
        let sql = "SELECT retry_key FROM appends WHERE task = $1 ORDER BY position LIMIT 1";
        Ok(self
            .pool()
            .one(sql, &[&task.0], Row::value::<Option<Uuid>>)
            .await?
            .flatten()
            .map(Uuid::into_bytes))
    }

    async fn active_tasks(&self) -> Result<Vec<TaskId>> {
        self.pool().all("SELECT id FROM tasks WHERE node IS NOT NULL", &[], columns::id).await
    }

    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>> {
        queries::erase(self.pool(), &selection, limit).await
    }

    async fn agents(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT agent FROM counts WHERE agent IS NOT NULL AND tasks > 0 ORDER BY agent";
        self.pool().all(sql, &[], |row| row.text("agent")).await
    }

    async fn owners(&self) -> Result<Vec<Owner>> {
        let sql = "SELECT DISTINCT agent, caller FROM counts WHERE agent IS NOT NULL AND tasks > 0";
        self.pool().all(sql, &[], Row::owner).await
    }

    async fn put_webhook(&self, task: TaskId, webhook: Webhook, _now: Millis) -> Result<()> {
        self.node.register(task, &webhook).await
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        let sql = "SELECT webhook FROM webhooks WHERE task = $1 ORDER BY name";
        self.pool().all(sql, &[&task.0], |row| row.json("webhook")).await
    }

    async fn delete_webhook(&self, task: TaskId, id: &str) -> Result<()> {
        self.pool().query("SELECT delete_webhook($1, $2)", &[&task.0, &id.as_bytes()]).await.map(drop)
    }

    async fn document(&self, kind: DocumentKind, name: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM documents WHERE kind = $1 AND name = $2";
        self.pool().one(sql, &[&(kind as i16), &name.as_bytes()], Row::value).await
    }

    async fn put_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<()> {
        let sql =
            "INSERT INTO documents VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET content = $3";
        self.pool().query(sql, &[&(kind as i16), &name.as_bytes(), &content]).await.map(drop)
    }

    fn outbox(&self) -> &dyn Outbox {
        &*self.node
    }

    fn dead_letters(&self) -> &dyn DeadLetters {
        &*self.node
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(&*self.node)
    }
}
