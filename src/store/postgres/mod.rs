//! The store that several gateways share: one PostgreSQL database, which also coordinates them.
//!
//! Every write is a single statement. The functions behind them, and the order of their locks, are in `migrations`.

mod address;
mod columns;
mod connection;
mod counts;
mod error;
mod figures;
mod format;
mod forwarding;
mod heartbeat;
mod leases;
mod letters;
mod logs;
mod node;
mod notifications;
mod objects;
mod pool;
mod queries;
mod registry;
mod schema;
mod statement;
#[cfg(all(test, feature = "postgres-tests"))]
mod tests;
mod trees;
mod vacuum;
mod webhooks;
mod writer;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::Row;
use uuid::Uuid;

use super::*;
use crate::task::{Millis, Owner, Position, TaskId};
pub(crate) use address::DatabaseUrl;
use columns::{Columns, context_key, heads};
use connection::{DatabaseConnector, FIRST_CONNECT_TIMEOUT};
use error::PostgresOpenError;
use heartbeat::Heartbeat;
use node::{APPEND_POOL, Node};
use pool::Pool;
use writer::Writer;

pub(super) struct Postgres {
    node: Arc<Node>,
    writes: group_commit::WriteSender<writer::Job>,
    /// They end when the store is dropped.
    _workers: JoinSet<()>,
}

impl Postgres {
    pub(super) async fn open(address: &DatabaseUrl) -> Result<Self, PostgresOpenError> {
        let (node, connector) = Node::new(address)?;
        if !timeout(FIRST_CONNECT_TIMEOUT, connector.has_own_sessions())
            .await
            .map_err(|_| PostgresOpenError::Silent)??
        {
            return Err(PostgresOpenError::Pooled);
        }
        schema::migrate(&first_connection(&connector).await?.client).await?;
        let joining = timeout(FIRST_CONNECT_TIMEOUT, Heartbeat::join(node.clone(), connector.clone()));
        let heartbeat = joining.await.map_err(|_| PostgresOpenError::Silent)??;

        let ((writes, groups), mut workers) = (group_commit::channel(writer::GROUP), JoinSet::new());
        let for_appends = Pool::new(connector.clone(), APPEND_POOL, node.last_failure.clone());
        workers.spawn(heartbeat.run());
        workers.spawn(Writer::new(node.clone(), for_appends, groups).run());
        workers.spawn(vacuum::run(node.clone(), connector));
        workers.spawn(node.clone().announce_growth_forever());
        workers.spawn(node.clone().take_requests_forever());
        Ok(Self { node, writes, _workers: workers })
    }

    /// Neither upgrades the database nor joins its cluster.
    pub(super) async fn open_to_read(address: &DatabaseUrl) -> Result<Self, PostgresOpenError> {
        let (node, connector) = Node::new(address)?;
        match schema::inspect(&first_connection(&connector).await?.client).await?.0 {
            0 => Err(PostgresOpenError::Empty),
            format::SCHEMA_VERSION => {
                Ok(Self { node, writes: group_commit::channel(writer::GROUP).0, _workers: JoinSet::new() })
            }
            older @ ..format::SCHEMA_VERSION => Err(PostgresOpenError::Older(older)),
            newer => Err(PostgresOpenError::Newer(newer)),
        }
    }

    /// Whether the database has tasks. It changes nothing, and works on any format.
    pub(super) async fn has_tasks(address: &DatabaseUrl) -> Result<bool, PostgresOpenError> {
        Ok(schema::inspect(&first_connection(&Node::new(address)?.1).await?.client).await?.1)
    }

    /// Whether a gateway has renewed its leases lately. It changes nothing.
    pub(super) async fn has_gateways(address: &DatabaseUrl) -> Result<bool, PostgresOpenError> {
        let client = &first_connection(&Node::new(address)?.1).await?.client;
        let table = match schema::inspect(client).await?.0 {
            0 => return Ok(false),
            1 => "nodes",
            _ => "gateways",
        };
        let sql = format!("SELECT FROM {table} WHERE status = 'alive' AND seen > now() - interval '6 s'");
        Ok(!client.query(&sql, &[]).await?.is_empty())
    }

    fn reads(&self) -> &Pool {
        &self.node.reads
    }

    fn pool(&self) -> &Pool {
        &self.node.pool
    }
}

async fn first_connection(
    connector: &DatabaseConnector,
) -> Result<connection::Connection, PostgresOpenError> {
    Ok(timeout(FIRST_CONNECT_TIMEOUT, connector.connect(|_| {}))
        .await
        .map_err(|_| PostgresOpenError::Silent)??)
}

#[async_trait]
impl Store for Postgres {
    async fn append(&self, append: Append) -> Result<()> {
        writer::append(&self.node, &self.writes, append.into()).await
    }

    fn extend(&self, increment: Arc<Increment>, done: Completion) {
        writer::extend(&self.writes, increment, done);
    }

    async fn head(&self, task: TaskId) -> Result<Option<Head>> {
        self.reads().one(heads!("tasks t WHERE id = $1"), &[&task.0], columns::head).await
    }

    async fn read_many(&self, logs: Vec<(TaskId, Position)>, detail: Detail) -> Result<Vec<Vec<super::Row>>> {
        self.node.read_logs(&logs, detail).await
    }

