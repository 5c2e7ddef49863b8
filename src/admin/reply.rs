//! Answers and errors, both as JSON.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use serde::Serialize;
use serde_json::{Value, json};

use crate::protocol::{self, Error};
use crate::store::StoreError;

const LINES_AT_ONCE: usize = 64;

pub(super) type Reply = Result<Json, Problem>;

pub(super) struct Json(pub Value);

pub(super) struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn body(&self) -> Value {
        json!({"error": {"code": self.status.as_u16(), "message": self.message}})
    }

    pub(super) fn not_found(message: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(super) fn invalid(parameter: &str, problem: impl std::fmt::Display) -> Self {
        Error::invalid(parameter, problem).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(error.kind.codes().http, error.message)
    }
}

/// Unlike a client, the operator is told the cause.
impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        typed("application/json", self.0.to_string())
    }
}

/// A body that no browser takes for another type, and no cache keeps.
pub(super) fn typed(media_type: &'static str, body: impl Into<Body>) -> Response {
    let headers =
        [(CONTENT_TYPE, media_type), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    (headers, body.into()).into_response()
}

/// A line of JSON for each item, as it comes. An error is the last line.
pub(super) fn lines<T: Serialize + Send>(
    items: impl Stream<Item = protocol::Result<T>> + Send + 'static,
) -> Response {
    let write = |ready: Vec<protocol::Result<T>>| {
        let mut out = Vec::new();
        for item in ready {
            match item {
                Ok(item) => protocol::json::write(&mut out, &item),
                Err(error) => protocol::json::write(&mut out, &Problem::from(error).body()),
            }
            out.push(b'\n');
        }
        Ok::<_, Infallible>(out)
    };
    let response =
        typed("application/jsonl", Body::from_stream(items.ready_chunks(LINES_AT_ONCE).map(write)));
    // Otherwise nginx holds lines back until its buffer is full.
    ([("x-accel-buffering", "no")], response).into_response()
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self.body())).into_response()
    }
}
