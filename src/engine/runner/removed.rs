//! Tasks whose agent, or its address, has left the settings.

use std::sync::Arc;

use async_trait::async_trait;

use crate::agents::{Agent, AgentError, Call, HostedAgent, Reply};
use crate::engine::handle::Engine;
use crate::protocol::{AgentCard, Error, ErrorKind, SendMessageRequest};
use crate::task::TaskRecord;

const AGENT_REMOVED: &str = "this task's agent is no longer in the gateway's settings";

/// The task's agent, or else why the task cannot go on.
pub(super) fn agent_in_settings(
    engine: &Engine,
    record: &TaskRecord,
) -> Result<Arc<HostedAgent>, &'static str> {
    let hosted = engine.hosted(&record.owner.agent).map_err(|_| AGENT_REMOVED)?;
    // Only a task that the agent has taken is tied to its address.
    let is_tied = !record.messages.next_is_first() && !record.link.endpoint.is_empty();
    if is_tied && !hosted.agent.is_at(&record.link.endpoint) {
        return Err("the address at which this task ran is no longer in the gateway's settings");
    }
    Ok(hosted)
}

/// Stands in for the agent while its open tasks are failed.
pub(super) fn stand_in(name: Arc<str>) -> Arc<HostedAgent> {
    Arc::new(HostedAgent { name, agent: Arc::new(RemovedAgent), policy: Arc::default() })
}

struct RemovedAgent;

#[async_trait]
impl Agent for RemovedAgent {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Err(Error::new(ErrorKind::AgentNotFound, AGENT_REMOVED).into())
    }

    async fn send(&self, _: SendMessageRequest, _: Call) -> Result<Reply, AgentError> {
        Err(Error::new(ErrorKind::AgentNotFound, AGENT_REMOVED).into())
    }
}