    async fn summaries(&self, tasks: Vec<TaskId>) -> Result<Vec<Option<Vec<u8>>>> {
        let sql = "SELECT (SELECT content FROM summaries WHERE task = id) FROM unnest($1::uuid[]) WITH ORDINALITY t (id, n) ORDER BY n";
        self.reads().all(sql, &[&tasks.iter().map(|task| task.0).collect::<Vec<_>>()], Row::value).await
    }

    async fn search(&self, query: SearchQuery) -> Result<Page> {
        queries::search(self.pool(), &query).await
    }

    async fn search_keys(&self, ids: Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>> {
        queries::search_keys(self.pool(), &ids, limit).await
    }

    async fn task_ids(&self, after: TaskId, limit: usize) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE id > $1 ORDER BY id LIMIT $2";
        self.reads().all(sql, &[&after.0, &integer(limit)], columns::id).await
    }

    async fn list(&self, query: ListQuery) -> Result<Page> {
        // A filter by time makes the count slow, so keep that off the pool for quick reads.
        queries::list(if query.updated_since.is_some() { self.pool() } else { self.reads() }, &query).await
    }

    async fn context(
        &self,
        owner: &Owner,
        user: &str,
        context_id: &str,
        place: QueuePosition,
    ) -> Result<Option<ContextSummary>> {
        queries::context(self.reads(), owner, user, context_id, place).await
    }

    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE context = $1 AND agent_task = $2 ORDER BY updated DESC, id DESC LIMIT 1";
        self.reads()
            .one(sql, &[&context_key(owner, context_id), &agent_task_id.as_bytes()], columns::id)
            .await
    }

    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>> {
        let sql = "SELECT task FROM retry_keys WHERE key = $1";
        self.reads().one(sql, &[&Uuid::from_bytes(key)], columns::id).await
    }

    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>> {
        let sql = "SELECT retry_key FROM appends WHERE task = $1 ORDER BY position LIMIT 1";
        Ok(self
            .reads()
            .one(sql, &[&task.0], Row::value::<Option<Uuid>>)
            .await?
            .flatten()
            .map(Uuid::into_bytes))
    }

    async fn active_tasks(&self) -> Result<Vec<TaskId>> {
        self.pool().all("SELECT id FROM tasks WHERE node IS NOT NULL", &[], columns::id).await
    }

    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>> {
        let erased = queries::erase(&self.node, &selection, limit).await?;
        erased.iter().for_each(|head| self.node.forget_tail(head.id));
        Ok(erased)
    }

    async fn finish_erasing(&self) -> Result<bool> {
        Ok(self.pool().one("SELECT finish_erasing()", &[], Row::value).await? == Some(true))
    }

    async fn agents(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT agent FROM totals WHERE tasks > 0 ORDER BY agent";
        self.pool().all(sql, &[], |row| row.text("agent")).await
    }

    async fn open_tasks(&self, agents: Vec<String>) -> Result<Vec<OpenTasks>> {
        // With `state = ANY`, the plan would read all of an agent's ended tasks too.
        let sql = "SELECT count(*), a AS agent, endpoint FROM unnest($1::bytea[]) a, unnest($2::int2[]) s,
            LATERAL (SELECT endpoint FROM tasks WHERE agent = a AND state = s OFFSET 0) t GROUP BY 2, 3";
        let agents: Vec<_> = agents.iter().map(String::as_bytes).collect();
        let read = |row: &Row| {
            let count = row.value::<i64>()?.unsigned_abs();
            Ok(OpenTasks { agent: row.text("agent")?, endpoint: row.text("endpoint")?, count })
        };
        self.pool().all(sql, &[&agents, &OPEN_STATES.map(|state| state as i16).to_vec()], read).await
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
        self.reads().all(sql, &[&task.0], |row| row.json("webhook")).await
    }

    async fn delete_webhook(&self, task: TaskId, id: &str) -> Result<()> {
        self.pool().query("SELECT delete_webhook($1, $2)", &[&task.0, &id.as_bytes()]).await.map(drop)
    }

    async fn document(&self, kind: DocumentKind, name: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM documents WHERE kind = $1 AND name = $2";
        self.reads().one(sql, &[&(kind as i16), &name.as_bytes()], Row::value).await
    }

    async fn put_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<()> {
        let sql =
            "INSERT INTO documents VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET content = $3";
        self.pool().query(sql, &[&(kind as i16), &name.as_bytes(), &content]).await.map(drop)
    }

    async fn add_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<Vec<u8>> {
        let sql = "INSERT INTO documents AS d VALUES ($1, $2, $3)
            ON CONFLICT (kind, name) DO UPDATE SET content = d.content RETURNING content";
        Ok(self
            .pool()
            .one(sql, &[&(kind as i16), &name.as_bytes(), &content], Row::value)
            .await?
            .unwrap_or(content))
    }

    async fn documents(&self, kind: DocumentKind) -> Result<Vec<(String, Vec<u8>)>> {
        let sql = "SELECT content, name FROM documents WHERE kind = $1";
        self.pool().all(sql, &[&(kind as i16)], |row| Ok((row.text("name")?, row.value()?))).await
    }

    fn counts(&self) -> &dyn Counts {
        &*self.node
    }

    fn entries(&self) -> &dyn Entries {
        &*self.node
    }

    fn objects(&self) -> &dyn Objects {
        &*self.node
    }

    fn outbox(&self) -> &dyn Outbox {
        &*self.node
    }

    fn dead_letters(&self) -> &dyn DeadLetters {
        &*self.node
    }

    fn trees(&self) -> &dyn Trees {
        &*self.node
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(&*self.node)
    }
}
