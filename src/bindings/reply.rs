//! HTTP responses, for both JSON bindings.

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode};
use serde::Serialize;

use crate::budget::Reservation;
use crate::protocol::{self, Dialect, Error, ErrorKind, Result, StreamItem, json};

pub(super) const JSON: &str = "application/json";

/// How a binding writes results and errors, both as whole bodies and as the events of a stream.
pub(super) trait Encode: Send + Unpin + 'static {
    /// Fails if the client's dialect reports this result as an error.
    fn result(&self, out: &mut Vec<u8>, response: protocol::Response) -> Result<()>;
    fn event(&mut self, out: &mut Vec<u8>, item: StreamItem);
    fn error(&self, out: &mut Vec<u8>, error: &Error);
}

/// Ties `bytes` to their reservation, so that they count against the memory budget until they have been written.
pub(super) fn holding(bytes: Bytes, reservation: &Reservation) -> Bytes {
    struct Holding(Bytes, #[expect(dead_code, reason = "it is only held")] Reservation);

    impl AsRef<[u8]> for Holding {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    if reservation.is_large() { Bytes::from_owner(Holding(bytes, reservation.clone())) } else { bytes }
}

pub(super) fn with_type(body: impl Into<Body>, content_type: &'static str) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(super) fn to_vec(value: &impl Serialize) -> Vec<u8> {
    let mut body = Vec::new();
    json::write(&mut body, value);
    body
}

/// An error response with a JSON `body`. If the agent's own response asked for payment, its body is sent instead.
pub(super) fn failure(status: StatusCode, error: &Error, body: Vec<u8>) -> Response {
    let agents = error.original.as_ref().and_then(|it| it.body.as_ref());
    let mut response = with_type(agents.map_or(body, |body| body.as_str().into()), JSON);
    *response.status_mut() = status;
    response.headers_mut().extend(error.headers());
    if let Some(delay) = error.retry_after {
        response.headers_mut().insert(RETRY_AFTER, (delay.as_secs_f64().ceil() as u64).into());
    }
    response
}

/// An error in the form of HTTP+JSON, which is also the form of everything outside a binding.
pub(super) fn error(error: &Error) -> Response {
    error_in(Dialect::V1, error.http_status(), error)
}

/// An HTTP+JSON error in any dialect. The status is a parameter, since HTTP may have a more exact one than the
/// error's kind.
pub(super) fn error_in(dialect: Dialect, status: StatusCode, error: &Error) -> Response {
    let mut body = dialect.rest_error(error);
    if let Some(code) = body.pointer_mut("/error/code") {
        *code = status.as_u16().into();
    }
    failure(status, error, to_vec(&body))
}

pub(super) fn wrong_method(method: &Method, allowed: &[Method]) -> Response {
    let allowed = allowed.iter().map(Method::as_str).collect::<Vec<_>>().join(", ");
    let error = Error::new(ErrorKind::MethodNotFound, format!("this path takes {allowed}, not {method}"));
    let mut response = error_in(Dialect::V1, StatusCode::METHOD_NOT_ALLOWED, &error);
    response.headers_mut().extend(HeaderValue::try_from(allowed).map(|allowed| (ALLOW, allowed)));
    response
}
