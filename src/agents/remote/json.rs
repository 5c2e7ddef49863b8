//! Calls over JSON-RPC and HTTP+JSON.

use std::sync::OnceLock;

use http::{Method, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Position;

use super::errors;
use super::failure::Failure;
use super::peer::uri;
use super::replies::{self, Reader};
use super::route::{Results, Route, Target};
use crate::agents::Call;
use crate::protocol::{Binding, Operation, Request, headers};

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Room for a typical request, so that writing one allocates once.
const BODY_CAPACITY: usize = 2048;

/// The URIs of a route's sends, made once.
pub(super) struct Paths {
    send: Uri,
    stream: Uri,
    /// The JSON-RPC URI with or without its final slash, once the agent has redirected to it.
    corrected: OnceLock<Uri>,
}

impl Paths {
    pub(super) fn new(target: &Target) -> Result<Self, Failure> {
        let send = rest_uri(target, Operation::SendMessage, "")?;
        let stream = rest_uri(target, Operation::SendStreamingMessage, "")?;
        Ok(Self { send, stream, corrected: OnceLock::new() })
    }
}

pub(super) async fn call(
    route: &Route,
    request: &mut Request,
    call: &Call,
) -> Result<(Vec<String>, Results), Failure> {
    let (operation, target) = (request.operation(), &route.target);
    let is_rpc = target.binding == Binding::JsonRpc;
    let reader = Reader::new(target, request);
    let (method, uri) = match request {
        _ if is_rpc => (Method::POST, route.paths.corrected.get().unwrap_or(&route.uri)),
        Request::SendMessage(_) => (Method::POST, &route.paths.send),
        Request::SendStreamingMessage(_) => (Method::POST, &route.paths.stream),
        _ => (operation.route_in(target.dialect).0, &rest_uri(target, operation, request.task_id())?),
    };
    let has_body = method == Method::POST;
    let body = if has_body { body(target, request) } else { Vec::new() };
    let headers = || route.json_headers(call, operation.is_streaming(), has_body);
    let (response, moved) = route.peer.request(method, uri, headers, body.into()).await?;
    if let Some(moved) =
        moved.filter(|to| is_rpc && to.path().trim_end_matches('/') == uri.path().trim_end_matches('/'))
    {
        route.paths.corrected.get_or_init(|| moved);
    }
    if !response.status().is_success() {
        return Err(errors::refusal(response, target.dialect, !request.task_id().is_empty()).await);
    }
    let extensions = headers::extensions(response.headers());
    Ok((extensions, replies::results(response.into_body(), reader)))
}

pub(super) fn body(target: &Target, request: &Request) -> Vec<u8> {
    let mut body = Vec::with_capacity(BODY_CAPACITY);
    let is_rpc = target.binding == Binding::JsonRpc;
    if is_rpc {
        // HTTP pairs each answer with its request, so one id serves all.
        body.extend_from_slice(br#"{"jsonrpc":"2.0","id":"1","method":""#);
        body.extend_from_slice(request.operation().method_in(target.dialect).unwrap_or_default().as_bytes());
        body.extend_from_slice(br#"","params":"#);
    }
    target.dialect.write_request(&mut body, request);
    if is_rpc {
        body.push(b'}');
    }
    body
}

pub(super) fn rest_uri(target: &Target, operation: Operation, id: &str) -> Result<Uri, Failure> {
    let base = target.url[..Position::AfterPath].trim_end_matches('/');
    let slash = if target.tenant.is_empty() { "" } else { "/" };
    let tenant = utf8_percent_encode(&target.tenant, PATH_SEGMENT);
    let path = operation
        .route_in(target.dialect)
        .1
        .replace("{id}", &utf8_percent_encode(id, PATH_SEGMENT).to_string());
    uri(&format!("{base}{slash}{tenant}{path}{}", &target.url[Position::AfterPath..]))
}
