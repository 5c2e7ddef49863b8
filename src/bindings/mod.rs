//! The side that faces clients: gRPC, HTTP+JSON and JSON-RPC on one port, and the cards that describe them.
//!
//! Each binding decodes a [`Request`](crate::protocol::Request), hands it to the one [`Service`], and encodes
//! what comes back. No rule of the protocol lives here. MCP and OpenAI's chat API reach the same service through a
//! [bridge](bridge::Bridge).

mod address;
mod admit;
mod answer;
mod body;
mod bridge;
mod budget;
mod cards;
mod chat;
mod compression;
mod context;
mod directory;
mod download;
mod forwarded;
mod grpc;
mod json_rpc;
mod listing;
mod mcp;
mod openapi;
mod reply;
mod rest;
mod route;
mod service;
mod sse;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use http::request::Parts;
use http::{HeaderMap, Method};

use crate::access::{Admission, JWKS_PATH};
use crate::protocol::{Dialect, Error, ErrorKind, Result};
use admit::{admit, challenge};
use json_rpc::Path;
use route::{HttpEndpoint, RequestTarget};

pub(crate) use address::PublicUrl;
pub(crate) use context::OverConnectionLimit;
pub(crate) use directory::search_all_agents;
pub(crate) use forwarded::forwardable;
pub(crate) use route::check_agent_name;
pub(crate) use service::{Service, Settings};

/// Everything that the main listener serves.
pub(crate) async fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route(JWKS_PATH, get(cards::keys))
        .route("/agents", for_caller(directory::agents))
        .route("/agents/", for_caller(directory::agents))
        .route("/.well-known/ai-catalog.json", for_caller(directory::catalog))
        .route("/.well-known/ard.json", for_caller(directory::catalog))
        .route("/openapi.json", for_caller(openapi::serve))
        .merge(mcp::login_routes())
        .method_not_allowed_fallback(async |method: Method| reply::wrong_method(&method, &[Method::GET]))
        .merge(chat::routes())
        .merge(grpc::routes(service.leaving.clone()).await)
        // axum's router cannot match A2A's paths, because `{id}:cancel` has text after a parameter.
        .fallback(serve_a2a)
        .with_state(service)
}

/// Answers a request that never reached a binding, in a form that its sender can read.
pub(crate) fn refuse(headers: &HeaderMap, error: &Error) -> Response {
    if grpc::is_grpc(headers) { grpc::refuse(Dialect::V1, error) } else { reply::error(error) }
}

async fn ready(State(service): State<Arc<Service>>) -> Response {
    match service.check_ready().await {
        Ok(()) => "ready\n".into_response(),
        Err(error) => reply::error(&error),
    }
}

/// A GET route that authenticates its caller, for a JSON document that shows only what that caller may use.
fn for_caller<F>(write: fn(Arc<Service>, Parts, Admission) -> F) -> MethodRouter<Arc<Service>>
where
    F: Future<Output = Result<Vec<u8>>> + Send + 'static,
{
    get(async move |State(service): State<Arc<Service>>, head: Parts| {
        let document = match service.admit(&head).await {
            Ok(admission) => write(service.clone(), head, admission).await,
            Err(error) => Err(error),
        };
        match document {
            Ok(document) => reply::with_type(document, reply::JSON),
            Err(error) => challenge(&service, reply::error(&error)),
        }
    })
}

async fn serve_a2a(State(service): State<Arc<Service>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let uri = head.uri.clone();
    let no_route = || {
        let message = format!("nothing is served at {}; GET /agents lists the agents", uri.path());
        Error::new(ErrorKind::MethodNotFound, message)
    };
    if grpc::is_grpc(&head.headers) {
        return grpc::refuse(Dialect::V1, &no_route());
    }
    let Some(RequestTarget { agent, endpoint }) = RequestTarget::find(&head.method, uri.path()) else {
        body::discard(body);
        return reply::error(&no_route());
    };
    let agent = agent.as_deref();
    let response = match endpoint {
        HttpEndpoint::JsonRpc => match admit(&service, &mut head, body).await {
            Ok((admission, body)) => {
                json_rpc::serve(&service, &head, admission, agent, body, Path::OfAgent).await
            }
            Err(error) => json_rpc::refuse(&error),
        },
        HttpEndpoint::Rest(route) => match admit(&service, &mut head, body).await {
            Ok((admission, Ok(body))) if route.dialect == Dialect::V03Proto && json_rpc::is_call(&body) => {
                Box::pin(json_rpc::serve(&service, &head, admission, agent, Ok(body), Path::OfMethod)).await
            }
            Ok((admission, body)) => rest::serve(&service, &head, admission, agent, route, body).await,
            Err(error) => reply::error_in(route.dialect, error.kind.codes().http, &error),
        },
        HttpEndpoint::Mcp => Box::pin(mcp::serve(&service, head, agent, body)).await,
        HttpEndpoint::Card(file) => cards::serve(&service, &head, agent, file).await,
        HttpEndpoint::File(id) => {
            Box::pin(download::serve(&service, &head, agent.unwrap_or_default(), &id)).await
        }
        HttpEndpoint::WrongMethod(allowed) => {
            body::discard(body);
            match agent.map(|name| service.agent(Some(name))) {
                Some(Err(unknown)) => reply::error(&unknown),
                _ => reply::wrong_method(&head.method, &allowed),
            }
        }
    };
    challenge(&service, response)
}
