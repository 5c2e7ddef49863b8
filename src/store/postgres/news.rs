//! LISTEN/NOTIFY messages between nodes. Except for notices, they only speed up what polling would find anyway.
//!
//! They are sent separately from the writes that they announce, since PostgreSQL serializes all commits that
//! notify.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_postgres::Error;

use super::connection::Connection;
use super::{Node, NodeId};
use crate::store::{Cluster, Notice, Signal, Ticket};
use crate::task::{Position, TaskId};

const NOTIFY: &str = "SELECT pg_notify('a2a_gateway', $1)";

/// As many logs as fit the 8,000 bytes of a notification.
const LOGS_AT_ONCE: usize = 120;

/// The delay after each announcement, which batches them under load. The first after a quiet period is not delayed.
const PAUSE: Duration = Duration::from_millis(1);

#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Grown(Vec<(TaskId, Position)>),
    /// A request waits for this node.
    Asked(NodeId),
    Answered(Ticket),
    Joined,
    Notice(Notice),
}

/// Logs that have grown since they were last announced.
#[derive(Default)]
pub(super) struct Growth {
    logs: Mutex<HashMap<TaskId, Position>>,
    notify: Notify,
}

/// Signals that the engine has yet to take.
#[derive(Default)]
pub(super) struct Inbox {
    signals: Mutex<VecDeque<Signal>>,
    notify: Notify,
}

impl Inbox {
    pub(super) fn add(&self, signal: Signal) {
        self.signals.lock().push_back(signal);
        self.notify.notify_one();
    }

    pub(super) async fn next(&self) -> Signal {
        loop {
            if let Some(signal) = self.signals.lock().pop_front() {
                return signal;
            }
            self.notify.notified().await;
        }
    }
}

impl Node {
    pub(super) fn announce_growth(&self, logs: impl Iterator<Item = (TaskId, Position)>) {
        if self.nodes() > 1 {
            self.growth.logs.lock().extend(logs);
            self.growth.notify.notify_one();
        }
    }

    pub(super) async fn announce_growth_forever(self: Arc<Self>) {
        loop {
            self.growth.notify.notified().await;
            let logs = Vec::from_iter(std::mem::take(&mut *self.growth.logs.lock()));
            for logs in logs.chunks(LOGS_AT_ONCE) {
                self.announce(&News::Grown(logs.to_vec())).await;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub(super) async fn announce(&self, news: &News) {
        let _ = self.pool.query(NOTIFY, &[&self.payload(news)]).await;
    }

    pub(super) async fn announce_on(&self, connection: &Connection, news: &News) -> Result<(), Error> {
        connection.query(NOTIFY, &[&self.payload(news)]).await.map(drop)
    }

    fn payload(&self, news: &News) -> String {
        serde_json::json!([self.id, news]).to_string()
    }

    /// Handles a notification. A kind that this version does not know is ignored.
    pub(super) fn hear(&self, payload: &str) {
        match serde_json::from_str::<(NodeId, News)>(payload) {
            Ok((sender, _)) if sender == self.id => {}
            Ok((_, News::Grown(logs))) => self.inbox.add(Signal::Grown(logs)),
            Ok((_, News::Asked(node))) if node == self.id => self.mail.has_requests.notify_one(),
            Ok((_, News::Answered(ticket))) => self.mail.wake(ticket),
            Ok((_, News::Joined)) => self.recount.notify_one(),
            Ok((_, News::Notice(notice))) => self.inbox.add(Signal::Notice(notice)),
            Ok((_, News::Asked(_))) | Err(_) => {}
        }
    }
}
