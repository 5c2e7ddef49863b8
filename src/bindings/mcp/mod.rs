//! Agents as MCP tools, over Streamable HTTP.
//!
//! `rmcp` implements the protocol, in every revision. No session state is kept, so any node can serve any request.
//! Only the gateway's task outlives a request.

mod arguments;
mod call;
mod login;
mod mcp_request;
mod progress;
mod questions;
mod results;
mod server;
mod tasks;
mod tools;

use std::sync::{Arc, LazyLock};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::bridge::input;
use super::{Service, admit, json_rpc};
use crate::protocol::{ErrorKind, Result};
use mcp_request::McpRequest;
use server::McpServer;

pub(super) use login::routes as login_routes;

static TRANSPORT: LazyLock<StreamableHttpService<McpServer, NeverSessionManager>> = LazyLock::new(|| {
    // The gateway has checked the host, the origin and the size by then.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX)
        .with_legacy_session_mode(false)
        .with_json_response(true);
    StreamableHttpService::new(|| Ok(McpServer), Arc::default(), config)
});

/// `POST /mcp` or `POST /AGENT/mcp`.
pub(super) async fn serve(service: &Arc<Service>, head: Parts, agent: Option<&str>, body: Body) -> Response {
    let host = crate::access::host(&head).map(str::to_owned);
    respond(service, head, agent, body).await.unwrap_or_else(|error| {
        let mut response = json_rpc::refuse(&error);
        *response.status_mut() = error.http_status();
        if matches!(error.kind, ErrorKind::Unauthenticated | ErrorKind::PermissionDenied) {
            login::challenge(service, &service.url(host.as_deref()), agent, &mut response);
        }
        response
    })
}

async fn respond(
    service: &Arc<Service>,
    mut head: Parts,
    agent: Option<&str>,
    body: Body,
) -> Result<Response> {
    let (admission, body) = admit(service, &mut head, body).await?;
    let body = body?;
    let body = body.slice_ref(input::json_text(&body)?.as_bytes());
    let mcp_request = Arc::new(McpRequest::new(service, &head, admission, agent)?);
    head.extensions.insert(mcp_request.clone());

    let mut response = TRANSPORT.handle(http::Request::from_parts(head, Full::new(body.clone()))).await;
    if response.status() == StatusCode::ACCEPTED {
        // Without sessions, `rmcp` accepts a notification and drops it.
        mcp_request.take_notification(&body).await;
    }
    mcp_request.name_new_session(response.headers_mut());
    let hold =
        move |frame: http_body::Frame<Bytes>| frame.map_data(|bytes| mcp_request.bridge.holding(bytes));
    Ok(response.map(|body| Body::new(body.map_frame(hold))))
}
