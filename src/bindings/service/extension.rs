//! Calls whose method is one of an agent's `forward_methods`.

use axum::response::Response;
use bytes::Bytes;
use http::HeaderMap;

use super::Service;
use crate::access::{Audit, Pass};
use crate::agents::{AgentError, Call};
use crate::bindings::forwarded;
use crate::protocol::{Result, headers};

impl Service {
    /// Whether the agent's settings pass this JSON-RPC method on.
    pub(in crate::bindings) fn forwards(&self, agent: Option<&str>, method: &str) -> bool {
        let hosted = self.agent(agent).and_then(|agent| self.engine.hosted(&agent.name));
        hosted.is_ok_and(|hosted| hosted.policy.forward_methods.iter().any(|it| it == method))
    }

    pub(in crate::bindings) async fn forward(
        &self,
        pass: &Pass,
        agent: Option<&str>,
        method: &str,
        headers: &HeaderMap,
        request: Bytes,
    ) -> Result<Response> {
        let hosted = self.engine.hosted(&self.agent(agent)?.name)?;
        let audit = Audit::begin(pass, &hosted.name, method, "");
        let response = async {
            pass.authorize(&hosted.name)?;
            let picked = forwarded::pick(headers, &hosted.policy.forward_headers);
            let call = Call {
                extensions: headers::extensions(headers),
                ..Call::new(&pass.identity.name, picked, &hosted.policy)
            };
            hosted.agent.forward(request, call).await.map_err(AgentError::into_error)
        };
        let response = response.await;
        audit.into_iter().for_each(|audit| audit.end(response.as_ref().map(|_| "")));
        response
    }
}
