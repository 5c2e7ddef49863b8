//! The side that faces clients: gRPC, HTTP+JSON and JSON-RPC on one port, and the cards that describe them.
//!
//! Each binding decodes a [`Request`](crate::protocol::Request), hands it to the one [`Service`], and encodes
//! what comes back. No rule of the protocol lives here.

mod address;
mod body;
mod cards;
mod context;
mod grpc;
mod json_rpc;
mod reply;
mod rest;
mod route;
mod service;
mod sse;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::{HeaderMap, Method};

use crate::protocol::{Dialect, Error, ErrorKind};
use route::{Endpoint, Route};

pub(crate) use address::{PublicUrl, host};
pub(crate) use route::check_agent_name;
pub(crate) use service::{Service, Settings};

/// Everything that the main listener serves.
pub(crate) async fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/agents", get(cards::directory))
        .route("/agents/", get(cards::directory))
        .method_not_allowed_fallback(async |method: Method| reply::wrong_method(&method, &[Method::GET]))
        .merge(grpc::routes(&service).await)
        // A2A's paths are beyond the router: `{id}:cancel` puts text after a parameter.
        .fallback(serve_a2a)
        .with_state(service)
}

/// Answers a request that never reached a binding, in a form that its sender can read.
pub(crate) fn refuse(headers: &HeaderMap, error: Error) -> Response {
    if grpc::is_grpc(headers) { grpc::refuse(Dialect::V1, error) } else { reply::error(&error) }
}

async fn ready(State(service): State<Arc<Service>>) -> Response {
    match service.probe().await {
        Ok(()) => "ready\n".into_response(),
        Err(error) => reply::error(&error),
    }
}

async fn serve_a2a(State(service): State<Arc<Service>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let no_route = || {
        let message = format!("nothing is served at {}; GET /agents lists the agents", head.uri.path());
        Error::new(ErrorKind::MethodNotFound, message)
    };
    if grpc::is_grpc(&head.headers) {
        return grpc::refuse(Dialect::V1, no_route());
    }
    // Read first, whatever the route: a client that is still sending would miss an early answer.
    let body = body::read(&head.headers, body).await;
    let Some(Route { agent, endpoint }) = Route::find(&head.method, head.uri.path()) else {
        return reply::error(&no_route());
    };
    let agent = agent.as_deref();
    match endpoint {
        Endpoint::JsonRpc => json_rpc::serve(&service, &head, agent, body).await,
        Endpoint::Rest(route) => rest::serve(&service, &head, agent, route, body).await,
        Endpoint::Card(file) => cards::serve(&service, &head, agent, file).await,
        Endpoint::WrongMethod(allowed) => match agent.map(|name| service.agent(Some(name))) {
            Some(Err(unknown)) => reply::error(&unknown),
            _ => reply::wrong_method(&head.method, &allowed),
        },
    }
}
