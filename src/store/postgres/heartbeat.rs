//! Renews this node's leases, on a dedicated connection so that load cannot delay it. That connection also receives
//! the other nodes' notifications.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::timeout;
use tokio_postgres::Error;

use super::Node;
use super::connection::{Connection, DatabaseConnector};
use super::notifications::NodeMessage;
use super::pool::with_statement_timeout;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// The delay before an unavailable database is tried again.
const RECONNECT_DELAY: Duration = Duration::from_millis(250);

/// A lease lasts 6 s. With one heartbeat to notice its expiry and time to adopt, a dead node's work moves within 8
/// s.
const HEARTBEAT: &str = "SELECT renew_leases($1, lease => '6 s', steady => '3 s')";

pub(super) struct Heartbeat {
    node: Arc<Node>,
    connector: DatabaseConnector,
    connection: Option<Connection>,
}

impl Heartbeat {
    /// Returns once the node is a member.
    pub(super) async fn join(node: Arc<Node>, connector: DatabaseConnector) -> Result<Self, Error> {
        let mut heartbeat = Self { node, connector, connection: None };
        heartbeat.beat().await?;
        Ok(heartbeat)
    }

    pub(super) async fn run(mut self) {
        let mut is_failing = false;
        loop {
            let _ = timeout(
                if is_failing { RECONNECT_DELAY } else { HEARTBEAT_INTERVAL },
                self.node.recount.notified(),
            )
            .await;
            let outcome = with_statement_timeout(self.beat()).await;
            match (&outcome, is_failing) {
                (Err(error), false) => {
                    tracing::error!(%error, "lost the database; new work is refused");
                    // Each dead connection would otherwise cost some request its whole time-out.
                    self.node.pool.close_all();
                    self.node.reads.close_all();
                }
                (Ok(()), true) => tracing::info!("the database is back"),
                _ => {}
            }
            is_failing = outcome.is_err();
        }
    }

    /// The connection is kept only if it has worked.
    async fn beat(&mut self) -> Result<(), Error> {
        let kept = self.connection.take().filter(|connection| !connection.client.is_closed());
        let is_new = kept.is_none();
        let connection = match kept {
            Some(connection) => connection,
            None => self.listen().await?,
        };
        for row in connection.query(HEARTBEAT, &[&self.node.id]).await? {
            self.node.alive.store(row.try_get::<_, i64>(0)? as usize, Relaxed);
        }
        if is_new {
            // Ignore a failure. NOTIFY fails while another program has let the server's queue fill up, and leases
            // must survive that.
            let _ = self.node.announce_on(&connection, &NodeMessage::Joined).await;
        }
        self.connection = Some(connection);
        Ok(())
    }

    async fn listen(&self) -> Result<Connection, Error> {
        let node = self.node.clone();
        let connection = self.connector.connect(move |payload| node.on_notification(payload)).await?;
        connection.client.batch_execute("LISTEN a2a_gateway").await?;
        Ok(connection)
    }
}
