//! Makes one call on a route, and waits until its first result shows that the agent took it.

use futures_util::StreamExt;

use super::evidence::Evidence;
use super::route::{Results, Route};
use super::{documents, grpc, json};
use crate::agents::Call;
use crate::protocol::{AgentCard, Binding, ListTasksResponse, Request, Update};

#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and lives briefly")]
pub enum AgentResponse {
    /// For a call about a message or a task.
    Reply(OpenReply),
    Card(Box<AgentCard>),
    Tasks(ListTasksResponse),
}

/// A reply whose first result has arrived.
pub struct OpenReply {
    pub first: Update,
    pub rest: Results,
    /// The extensions that the agent says it activated.
    pub extensions: Vec<String>,
}

impl Route {
    pub async fn call(&self, request: &mut Request, call: &Call) -> Result<AgentResponse, Evidence> {
        // The rarer calls are boxed, or every call would carry the large state of their futures.
        match request {
            Request::ListTasks(query) => {
                Box::pin(documents::list_tasks(self, query, call)).await.map(AgentResponse::Tasks)
            }
            Request::GetExtendedAgentCard(_) => {
                Box::pin(documents::extended_card(self, call)).await.map(Box::new).map(AgentResponse::Card)
            }
            _ => self.open(request, call).await.map(AgentResponse::Reply),
        }
    }

    /// For a request about a message or a task. Fills in its tenant, and for A2A 0.1 the ids that it lacks.
    pub async fn open(&self, request: &mut Request, call: &Call) -> Result<OpenReply, Evidence> {
        request.tenant_mut().clone_from(&self.target.tenant);
        let (extensions, mut rest) = match self.target.binding {
            Binding::Grpc => Box::pin(grpc::call(self, request, call)).await,
            Binding::JsonRpc | Binding::Rest => json::call(self, request, call).await,
        }?;
        let empty = || Evidence::Broken("the answer ended before it held a result".into());
        let first = rest.next().await.ok_or_else(empty)??;
        Ok(OpenReply { first, rest, extensions })
    }
}
