//! This gateway's connections to the database, and what it knows as a member of the cluster.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, broadcast};
use uuid::Uuid;

use super::DatabaseUrl;
use super::connection::{DatabaseConnector, NodeId};
use super::error::PostgresOpenError;
use super::pool::{LastFailure, Pool, PoolSize};
use crate::store::journal::Journal;
use crate::store::outbox::Wakeups;
use crate::store::{ForwardedRequestId, Signal};
use crate::task::{Position, TaskId};

/// The sizes of the pools. The heartbeat has one more connection, and so does a vacuum while it runs.
const READ_POOL: PoolSize = PoolSize { connections: 3, depth: 64 };

pub(super) const APPEND_POOL: PoolSize = PoolSize { connections: 1, depth: 1 };

const GENERAL_POOL: PoolSize = PoolSize { connections: 5, depth: 1 };

/// How many connections of the general pool may carry large or slow statements.
const BULK_CONNECTIONS: usize = 3;

/// This gateway as a member of the cluster.
pub(super) struct Node {
    pub id: NodeId,
    /// For quick statements that change nothing.
    pub reads: Pool,
    pub pool: Pool,
    pub bulk: Semaphore,
    pub last_failure: LastFailure,
    /// How many nodes the last heartbeat counted.
    pub alive: AtomicUsize,
    /// Triggers a heartbeat now, to count the nodes again.
    pub recount: Notify,
    pub journal: Mutex<Journal>,
    pub wakeups: Wakeups,
    pub grown_logs: GrownLogs,
    pub signals: SignalQueue,
    pub forwarding: ForwardingWakeups,
}

impl Node {
    pub(super) fn new(address: &DatabaseUrl) -> Result<(Arc<Self>, DatabaseConnector), PostgresOpenError> {
        let id = (Uuid::new_v4().as_u64_pair().1 as NodeId & NodeId::MAX).max(1);
        let (connector, last_failure) = (DatabaseConnector::new(address, id)?, LastFailure::default());
        let node = Self {
            id,
            // Failed reads are not recorded, since they cannot have changed a lease.
            reads: Pool::new(connector.clone(), READ_POOL, LastFailure::default()),
            pool: Pool::new(connector.clone(), GENERAL_POOL, last_failure.clone()),
            bulk: Semaphore::new(BULK_CONNECTIONS),
            last_failure,
            alive: AtomicUsize::new(1),
            recount: Notify::new(),
            journal: Mutex::default(),
            wakeups: Wakeups::default(),
            grown_logs: GrownLogs::default(),
            signals: SignalQueue::default(),
            forwarding: ForwardingWakeups::new(),
        };
        Ok((node.into(), connector))
    }
}

/// Logs that have grown since they were last announced.
#[derive(Default)]
pub(super) struct GrownLogs {
    pub logs: Mutex<HashMap<TaskId, Position>>,
    pub notify: Notify,
}

/// Signals that the engine has yet to take.
#[derive(Default)]
pub(super) struct SignalQueue {
    signals: Mutex<VecDeque<Signal>>,
    notify: Notify,
}

impl SignalQueue {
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

pub(super) struct ForwardingWakeups {
    pub has_requests: Notify,
    pub answered: broadcast::Sender<ForwardedRequestId>,
}

impl ForwardingWakeups {
    pub(super) fn new() -> Self {
        Self { has_requests: Notify::new(), answered: broadcast::Sender::new(256) }
    }

    pub(super) fn wake(&self, ticket: ForwardedRequestId) {
        let _ = self.answered.send(ticket);
    }
}
