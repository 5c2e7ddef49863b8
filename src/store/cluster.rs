//! What a store that several gateways share adds: leases, wake-ups and mail between nodes.

use async_trait::async_trait;

use super::{Notice, Result};
use crate::task::{Millis, Position, TaskId};

/// Every active task is leased to one node. An append takes the lease if its head is active and gives it up if
/// not; it is [fenced](super::StoreError::Fenced) while another node holds it.
#[async_trait]
pub(crate) trait Cluster: Send + Sync {
    /// Whether this node may run the task: it is not active, or this node holds or has now taken its lease.
    async fn acquire(&self, task: TaskId) -> Result<bool>;

    /// Takes over some active tasks that no live node holds. Empty when there are none. It may also name tasks
    /// that this node holds already. Webhooks that it takes over show in the [outbox](super::Outbox).
    async fn adopt(&self) -> Result<Vec<TaskId>>;

    /// Gives up this node's lease, so that another can take it at once.
    async fn release(&self, task: TaskId) -> Result<()>;

    /// Gives up every lease, and leaves the cluster for good.
    async fn leave(&self) -> Result<()>;

    /// Passes `request` to the node that holds the task, and waits for its answer. `None` as soon as that node
    /// no longer holds it. A request that was given up on, or whose future was dropped, is not kept for long.
    async fn forward(&self, task: TaskId, request: Vec<u8>) -> Result<Option<Vec<u8>>>;

    async fn answer(&self, ticket: Ticket, answer: Vec<u8>) -> Result<()>;

    /// Signals the notice to every other node that is connected to the store.
    async fn broadcast(&self, notice: Notice);

    /// The next thing that other nodes want this one to know. It has one caller, and is safe to cancel.
    async fn signal(&self) -> Signal;

    /// Where the logs of these tasks end, less perhaps this node's own latest increments. A task that is gone is left out.
    async fn positions(&self, tasks: &[TaskId]) -> Result<Vec<(TaskId, Position)>>;

    /// Stores figures for the other nodes, in place of this node's earlier ones with the same series and start.
    async fn share_figures(&self, figures: &[Figures]) -> Result<()>;

    /// What other nodes, stopped ones too, have shared of these series that starts at `since` or later.
    async fn figures_of_others(&self, series: &[String], since: Millis) -> Result<Vec<SharedFigures>>;

    /// Removes the figures that were shared more than about an hour ago.
    async fn forget_old_figures(&self) -> Result<()>;

    /// How many nodes were alive a moment ago; at least one.
    fn nodes(&self) -> usize;
}

/// Something that one node has measured, for the console on any node. The store does not read the content.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Figures {
    /// What was measured.
    pub series: String,
    /// When the span of time that they cover began.
    pub start: Millis,
    pub content: Vec<u8>,
}

pub(crate) struct SharedFigures {
    pub figures: Figures,
    pub is_node_alive: bool,
}

/// Names one forwarded request.
pub(crate) type Ticket = i64;

#[derive(Debug)]
pub(crate) enum Signal {
    /// These logs now reach this far. Only a hint: one may be lost.
    Grown(Vec<(TaskId, Position)>),
    /// A request for a task that this node holds. Each is signalled once, even if its notification was lost.
    Asked {
        ticket: Ticket,
        task: TaskId,
        request: Vec<u8>,
    },
    Notice(Notice),
}
