//! A message as the queue sees it.

use std::sync::Arc;

use crate::agents::{AgentError, Call};
use crate::engine::agent_queue::{AgentQueue, Destination};
use crate::engine::guard;
use crate::engine::handle::Engine;
use crate::engine::hosted::HostedAgent;
use crate::task::{Link, MessageEntry, Owner, TaskId};

pub struct QueueTicket {
    pub engine: Engine,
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
        let current = self.engine.hosted(&self.hosted.name).ok().filter(|_| self.entry.is_first());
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
