//! Which node runs which task.

use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use tokio_postgres::Row;

use super::Node;
use super::columns::{self, Columns};
use super::news::News;
use super::pool::CALL_TIMEOUT;
use crate::store::{Cluster, Figures, Notice, Outbox, Result, SharedFigures, Signal, Ticket};
use crate::task::{Millis, Position, TaskId};

/// It locks nothing, and so waits for nobody, while a live node holds the task.
const ACQUIRE: &str = "WITH taken AS (
        UPDATE tasks t SET node = $1
        WHERE id = $2 AND node <> $1 AND (SELECT status FROM gateways WHERE id = t.node) IS DISTINCT FROM 'alive'
        RETURNING id)
    SELECT EXISTS (SELECT FROM taken) OR coalesce((SELECT node FROM tasks WHERE id = $2), $1) = $1";

/// A few at a time, so that the nodes share what one has left.
const ADOPT: &str = "UPDATE tasks SET node = $1 WHERE id = ANY (ARRAY(
        SELECT t.id FROM gateways n, LATERAL (SELECT id FROM tasks WHERE node = n.id LIMIT 64 FOR UPDATE SKIP LOCKED) t
        WHERE n.status <> 'alive' AND n.id <> $1 LIMIT 64))
    RETURNING id";

/// This node's own tails are left out, since its listeners have heard of them.
const POSITIONS: &str = "SELECT id, log_end(id, nullif(tail_node, $2), tail_since, position) AS position
    FROM tasks WHERE id = ANY ($1)";

#[async_trait]
impl Cluster for Node {
    async fn acquire(&self, task: TaskId) -> Result<bool> {
        let is_ours = self.pool.one(ACQUIRE, &[&self.id, &task.0], Row::value).await? == Some(true);
        if is_ours {
            // Until this is done, the node that had the task can still add to its tail.
            self.settle_tail(task).await?;
        }
        Ok(is_ours)
    }

    async fn adopt(&self) -> Result<Vec<TaskId>> {
        // By now the server has finished with the call that failed, or given it up.
        if self.last_failure.lock().take_if(|failed| failed.elapsed() > CALL_TIMEOUT).is_some() {
            return self.holdings().await;
        }
        self.adopt_webhooks().await?;
        self.pool.all(ADOPT, &[&self.id], columns::id).await
    }

    async fn release(&self, task: TaskId) -> Result<()> {
        // If the next node had to do this, all of our tails would be invalid.
        self.settle_tail(task).await?;
        let sql = "UPDATE tasks SET node = 0 WHERE id = $2 AND node = $1";
        self.pool.query(sql, &[&self.id, &task.0]).await.map(drop)
    }

    async fn leave(&self) -> Result<()> {
        self.pool.query("UPDATE gateways SET status = 'left' WHERE id = $1", &[&self.id]).await?;
        // The other nodes would see to this, but there may be none.
        self.pool.query("SELECT trim_journal($1)", &[&self.id]).await.map(drop)
    }

    async fn forward(&self, task: TaskId, request: Vec<u8>) -> Result<Option<Vec<u8>>> {
        self.ask_holder(task, &request).await
    }

    async fn answer(&self, ticket: Ticket, answer: Vec<u8>) -> Result<()> {
        self.pool.query("UPDATE requests SET answer = $2 WHERE ticket = $1", &[&ticket, &answer]).await?;
        self.announce(&News::Answered(ticket)).await;
        Ok(())
    }

    async fn broadcast(&self, notice: Notice) {
        self.announce(&News::Notice(notice)).await;
    }

    async fn signal(&self) -> Signal {
        self.inbox.next().await
    }

    async fn positions(&self, tasks: &[TaskId]) -> Result<Vec<(TaskId, Position)>> {
        let ids: Vec<_> = tasks.iter().map(|task| task.0).collect();
        let entry = |row: &Row| Ok((row.task("id")?, row.position("position")?));
        self.pool.all(POSITIONS, &[&ids, &self.id], entry).await
    }

    async fn share_figures(&self, figures: &[Figures]) -> Result<()> {
        self.write_figures(figures).await
    }

    async fn figures_of_others(&self, series: &[String], since: Millis) -> Result<Vec<SharedFigures>> {
        self.read_figures(series, since).await
    }

    async fn forget_old_figures(&self) -> Result<()> {
        self.delete_old_figures().await
    }

    fn nodes(&self) -> usize {
        self.alive.load(Relaxed).max(1)
    }
}

impl Node {
    async fn settle_tail(&self, task: TaskId) -> Result<()> {
        self.forget_tail(task);
        let stamp = self.journal.lock().next_id();
        self.pool.query("SELECT settle_own_task($1, $2, $3)", &[&self.id, &stamp, &task.0]).await.map(drop)
    }

    /// A call whose answer was lost may have leased a task or a webhook to this node without its knowing.
    async fn holdings(&self) -> Result<Vec<TaskId>> {
        self.receivers().await?.into_iter().for_each(|receiver| self.wakeups.add(receiver));
        self.pool.all("SELECT id FROM tasks WHERE node = $1", &[&self.id], columns::id).await
    }
}
