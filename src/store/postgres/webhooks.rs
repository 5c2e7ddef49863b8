//! Webhooks and their queues. A node sees only those that are leased to it, so each has one sender.

use std::collections::HashSet;

use async_trait::async_trait;
use tokio_postgres::Row;

use super::Node;
use super::columns::{Columns, to_json};
use super::connection::Params;
use crate::store::{
    CursorId, CursorStatus, Next, Outbox, Result, StoreError, Webhook, WebhookCursor, integer,
};
use crate::task::{FailureKind, Millis, Position, TaskId};

const REGISTER: &str = "SELECT put_webhook($1, $2, log_end(id, tail_node, tail_since, position), $3, $4, $5)
    FROM (SELECT * FROM tasks WHERE id = $2 FOR UPDATE) locked";

const QUEUE: &str = "SELECT due, id FROM webhooks
    WHERE node = $1 AND left(receiver, 300) = left($2, 300) AND receiver = $2 AND due IS NOT NULL
    ORDER BY due, id LIMIT $3";

/// A thousand at a time, so that the nodes share a large backlog and the statement stays short.
const ADOPT_WEBHOOKS: &str = "WITH adopted AS (
        UPDATE webhooks SET node = $1 WHERE id = ANY (ARRAY(
            SELECT w.id FROM gateways n, LATERAL (
                SELECT id FROM webhooks WHERE node = n.id AND due IS NOT NULL LIMIT 1000 FOR UPDATE SKIP LOCKED) w
            WHERE n.status <> 'alive' AND n.id <> $1 LIMIT 1000))
        RETURNING receiver)
    SELECT DISTINCT receiver FROM adopted";

impl Node {
    pub(super) async fn register(&self, task: TaskId, webhook: &Webhook) -> Result<()> {
        let (name, receiver, json) = (webhook.config.id.as_bytes(), webhook.receiver(), to_json(webhook));
        let is_due =
            self.pool.one(REGISTER, &[&self.id, &task.0, &name, &receiver, &json], Row::value).await?;
        if is_due.ok_or(StoreError::Fenced)? {
            self.wakeups.add(receiver);
        }
        Ok(())
    }

    /// Takes over webhooks that are due and that no live node holds.
    pub(super) async fn adopt_webhooks(&self) -> Result<()> {
        let receivers = self.pool.all(ADOPT_WEBHOOKS, &[&self.id], Row::value).await?;
        receivers.into_iter().for_each(|receiver| self.wakeups.add(receiver));
        Ok(())
    }
}

#[async_trait]
impl Outbox for Node {
    async fn woken(&self) -> HashSet<String> {
        self.wakeups.take().await
    }

    async fn receivers(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT receiver FROM webhooks WHERE node = $1 AND due IS NOT NULL ORDER BY 1";
        self.pool.all(sql, &[&self.id], Row::value).await
    }

    async fn queue(&self, receiver: &str, limit: usize) -> Result<Vec<(Millis, CursorId)>> {
        let entry = |row: &Row| Ok((row.try_get("due")?, row.try_get("id")?));
        self.reads.all(QUEUE, &[&self.id, &receiver, &integer(limit)], entry).await
    }

    async fn cursor(&self, id: CursorId) -> Result<Option<WebhookCursor>> {
        let sql = "SELECT task, webhook, delivered, failures FROM webhooks WHERE id = $1 AND node = $2";
        self.reads.one(sql, &[&id, &self.id], cursor).await
    }

    async fn advance(&self, id: CursorId, delivered: Position, next: Next) -> Result<()> {
        let (at, failures, cause) = match next {
            Next::Continue(at) => (at, None, None),
            Next::Retry { at, failures } => (at, Some(i64::from(failures)), None),
            Next::GiveUp { at, reason } => (at, None, Some(reason.into_bytes())),
        };
        let (delivered, kind) = (integer(delivered), to_json(&FailureKind::WebhookUndeliverable));
        let sql = "SELECT advance_webhook($1, $2, $3, $4, $5, $6, $7)";
        self.pool.query(sql, &[&self.id, &id, &delivered, &at, &failures, &kind, &cause]).await.map(drop)
    }

    async fn export(&self, task: TaskId) -> Result<Vec<(WebhookCursor, CursorStatus)>> {
        let entry =
            |row: &Row| Ok((cursor(row)?, CursorStatus::new(row.try_get("due")?, row.try_get("given_up")?)));
        self.reads.all("SELECT * FROM webhooks WHERE task = $1 ORDER BY name", &[&task.0], entry).await
    }

    async fn import(
        &self,
        WebhookCursor { task, webhook, delivered, failures }: WebhookCursor,
        status: CursorStatus,
    ) -> Result<()> {
        let sql = "WITH hooked AS (UPDATE tasks SET hooked = true WHERE id = $1)
            INSERT INTO webhooks (task, node, delivered, failures, due, given_up, name, receiver, webhook)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        let (progress, is_given_up) =
            ((integer(delivered), i64::from(failures), status.due()), status == CursorStatus::GivenUp);
        let (name, receiver, json) = (webhook.config.id.as_bytes(), webhook.receiver(), to_json(&webhook));
        let params: &Params = &[
            &task.0,
            &self.id,
            &progress.0,
            &progress.1,
            &progress.2,
            &is_given_up,
            &name,
            &receiver,
            &json,
        ];
        self.pool.query(sql, params).await.map(drop)
    }
}

fn cursor(row: &Row) -> Result<WebhookCursor> {
    Ok(WebhookCursor {
        task: row.task("task")?,
        webhook: row.json("webhook")?,
        delivered: row.position("delivered")?,
        failures: row.try_get::<_, i64>("failures")? as u32,
    })
}
