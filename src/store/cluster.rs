//! What a store that several gateways share adds: leases, wake-ups, and requests from one node to another.

use async_trait::async_trait;

use super::{Notice, Result};
use crate::task::{Millis, Position, TaskId};

/// Coordinates the nodes that share a store.
///
/// Every active task is leased to one node. An append takes the lease if its head is active, and releases it if
/// not. It is [fenced](super::StoreError::Fenced) while another node holds the lease.
#[async_trait]
pub(crate) trait Cluster: Send + Sync {
    /// Whether this node may run the task: it is not active, or this node holds or has now taken its lease.
    async fn acquire(&self, task: TaskId) -> Result<bool>;

    /// Takes over some active tasks that no live node holds, and returns them. The list may also include tasks that
    /// this node already holds. Webhooks that it takes over appear in the [outbox](super::Outbox).
    async fn adopt(&self) -> Result<Vec<TaskId>>;

    /// Gives up this node's lease, so that another can take it at once.
    async fn release(&self, task: TaskId) -> Result<()>;

    /// Gives up every lease, and leaves the cluster for good.
    async fn leave(&self) -> Result<()>;

    /// Passes `request` to the node that holds the task, and waits for its answer. It returns `None` as soon as
    /// that node no longer holds the task. An abandoned request is removed after a short time.
    async fn forward(&self, task: TaskId, request: Vec<u8>) -> Result<Option<Vec<u8>>>;

    async fn answer(&self, ticket: ForwardedRequestId, answer: Vec<u8>) -> Result<()>;

    /// Sends the notice to every other node that is connected to the store.
    async fn broadcast(&self, notice: Notice);

    /// Waits for the next signal from another node. Only one task may call this. It is safe to cancel.
    async fn signal(&self) -> Signal;

    /// Where the logs of these tasks end, possibly without this node's own latest increments. Erased tasks are left
    /// out.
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

/// Identifies one forwarded request. It is the column `requests.ticket`.
pub(crate) type ForwardedRequestId = i64;

#[derive(Debug)]
pub(crate) enum Signal {
    /// These logs have grown to these positions. It is only a hint, and may be lost.
    Grown(Vec<(TaskId, Position)>),
    /// A request for a task that this node holds. Each is signaled once, even if its notification was lost.
    Asked {
        ticket: ForwardedRequestId,
        task: TaskId,
        request: Vec<u8>,
    },
    Notice(Notice),
}
