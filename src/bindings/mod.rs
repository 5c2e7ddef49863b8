//! The side that faces clients: gRPC, HTTP+JSON and JSON-RPC on one port, and the cards that describe them.
//!
//! Each binding decodes a [`Request`](crate::protocol::Request), hands it to the one [`Service`], and encodes
//! what comes back. No rule of the protocol lives here. MCP and OpenAI's chat API reach the same service through a
//! [bridge](bridge::Bridge).

mod address;
mod body;
mod bridge;
mod budget;
mod cards;
mod chat;
mod coding;
mod context;
mod directory;
mod download;
mod forwarded;
mod grpc;
mod json_rpc;
mod mcp;
mod openapi;
mod reply;
mod rest;
mod route;
mod service;
mod sse;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use bytes::Bytes;
use http::header::WWW_AUTHENTICATE;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};

use crate::access::{JWKS_PATH, Pass};
use crate::protocol::{Dialect, Error, ErrorKind, Result};
use json_rpc::Path;
use route::{Endpoint, Route};

pub(crate) use address::PublicUrl;
pub(crate) use context::Crowded;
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
fn for_caller<F>(write: fn(Arc<Service>, Parts, Pass) -> F) -> MethodRouter<Arc<Service>>
where
    F: Future<Output = Result<Vec<u8>>> + Send + 'static,
{
    get(async move |State(service): State<Arc<Service>>, head: Parts| {
        let document = match service.admit(&head).await {
            Ok(pass) => write(service.clone(), head, pass).await,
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
    let Some(Route { agent, endpoint }) = Route::find(&head.method, uri.path()) else {
        body::discard(body);
        return reply::error(&no_route());
    };
    let agent = agent.as_deref();
    let response = match endpoint {
        Endpoint::JsonRpc => match admit(&service, &mut head, body).await {
            Ok((pass, body)) => json_rpc::serve(&service, &head, pass, agent, body, Path::OfAgent).await,
            Err(error) => json_rpc::refuse(&error),
        },
        Endpoint::Rest(route) => match admit(&service, &mut head, body).await {
            Ok((pass, Ok(body))) if route.dialect == Dialect::V03Proto && json_rpc::is_call(&body) => {
                Box::pin(json_rpc::serve(&service, &head, pass, agent, Ok(body), Path::OfMethod)).await
            }
            Ok((pass, body)) => rest::serve(&service, &head, pass, agent, route, body).await,
            Err(error) => reply::error_in(route.dialect, error.kind.codes().http, &error),
        },
        Endpoint::Mcp => Box::pin(mcp::serve(&service, head, agent, body)).await,
        Endpoint::Card(file) => cards::serve(&service, &head, agent, file).await,
        Endpoint::File(id) => {
            Box::pin(download::serve(&service, &head, agent.unwrap_or_default(), &id)).await
        }
        Endpoint::WrongMethod(allowed) => {
            body::discard(body);
            match agent.map(|name| service.agent(Some(name))) {
                Some(Err(unknown)) => reply::error(&unknown),
                _ => reply::wrong_method(&head.method, &allowed),
            }
        }
    };
    challenge(&service, response)
}

/// Authenticates a request, and only then reads its body. The inner error is about the body.
async fn admit(service: &Service, head: &mut Parts, body: Body) -> Result<(Pass, Result<Bytes>)> {
    match service.admit(head).await {
        Ok(pass) => {
            let body = service.reader(&pass).json(head, body).await;
            Ok((pass, body.inspect_err(|error| service.refused(error))))
        }
        Err(error) => {
            body::discard(body);
            Err(error)
        }
    }
}

/// Adds `WWW-Authenticate` to a 401, unless the agent has supplied that header.
fn challenge(service: &Service, mut response: Response) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().entry(WWW_AUTHENTICATE).or_insert_with(|| service.rules().challenge());
    }
    response
}
