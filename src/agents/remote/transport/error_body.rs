//! Reads an agent's errors, in any of the forms that they take on JSON-RPC and HTTP+JSON.

use std::time::Duration;

use http::Response;
use http::header::SERVER;
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use serde_json::Value;

use super::evidence::{ErrorReply, ReplyCode};
use crate::net;
use crate::net::PooledBody;
use crate::protocol::frames::Frames;
use crate::protocol::{Dialect, ErrorKind, Surrogates, WireError};

/// The bounds on reading an error, which only explains a failure.
const ERROR_SIZE: usize = 256 << 10;
const ERROR_TIMEOUT: Duration = Duration::from_secs(5);

/// How much of an error that is not A2A is quoted.
const QUOTE_LENGTH: usize = 300;

/// Reads a response that has an error status. `names_task` says whether the request was about a task.
pub async fn read_error(response: Response<PooledBody>, dialect: Dialect, names_task: bool) -> ErrorReply {
    let (head, body) = response.into_parts();
    let body = tokio::time::timeout(ERROR_TIMEOUT, Limited::new(body, ERROR_SIZE).collect()).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default().to_bytes();
    let mut frames = Frames::default();
    frames.push(&body);
    frames.end();
    let error = parse(frames.next().as_ref().map_or(&body, |frame| &frame.data));
    // Only a call that names a task can have a 404 that is about a task.
    let status = Some(head.status).filter(|status| *status != 404 || names_task);
    let reply =
        to_reply(&error, head.status.as_u16(), dialect.error_kind(&error, status.unwrap_or_default()));
    ErrorReply {
        server: head.headers.get(SERVER).and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned(),
        retry_after: net::retry_after(&head.headers).or(reply.retry_after),
        ..reply
    }
}

/// Reads an error that came under a successful status, in place of a result.
pub(super) fn error_in_result(document: &[u8], dialect: Dialect) -> ErrorReply {
    let error = parse(document);
    to_reply(&error, 200, dialect.error_kind(&error, http::StatusCode::OK).or(Some(ErrorKind::Internal)))
}

fn to_reply(error: &WireError, status: u16, kind: Option<ErrorKind>) -> ErrorReply {
    let message = error.message.as_str().filter(|_| kind.is_some());
    let text = message.map_or_else(|| quote(error), str::to_owned);
    ErrorReply { retry_after: error.retry_after(), ..ErrorReply::new(ReplyCode::Http(status), kind, text) }
}

/// Reads `{"error": …}`, the error alone, or plain words. Only an error's own `message` is kept as a string
/// that [`Dialect::error_kind`] can take for A2A's; a framework's stock words go into `details`.
fn parse(bytes: &[u8]) -> WireError {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(ERROR_SIZE)]);
    let mut json = Surrogates::default()
        .read(&text, |text| serde_json::from_str(text))
        .unwrap_or_else(|_| Value::from(text));
    let json = json.get_mut("error").filter(|error| error.is_object()).map(Value::take).unwrap_or(json);
    let mut error = WireError::deserialize(&json).unwrap_or_default();
    if error.message.is_null() && error.details.is_null() {
        error.details = json.get("detail").or(json.get("error")).cloned().unwrap_or(json);
    }
    error
}

/// The error's words on one short line.
fn quote(error: &WireError) -> String {
    let words = if error.message.is_null() { &error.details } else { &error.message };
    let words = words.as_str().map_or_else(|| words.to_string(), str::to_owned);
    let words = words.trim();
    let words = match words.char_indices().nth(QUOTE_LENGTH) {
        // A credential that is cut in two could no longer be recognized and blanked out.
        Some((end, _)) => {
            words[..end].trim_end_matches(|letter: char| letter.is_ascii_graphic() && letter != '"')
        }
        None => words,
    };
    words.replace(char::is_control, " ")
}
