//! Webhooks and their queues.

use std::collections::HashSet;

use async_trait::async_trait;
use rusqlite::{Connection, Result};

use super::Sqlite;
use super::log;
use super::sql::{JsonColumn, Sql, pair, to_json, value};
use super::transaction::WriteTransaction;
use crate::store::{
    self, Backlog, CursorId, CursorStatus, DUE_NOW, Next, Outbox, StoreError, Webhook, WebhookCursor, integer,
};
use crate::task::{Failure, FailureKind, Millis, Position, TaskId};

pub(super) const QUEUE: &str =
    "SELECT due, id FROM webhooks WHERE receiver = ? AND due IS NOT NULL ORDER BY due, id LIMIT ?";

pub(super) const MARK_DUE: &str =
    "UPDATE webhooks SET due = ? WHERE task = ? AND due IS NULL AND NOT given_up RETURNING receiver";

#[async_trait]
impl Outbox for Sqlite {
    async fn woken(&self) -> HashSet<String> {
        self.wakeups.take().await
    }

    async fn receivers(&self) -> store::Result<Vec<String>> {
        let receivers = "SELECT DISTINCT receiver FROM webhooks WHERE due IS NOT NULL ORDER BY receiver";
        self.readers.read(move |db| db.all(receivers, [], value)).await
    }

    async fn queue(&self, receiver: &str, limit: usize) -> store::Result<Vec<(Millis, CursorId)>> {
        let receiver = receiver.to_owned();
        self.readers.read(move |db| db.all(QUEUE, (receiver, integer(limit)), pair)).await
    }

    async fn cursor(&self, id: CursorId) -> store::Result<Option<WebhookCursor>> {
        self.readers.read(move |db| Ok(find(db, id)?.map(|(cursor, _)| cursor))).await
    }

    async fn advance(&self, id: CursorId, delivered: Position, next: Next) -> store::Result<()> {
        self.writer.write(move |batch| batch.advance(id, delivered, &next)).await
    }

    async fn export(&self, task: TaskId) -> store::Result<Vec<(WebhookCursor, CursorStatus)>> {
        let export = move |db: &Connection| {
            let all = db.all("SELECT id, due FROM webhooks WHERE task = ? ORDER BY name", [task], pair)?;
            let with_standing = |(id, due)| {
                Ok(find(db, id)?.map(|(cursor, given_up)| (cursor, CursorStatus::new(due, given_up))))
            };
            all.into_iter().map(with_standing).filter_map(Result::transpose).collect()
        };
        self.readers.read(export).await
    }

    async fn import(&self, cursor: WebhookCursor, status: CursorStatus) -> store::Result<()> {
        let sql = "UPDATE webhooks SET failures = ?, due = ?, given_up = ? WHERE task = ? AND name = ?";
        let import = move |batch: &mut WriteTransaction| {
            let WebhookCursor { task, webhook, delivered, failures } = &cursor;
            batch.put_webhook(*task, webhook, *delivered)?;
            batch
                .db
                .run(sql, (failures, status.due(), status == CursorStatus::GivenUp, task, &webhook.config.id))
        };
        self.writer.write(import).await.map(drop)
    }
}

/// A cursor, and whether it was given up.
fn find(db: &Connection, id: CursorId) -> Result<Option<(WebhookCursor, bool)>> {
    db.one("SELECT task, webhook, delivered, failures, given_up FROM webhooks WHERE id = ?", [id], |row| {
        let (task, JsonColumn(webhook), delivered, failures, given_up): (_, _, u32, _, _) = row.try_into()?;
        Ok((WebhookCursor { task, webhook, delivered: delivered.into(), failures }, given_up))
    })
}

impl WriteTransaction<'_> {
    pub(super) fn register(&mut self, task: TaskId, webhook: &Webhook) -> Result<store::Result<()>> {
        self.settle_task(task)?;
        self.catch_up()?;
        match log::end(self.db, task)?.position {
            0 => Ok(Err(StoreError::Fenced)),
            position => self.put_webhook(task, webhook, position).map(Ok),
        }
    }

    /// A new webhook starts after `position`. A changed one goes on from where it was.
    pub(super) fn put_webhook(&mut self, task: TaskId, webhook: &Webhook, position: Position) -> Result<()> {
        let name = &webhook.config.id;
        let old = self.db.one("SELECT id FROM webhooks WHERE task = ? AND name = ?", (task, name), value)?;
        let delivered = match old.map(|id| find(self.db, id)).transpose()?.flatten() {
            Some((old, false)) if old.webhook == *webhook => return Ok(()),
            Some((old, _)) => self.delete_webhook(task, name).map(|()| old.delivered)?,
            None => position,
        };
        let (receiver, due) = (webhook.receiver(), (delivered < position).then_some(DUE_NOW));
        self.db.run(
            "INSERT INTO webhooks (task, name, receiver, delivered, due, webhook) VALUES (?, ?, ?, ?, ?, ?)",
            (task, name, &receiver, integer(delivered), due, to_json(webhook)?),
        )?;
        self.woken.extend(due.map(|_| receiver));
        self.db.run("UPDATE tasks SET hooked = 1 WHERE id = ?", [task]).map(drop)
    }

    pub(super) fn delete_webhook(&mut self, task: TaskId, name: &str) -> Result<()> {
        self.db.run("DELETE FROM webhooks WHERE task = ? AND name = ?", (task, name))?;
        self.db.run("DELETE FROM dead_letters WHERE task = ? AND webhook = ?", (task, name)).map(drop)
    }

    /// Queues the task's webhooks that had caught up.
    pub(super) fn mark_due(&mut self, task: TaskId) -> Result<()> {
        self.woken.extend(self.db.all(MARK_DUE, (DUE_NOW, task), value)?);
        Ok(())
    }

    /// Resumes a webhook whose delivery was given up.
    pub(super) fn revive(&mut self, task: TaskId, name: &str, backlog: Backlog) -> Result<()> {
        match backlog {
            Backlog::Deliver => {
                let resume = "UPDATE webhooks SET given_up = 0, due = ? WHERE task = ? AND name = ? RETURNING receiver";
                self.woken.extend(self.db.all(resume, (DUE_NOW, task, name), value)?);
            }
            Backlog::Skip => {
                let skip = "UPDATE webhooks SET given_up = 0, delivered = ? WHERE task = ? AND name = ?";
                self.db.run(skip, (integer(log::end(self.db, task)?.position), task, name))?;
            }
        }
        Ok(())
    }

    fn advance(&mut self, id: CursorId, delivered: Position, next: &Next) -> Result<()> {
        let Some((WebhookCursor { task, webhook, .. }, false)) = find(self.db, id)? else { return Ok(()) };
        let (due, failures, given_up) = match next {
            Next::Continue(at) => {
                let behind = delivered < log::end(self.db, task)?.position;
                (behind.then_some(at), 0, false)
            }
            Next::Retry { at, failures } => (Some(at), *failures, false),
            Next::GiveUp { at, reason } => {
                let failure = Failure { kind: FailureKind::WebhookUndeliverable, reason: reason.clone() };
                self.add_letter(task, *at, &failure, Some(&webhook.config.id))?;
                (None, 0, true)
            }
        };
        let save = "UPDATE webhooks SET delivered = ?, due = ?, failures = ?, given_up = ? WHERE id = ?";
        self.db.run(save, (integer(delivered), due, failures, given_up, id)).map(drop)
    }
}
