//! Passes on a JSON-RPC call whose method belongs to an extension. The gateway does not know what it does, so it
//! goes to one server, once.

use axum::body::Body;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Response};

use super::explain;
use super::outcome::Circumstance;
use super::replicas::Replicas;
use super::transport::{Evidence, read_error};
use crate::agents::{AgentError, Call};
use crate::protocol::{Operation, headers};

pub(super) async fn forward(
    replicas: &Replicas,
    request: Bytes,
    call: &Call,
) -> Result<Response<Body>, AgentError> {
    let replica = replicas.candidates("", "").await.swap_remove(0);
    let found = replica.cards.get().await?;
    let route =
        found.routes.json_rpc().ok_or_else(|| AgentError::unsupported("JSON-RPC, which the method needs"))?;
    let headers = || route.forwarding_headers(call);
    let evidence = match route.connections.request(Method::POST, &route.uri, headers, request).await {
        Ok((response, _)) if response.status().is_success() => {
            let (head, body) = response.into_parts();
            let mut response = Response::new(Body::new(body));
            response
                .headers_mut()
                .extend(head.headers.get(CONTENT_TYPE).map(|it| (CONTENT_TYPE, it.clone())));
            headers::write_extensions(
                response.headers_mut(),
                route.target.dialect,
                &headers::extensions(&head.headers),
            );
            return Ok(response);
        }
        Ok((response, _)) => Evidence::from(read_error(response, route.target.dialect, false).await),
        Err(evidence) => evidence,
    };
    Err(match evidence.reply().filter(|reply| reply.refuses_credentials() && call.has_own_credentials) {
        Some(reply) => explain::callers_credentials_refused(reply, route),
        None => explain::to_error(&evidence, Circumstance::RouteWorks, Operation::SendMessage, route),
    })
}
