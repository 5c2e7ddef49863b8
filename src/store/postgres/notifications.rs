//! LISTEN/NOTIFY messages between nodes. Except for notices, they only speed up what polling would find anyway.
//!
//! They are sent separately from the writes that they announce, since PostgreSQL serializes all commits that
//! notify.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_postgres::Error;

use super::Node;
use super::connection::{Connection, NodeId};
use crate::store::{Cluster, ForwardedRequestId, Notice, Signal};
use crate::task::{Position, TaskId};

const NOTIFY: &str = "SELECT pg_notify('a2a_gateway', $1)";

/// As many logs as fit the 8,000 bytes of a notification.
const LOGS_AT_ONCE: usize = 120;

/// The delay after each announcement, which batches them under load. The first after a quiet period is not delayed.
const ANNOUNCE_DELAY: Duration = Duration::from_millis(1);

#[derive(Serialize, Deserialize)]
pub(super) enum NodeMessage {
    Grown(Vec<(TaskId, Position)>),
    /// A request waits for this node.
    Asked(NodeId),
    Answered(ForwardedRequestId),
    Joined,
    Notice(Notice),
}

impl Node {
    pub(super) fn announce_growth(&self, logs: impl Iterator<Item = (TaskId, Position)>) {
        if self.nodes() > 1 {
            self.grown_logs.logs.lock().extend(logs);
            self.grown_logs.notify.notify_one();
        }
    }

    pub(super) async fn announce_growth_forever(self: Arc<Self>) {
        loop {
            self.grown_logs.notify.notified().await;
            let logs = Vec::from_iter(std::mem::take(&mut *self.grown_logs.logs.lock()));
            for logs in logs.chunks(LOGS_AT_ONCE) {
                self.announce(&NodeMessage::Grown(logs.to_vec())).await;
            }
            tokio::time::sleep(ANNOUNCE_DELAY).await;
        }
    }

    pub(super) async fn announce(&self, message: &NodeMessage) {
        let _ = self.pool.query(NOTIFY, &[&self.payload(message)]).await;
    }

    pub(super) async fn announce_on(
        &self,
        connection: &Connection,
        message: &NodeMessage,
    ) -> Result<(), Error> {
        connection.query(NOTIFY, &[&self.payload(message)]).await.map(drop)
    }

    fn payload(&self, message: &NodeMessage) -> String {
        serde_json::json!([self.id, message]).to_string()
    }

    /// Handles a notification. A kind that this version does not know is ignored.
    pub(super) fn on_notification(&self, payload: &str) {
        match serde_json::from_str::<(NodeId, NodeMessage)>(payload) {
            Ok((sender, _)) if sender == self.id => {}
            Ok((_, NodeMessage::Grown(logs))) => self.signals.add(Signal::Grown(logs)),
            Ok((_, NodeMessage::Asked(node))) if node == self.id => self.forwarding.has_requests.notify_one(),
            Ok((_, NodeMessage::Answered(ticket))) => self.forwarding.wake(ticket),
            Ok((_, NodeMessage::Joined)) => self.recount.notify_one(),
            Ok((_, NodeMessage::Notice(notice))) => self.signals.add(Signal::Notice(notice)),
            Ok((_, NodeMessage::Asked(_))) | Err(_) => {}
        }
    }
}
