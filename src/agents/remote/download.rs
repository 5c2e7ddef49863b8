//! Asks for a file at one of the agent's private URLs.

use axum::body::Body;
use http::header::{ACCEPT, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Response};
use url::Url;

use super::explain;
use super::replicas::Replicas;
use crate::agents::credentials::CallHeaders;
use crate::agents::{AgentError, Call};
use crate::net;

/// The request goes to the replica that has the task. It has the call's credentials only if the agent itself is asked.
pub(super) async fn open(
    replicas: &Replicas,
    credentials: &CallHeaders,
    url: &Url,
    mut call: Call,
) -> Result<Response<Body>, AgentError> {
    let replica = replicas.candidates(&call.endpoint, "").await.swap_remove(0);
    let found = replica.cards.get().await?;
    let mut headers = HeaderMap::from_iter([(USER_AGENT, net::USER_AGENT)]);
    if let Some(route) = found.routes.at_origin_of(url) {
        credentials.add_to(&mut call).await?;
        headers = route.forwarding_headers(&call);
        headers.remove(HOST);
        headers.remove(http::header::CONTENT_TYPE);
    }
    headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
    let response = replica.cards.connections.get(url, headers, call.aws_signer.as_deref()).await;
    Ok(response.map_err(|evidence| AgentError::Broken(explain::describe(&evidence)))?.map(Body::new))
}
