//! Errors in OpenAI's shape, with a status that its clients retry only where that is safe.

use axum::response::Response;
use http::{HeaderValue, StatusCode};
use serde_json::json;

use crate::bindings::reply;
use crate::protocol::{Error, ErrorKind, MessageOutcome};

pub(super) struct ChatError {
    error: Box<Error>,
    status: StatusCode,
}

impl From<Error> for ChatError {
    fn from(error: Error) -> Self {
        let status = error.http_status();
        Self::with_status(error, status)
    }
}

impl ChatError {
    pub(super) fn with_status(error: Error, status: StatusCode) -> Self {
        Self { error: error.into(), status }
    }

    /// The error for a turn that failed. Clients retry every 5xx, so an unknown outcome gets 424 instead. The
    /// exception is when the gateway was unavailable and the request `is_repeatable`, so that a retry would be
    /// recognized.
    pub(super) fn of_turn(error: Error, is_repeatable: bool) -> Self {
        let may_be_retried = error.outcome != Some(MessageOutcome::Unknown)
            || (is_repeatable && error.kind == ErrorKind::Unavailable);
        if may_be_retried { error.into() } else { Self::with_status(error, StatusCode::FAILED_DEPENDENCY) }
    }

    pub(super) fn body(&self) -> Vec<u8> {
        let kind = match self.status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            StatusCode::FORBIDDEN => "permission_error",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            StatusCode::FAILED_DEPENDENCY => "agent_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        let (code, param) = match self.error.kind {
            ErrorKind::AgentNotFound => ("model_not_found".to_owned(), Some("model")),
            other => (other.codes().reason.to_ascii_lowercase(), self.error.field.as_deref()),
        };
        reply::to_vec(
            &json!({"error": {"message": self.error.message, "type": kind, "param": param, "code": code}}),
        )
    }

    pub(super) fn into_response(self) -> Response {
        let mut response = reply::failure(self.status, &self.error, self.body());
        if self.status == StatusCode::FAILED_DEPENDENCY {
            response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
        }
        response
    }
}
