//! The JSON-RPC 2.0 binding.
//!
//! The version marker, error objects and codes are jsonrpsee's. The envelope is ours, because A2A streams
//! repeat a response, and because ids are echoed as they came: jsonrpsee's have no negatives or fractions.

use axum::response::Response;
use bytes::Bytes;
use http::{StatusCode, request::Parts};
use jsonrpsee::types::TwoPointZero;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::answer;
use super::context::{self, CallContext};
use super::reply::{self, Encode, JSON};
use super::{Service, sse};
use crate::access::Admission;
use crate::protocol::json::{self, fields::Text};
use crate::protocol::limits::ID_LENGTH;
use crate::protocol::{self, Binding, ClientCall, Dialect, Error, ErrorKind, Result, StreamItem};
use crate::telemetry::Api;

/// The kind of path on which a call arrived.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Path {
    OfAgent,
    /// Agno's client posts each call to a path of its own, such as `/v1/message:send`.
    OfMethod,
}

pub(super) async fn serve(
    service: &Service,
    head: &Parts,
    admission: Admission,
    agent: Option<&str>,
    body: Result<Bytes>,
    path: Path,
) -> Response {
    let mut client = Responder::unknown();
    let response = async {
        let body = body?;
        let envelope = RequestEnvelope::read(json::text(&body)?)?;
        if let Some(id) = envelope.id()? {
            client.id = id.to_owned();
        }
        let Text(method) = envelope.method()?;
        let (operation, dialect) = match Dialect::of_method(&method, &context::version(head)) {
            Err(_) if service.forwards(agent, &method) => {
                // Serialize the request again, so that the agent cannot parse a different method from it than the
                // one that was checked.
                let request = Forwarded {
                    jsonrpc: TwoPointZero,
                    id: &client.id,
                    method: &method,
                    params: envelope.params,
                };
                let request = reply::to_vec(&request).into();
                return Box::pin(service.forward(&admission, agent, &method, &head.headers, request)).await;
            }
            found => found?,
        };
        (client.dialect, client.awaits_stream) = (dialect, operation.is_streaming());
        let (mut call, request) =
            ClientCall::read(dialect, operation, envelope.params.map_or("{}", RawValue::get))?;
        drop(method);
        drop(body);
        call.takes_messages = path == Path::OfMethod;
        let context = CallContext::read(head, admission, agent, Api::A2a(Binding::JsonRpc), call.dialect)?;
        let context = CallContext { task_alias: call.alias.clone(), ..context };
        let answer = service.call(context, &head.headers, request, Some(&mut call)).await?;
        client.dialect = call.dialect;
        answer::respond(answer, JsonRpcEncoder { client: client.clone(), call }, JSON)
    };
    response.await.unwrap_or_else(|error| client.refuse(&error))
}

/// Whether a body that arrived on an HTTP+JSON route is really a JSON-RPC call.
pub(super) fn is_call(body: &[u8]) -> bool {
    memchr::memmem::find(body, br#""jsonrpc""#).is_some()
        && json::text(body).and_then(RequestEnvelope::read).is_ok_and(|envelope| envelope.method().is_ok())
}

/// Answers a call whose body is not read.
pub(super) fn refuse(error: &Error) -> Response {
    Responder::unknown().refuse(error)
}

/// The HTTP status for an error. It is normally 200, since clients read the JSON-RPC code only then. Errors that
/// kept the call from reaching the agent keep their HTTP status, which proxies and retry policies act on.
fn status(error: &Error) -> StatusCode {
    use ErrorKind::*;
    let kind = error.kind;
    match kind {
        Unavailable | TooLarge | AgentNotFound | DeadlineExceeded => kind.codes().http,
        Unauthenticated | PermissionDenied | PaymentRequired | RateLimited => kind.codes().http,
        // An agent's own JSON-RPC code keeps the status that it came with.
        _ => error
            .own_http_status()
            .filter(|_| error.json_rpc_code() != kind.codes().json_rpc)
            .unwrap_or(StatusCode::OK),
    }
}

/// The members of a JSON-RPC request. Each is validated separately, so that an error can echo the id even when the
/// rest is wrong.
#[derive(Deserialize)]
struct RequestEnvelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Forwarded<'a> {
    jsonrpc: TwoPointZero,
    id: &'a RawValue,
    method: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<&'a RawValue>,
}

