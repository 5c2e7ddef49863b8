//! Calls over JSON-RPC and HTTP+JSON.

use http::Method;

use super::connections::differs_only_in_final_slash;
use super::error_body::read_error;
use super::evidence::Evidence;
use super::replies::{self, ReplyDecoder};
use super::route::{Results, Route, Target};
use crate::agents::Call;
use crate::protocol::{Binding, Request, headers};

/// Room for a typical request, so that writing one allocates once.
const BODY_CAPACITY: usize = 2048;

pub(super) async fn call(
    route: &Route,
    request: &mut Request,
    call: &Call,
) -> Result<(Vec<String>, Results), Evidence> {
    let (operation, target) = (request.operation(), &route.target);
    let is_rpc = target.binding == Binding::JsonRpc;
    let decoder = ReplyDecoder::new(target, request);
    let (method, uri) = match request {
        _ if is_rpc => (Method::POST, route.corrected_uri.get().unwrap_or(&route.uri)),
        Request::SendMessage(_) => (Method::POST, &route.rest_send_uri),
        Request::SendStreamingMessage(_) => (Method::POST, &route.rest_stream_uri),
        _ => (operation.route_in(target.dialect).0, &target.rest_uri(operation, request.task_id())?),
    };
    let has_body = method == Method::POST;
    let body = if has_body { body(target, request) } else { Vec::new() };
    let headers = || route.json_headers(call, operation.is_streaming(), has_body);
    let (response, moved) = route.connections.request(method, uri, headers, body.into()).await?;
    if let Some(moved) = moved.filter(|to| is_rpc && differs_only_in_final_slash(to.path(), uri.path())) {
        route.corrected_uri.get_or_init(|| moved);
    }
    if !response.status().is_success() {
        return Err(read_error(response, target.dialect, !request.task_id().is_empty()).await.into());
    }
    let extensions = headers::extensions(response.headers());
    Ok((extensions, replies::results(response.into_body(), decoder)))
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
