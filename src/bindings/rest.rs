//! The HTTP+JSON binding.

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use super::Service;
use super::answer;
use super::context::CallContext;
use super::reply::{self, Encode, JSON};
use super::route::RestCall;
use super::service::CallOutput;
use crate::access::Admission;
use crate::engine::TaskStream;
use crate::protocol::{
    self, Binding, ClientCall, Dialect, Error, ErrorKind, Request, Result, StreamItem, TaskState, json,
};
use crate::task::Position;
use crate::telemetry::Api;

const A2A_JSON: &str = "application/a2a+json";

pub(super) async fn serve(
    service: &Service,
    head: &Parts,
    admission: Admission,
    agent: Option<&str>,
    route: RestCall,
    body: Result<Bytes>,
) -> Response {
    let (dialect, content_type) = (route.dialect, content_type(head));
    let is_foreign = body.as_ref().is_err_and(|error| error.kind == ErrorKind::ContentTypeNotSupported);
    let response = async {
        let mut context = CallContext::read(head, admission, agent, Api::A2a(Binding::Rest), dialect)?;
        let (mut call, request) = decode(head, route, &body?)?;
        let resumes_after = context.resume_after.filter(|_| head.method == Method::GET);
        context.dialect = call.dialect;
        let client = (call.dialect == Dialect::V03Proto).then_some(&mut call);
        let mut answer = service.call(context, &head.headers, request, client).await?;
        if let (Some(seen), CallOutput::Stream(items)) = (resumes_after, &mut answer.value)
            && has_nothing_new(items, seen).await
        {
            // A browser's EventSource reconnects after a stream ends, and 204 is what makes it stop.
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        answer::respond(answer, RestEncoder(call), content_type)
    };
    let mut response = match response.await {
        Ok(response) => return response,
        Err(error) if is_foreign => reply::error_in(dialect, StatusCode::UNSUPPORTED_MEDIA_TYPE, &error),
        Err(error) => reply::error_in(dialect, error.http_status(), &error),
    };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Whether the task has ended and the client has already `seen` its last event. The stream is left as it was.
async fn has_nothing_new(items: &mut TaskStream, seen: Position) -> bool {
    let first = items.next().await;
    let is_over =
        |item: &StreamItem| item.position == seen && item.update.state().is_some_and(TaskState::is_terminal);
    let has_nothing_new = first.as_ref().is_some_and(|item| item.as_ref().is_ok_and(is_over));
    *items = stream::iter(first).chain(std::mem::replace(items, stream::empty().boxed())).boxed();
    has_nothing_new
}

/// `application/a2a+json` goes only to clients that ask for it, since many others require `application/json`.
fn content_type(head: &Parts) -> &'static str {
    let mut accepted = head.headers.get_all(ACCEPT).iter().filter_map(|types| types.to_str().ok());
    if accepted.any(|types| types.contains(A2A_JSON)) { A2A_JSON } else { JSON }
}

fn decode(head: &Parts, route: RestCall, body: &[u8]) -> Result<(ClientCall, Box<Request>)> {
    let body = json::text(body)?;
    let has_body = head.method == Method::POST && !body.trim_start().is_empty();
    let params = if has_body { body } else { &query_as_json(head) };
    let (call, mut request) = ClientCall::read(route.dialect, route.operation, params)?;
    for (placeholder, value) in route.fields {
        if let Some(field) = request.path_field_mut(placeholder) {
            *field = value;
        }
    }
    Ok((call, request))
}

/// Turns the query into a JSON object. Every value becomes a string, which the JSON reader accepts for any scalar.
fn query_as_json(head: &Parts) -> String {
    let pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    pairs.filter(|(_, value)| !value.is_empty()).collect::<serde_json::Value>().to_string()
}

struct RestEncoder(ClientCall);

impl Encode for RestEncoder {
    fn result(&self, out: &mut Vec<u8>, response: protocol::Response) -> Result<()> {
        self.0.write(out, response)
    }

    fn event(&mut self, out: &mut Vec<u8>, item: StreamItem) {
        self.0.write_event(out, item);
    }

    fn error(&self, out: &mut Vec<u8>, error: &Error) {
        json::write(out, &self.0.dialect.rest_error(error));
    }
}