impl<'a> RequestEnvelope<'a> {
    fn read(text: &'a str) -> Result<Self> {
        if !text.trim_start().starts_with('{') {
            let is_batch = json::read::<&RawValue>(text)?.get().starts_with('[');
            return Err(invalid(if is_batch {
                "batches are not supported: send one request at a time"
            } else {
                "a JSON-RPC request is an object"
            }));
        }
        json::read(text)
            .map_err(|error| if error.kind == ErrorKind::Parse { error } else { invalid(error.message) })
    }

    /// A2A has no notifications, so a call without an id is answered like one whose id is null.
    fn id(&self) -> Result<Option<&'a RawValue>> {
        match self.id.map(RawValue::get) {
            Some(id) if id.starts_with(['{', '[', 't', 'f']) => {
                Err(invalid("id: must be a string, a number or null"))
            }
            // The id is limited because every event of a stream repeats it.
            Some(id) if id.len() > ID_LENGTH => Err(invalid(format!("id: is longer than {ID_LENGTH} bytes"))),
            _ => Ok(self.id),
        }
    }

    fn method(&self) -> Result<Text<'a>> {
        member::<TwoPointZero>(self.jsonrpc).ok_or_else(|| invalid(r#"jsonrpc: must be "2.0""#))?;
        member(self.method).ok_or_else(|| invalid("method: must be a string"))
    }
}

fn member<'a, T: Deserialize<'a>>(raw: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

/// What is known so far about how to answer the client. It is enough even for a call that could not be parsed.
#[derive(Clone)]
struct Responder {
    id: Box<RawValue>,
    dialect: Dialect,
    awaits_stream: bool,
}

impl Responder {
    fn unknown() -> Self {
        Self { id: RawValue::NULL.to_owned(), dialect: Dialect::V1, awaits_stream: false }
    }

    fn refuse(&self, error: &Error) -> Response {
        let (status, mut body) = (status(error), Vec::new());
        self.write_error(&mut body, error);
        // Clients before 1.0 that expect a stream lose the code of a plain JSON error, so send it as an event.
        if self.awaits_stream && self.dialect != Dialect::V1 && status == StatusCode::OK {
            return sse::only_error(error, &body);
        }
        reply::failure(status, error, body)
    }

    fn write_error(&self, out: &mut Vec<u8>, error: &Error) {
        self.open(out, "error");
        json::write(out, &self.dialect.json_rpc_error(error));
        out.push(b'}');
    }

    /// Writes a response up to the value of its `member`.
    fn open(&self, out: &mut Vec<u8>, member: &str) {
        for text in [r#"{"jsonrpc":"2.0","id":"#, self.id.get(), ",\"", member, "\":"] {
            out.extend_from_slice(text.as_bytes());
        }
    }
}

struct JsonRpcEncoder {
    client: Responder,
    call: ClientCall,
}

impl Encode for JsonRpcEncoder {
    fn result(&self, out: &mut Vec<u8>, response: protocol::Response) -> Result<()> {
        self.client.open(out, "result");
        self.call.write(out, response)?;
        out.push(b'}');
        Ok(())
    }

    fn event(&mut self, out: &mut Vec<u8>, item: StreamItem) {
        self.client.open(out, "result");
        self.call.write_event(out, item);
        out.push(b'}');
    }

    fn error(&self, out: &mut Vec<u8>, error: &Error) {
        self.client.write_error(out, error);
    }
}
