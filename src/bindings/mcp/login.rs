//! Points an MCP client to the identity provider: protected-resource metadata (RFC 9728), and the challenge that
//! names it.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::get;
use http::header::WWW_AUTHENTICATE;
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use serde_json::json;

use crate::access;
use crate::bindings::{PublicUrl, Service, reply};
use crate::protocol::{Error, ErrorKind, Result};

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub(in crate::bindings) fn routes() -> Router<Arc<Service>> {
    let serve = async |State(service): State<Arc<Service>>, head: Parts| {
        metadata(&service, &head).unwrap_or_else(|error| reply::error(&error))
    };
    let paths = ["", "/mcp", "/{agent}/mcp"].map(|endpoint| format!("{METADATA}{endpoint}"));
    paths.iter().fold(Router::new(), |routes, path| routes.route(path, get(serve)))
}

fn metadata(service: &Service, head: &Parts) -> Result<Response> {
    let agent =
        head.uri.path()[METADATA.len()..].strip_suffix("/mcp").and_then(|path| path.strip_prefix('/'));
    agent.map(|name| service.agent(Some(name))).transpose()?;
    let rules = service.rules();
    if rules.issuers().is_empty() {
        return Err(Error::new(ErrorKind::MethodNotFound, "this gateway has no identity provider"));
    }
    let resource = format!("{}{}", service.url(access::host(head)), endpoint(agent));
    let mut document = json!({"resource": resource, "authorization_servers": rules.issuers(), "bearer_methods_supported": ["header"]});
    let scopes = service.scopes(agent);
    if !scopes.is_empty() {
        document["scopes_supported"] = json!(scopes);
    }
    Ok(reply::with_type(reply::to_vec(&document), reply::JSON))
}

/// Tells the receiver of a 401 or a 403 where to log in, and which scopes would help.
pub(super) fn challenge(service: &Service, url: &PublicUrl, agent: Option<&str>, response: &mut Response) {
    if service.rules().issuers().is_empty() {
        return;
    }
    let agent = agent.filter(|name| service.agent(Some(name)).is_ok());
    let scopes = Vec::from_iter(service.scopes(agent)).join(" ");
    let lacks_permission = response.status() == StatusCode::FORBIDDEN;
    if lacks_permission && scopes.is_empty() {
        return;
    }
    let mut challenge =
        format!(r#"Bearer realm="a2a", resource_metadata="{url}{METADATA}{}""#, endpoint(agent));
    if lacks_permission {
        challenge += &format!(r#", error="insufficient_scope", scope={scopes:?}"#);
    }
    response.headers_mut().extend(HeaderValue::try_from(challenge).map(|value| (WWW_AUTHENTICATE, value)));
}

fn endpoint(agent: Option<&str>) -> String {
    agent.map_or_else(|| "/mcp".to_owned(), |name| format!("/{name}/mcp"))
}
