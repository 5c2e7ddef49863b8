//! Requests that one node passes to the node that holds their task, through a table.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};
use tokio_postgres::Row;

use super::Node;
use super::columns::Columns;
use super::notifications::NodeMessage;
use crate::store::{Cluster, Result, Signal};
use crate::task::TaskId;

/// How often the table is polled if no notification comes.
const REQUEST_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// After this time the caller gets no answer and forwards its request again, in case that or the answer was lost.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

const INSERT_REQUEST: &str = "INSERT INTO requests (ticket, node, task, request)
    SELECT $1, node, id, $3 FROM tasks t
    WHERE id = $2 AND node <> $4 AND (SELECT status FROM gateways WHERE id = t.node) = 'alive'
    RETURNING node";

/// A node that has taken a request answers it, even if the task has ended or moved meanwhile.
const CHECK: &str = "SELECT answer FROM requests r WHERE ticket = $1 AND (answer IS NOT NULL OR
    (SELECT status FROM gateways WHERE id = r.node) = 'alive'
        AND (taken OR node = (SELECT node FROM tasks WHERE id = r.task)))";

const TAKE: &str = "UPDATE requests SET taken = true WHERE ticket = ANY (ARRAY(
        SELECT ticket FROM requests WHERE node = $1 AND NOT taken FOR UPDATE SKIP LOCKED))
    RETURNING ticket, task, request";

impl Node {
    /// Forwards a request and waits for its answer. If this future is dropped, the heartbeat removes the row.
    pub(super) async fn ask_holder(&self, task: TaskId, request: &[u8]) -> Result<Option<Vec<u8>>> {
        let (ticket, mut answered) = (fastrand::i64(..), self.forwarding.answered.subscribe());
        let Some(holder) =
            self.pool.one(INSERT_REQUEST, &[&ticket, &task.0, &request, &self.id], Row::value).await?
        else {
            return Ok(None);
        };
        self.announce(&NodeMessage::Asked(holder)).await;
        let asked = Instant::now();
        let answer = loop {
            let ours = async { while answered.recv().await.is_ok_and(|answered| answered != ticket) {} };
            let _ = timeout(REQUEST_POLL_INTERVAL, ours).await;
            match self.pool.one(CHECK, &[&ticket], Row::value::<Option<Vec<u8>>>).await? {
                Some(None) if asked.elapsed() < ANSWER_TIMEOUT => {}
                answer => break answer.flatten(),
            }
        };
        let _ = self.pool.query("DELETE FROM requests WHERE ticket = $1", &[&ticket]).await;
        Ok(answer)
    }

    pub(super) async fn take_requests_forever(self: Arc<Self>) {
        let asked = |row: &Row| {
            Ok(Signal::Asked {
                ticket: row.value()?,
                task: row.task("task")?,
                request: row.try_get("request")?,
            })
        };
        loop {
            let is_told =
                timeout(REQUEST_POLL_INTERVAL, self.forwarding.has_requests.notified()).await.is_ok();
            if is_told || self.nodes() > 1 {
                let requests = self.pool.all(TAKE, &[&self.id], asked).await;
                requests.into_iter().flatten().for_each(|signal| self.signals.add(signal));
            }
        }
    }
}
