//! A message as the queue sees it.

use std::sync::Arc;

use futures_util::stream::BoxStream;

use super::shared::{AgentQueue, Destination};
use crate::agents::{AgentError, Call, HostedAgent, guard};
use crate::store::Store;
use crate::task::{Link, MessageEntry, Owner, TaskId};

/// What the queue needs from the engine.
pub trait QueueHost: Send + Sync {
    fn store(&self) -> &dyn Store;

    /// The agent as the settings have it now.
    fn agent(&self, name: &str) -> Option<Arc<HostedAgent>>;

    /// An item whenever the task's log may have grown. `None` once the gateway is stopping.
    fn changes(&self, task: TaskId) -> Option<BoxStream<'static, ()>>;
}

pub struct QueueTicket {
    pub host: Arc<dyn QueueHost>,
    pub queue: Arc<AgentQueue>,
    pub hosted: Arc<HostedAgent>,
    pub task: TaskId,
    pub owner: Owner,
    pub entry: MessageEntry,
    /// What is known so far of where its task or context lives.
    pub link: Link,
    /// What goes with a probe that is made on its behalf.
    pub call: Call,
    /// False if its task already has one of the agent's `concurrency` slots.
    pub needs_slot: bool,
}

impl QueueTicket {
    pub(super) fn destination(&self) -> Destination<'_> {
        Destination { endpoint: &self.link.endpoint, owner: &self.owner, message: &self.entry.sent }
    }

    /// A client that waits for the answer never sits out a backoff.
    pub(super) fn is_awaited(&self) -> bool {
        !self.entry.sent.detached
    }

    /// The agent as the settings have it now, so that a reload which corrects its URL frees its queue. A task
    /// that the agent already has stays with the settings that it began with.
    pub(super) fn current_agent(&self) -> Arc<HostedAgent> {
        let current = self.host.agent(&self.hosted.name).filter(|_| self.entry.is_first());
        current.unwrap_or_else(|| self.hosted.clone())
    }

    pub(super) async fn probe(&self) -> Result<(), AgentError> {
        let call = Call { endpoint: self.link.endpoint.clone(), ..self.call.clone() };
        guard::limited(self.current_agent().agent.probe(call)).await.map_err(|error| match error {
            AgentError::Broken(reason) => AgentError::undelivered(reason),
            error => error,
        })
    }
}
