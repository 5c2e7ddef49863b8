//! Reads an agent's errors, in any of the forms that they take on JSON-RPC and HTTP+JSON.

use std::time::Duration;

use http::{Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use serde_json::Value;

use super::failure::Failure;
use super::frames::Frames;
use super::pool::Inbound;
use crate::agents::AgentError;
use crate::protocol::{Dialect, Error, ErrorKind, Surrogates, WireError};

/// The bounds on reading an error, which only explains a failure.
const ERROR_SIZE: usize = 256 << 10;
const ERROR_TIME: Duration = Duration::from_secs(5);

/// How much of an error that is not A2A is quoted.
const QUOTE_LENGTH: usize = 300;

/// What a response with an error status means.
pub(super) async fn refusal(response: Response<Inbound>, dialect: Dialect, names_task: bool) -> Failure {
    let status = response.status();
    let mut by_status = Failure::of_status(status, response.headers());
    if let Some(failure) = by_status.take_if(|_| status != StatusCode::SERVICE_UNAVAILABLE) {
        return failure;
    }
    let body =
        tokio::time::timeout(ERROR_TIME, Limited::new(response.into_body(), ERROR_SIZE).collect()).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default().to_bytes();
    if let Some(busy) = by_status {
        return busy.unless_cut_at_proxy(&String::from_utf8_lossy(&body));
    }
    let mut frames = Frames::default();
    frames.push(&body);
    frames.end();
    let error = read(frames.next().as_ref().map_or(&body, |frame| &frame.data));
    // Only a call that names a task can have a 404 that is about a task.
    let telling = if status == StatusCode::NOT_FOUND && !names_task { StatusCode::OK } else { status };
    named(&error, dialect, telling).unwrap_or_else(|| Failure::Status { status, words: quote(&error) })
}

/// What an error means that came in place of a result.
pub(super) fn reported(document: &[u8], dialect: Dialect) -> Failure {
    let error = read(document);
    named(&error, dialect, StatusCode::OK).unwrap_or_else(|| refused(ErrorKind::Internal, &error))
}

fn named(error: &WireError, dialect: Dialect, status: StatusCode) -> Option<Failure> {
    if dialect.refuses_credentials(error) {
        return Some(AgentError::Credentials(quote(error).into()).into());
    }
    Some(refused(dialect.error_kind(error, status)?, error))
}

fn refused(kind: ErrorKind, error: &WireError) -> Failure {
    Error::new(kind, error.message.as_str().map_or_else(|| quote(error), str::to_owned)).into()
}

/// Reads `{"error": …}`, the error alone, or plain words. Only an error's own `message` is kept as a string
/// that [`Dialect::error_kind`] can take for A2A's; a framework's stock words go into `details`.
fn read(bytes: &[u8]) -> WireError {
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

/// The error's words on one short line. A web page has none worth quoting.
fn quote(error: &WireError) -> String {
    let words = if error.message.is_null() { &error.details } else { &error.message };
    let words = words.as_str().map_or_else(|| words.to_string(), str::to_owned);
    let words = if words.trim_start().starts_with('<') { "" } else { words.trim() };
    let words = match words.char_indices().nth(QUOTE_LENGTH) {
        // A credential that is cut in two could no longer be recognized and blanked out.
        Some((end, _)) => {
            words[..end].trim_end_matches(|letter: char| letter.is_ascii_graphic() && letter != '"')
        }
        None => words,
    };
    words.replace(char::is_control, " ")
}
