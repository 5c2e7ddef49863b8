//! Reads the results and errors in an HTTP body. One reply and a stream of them are read alike.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::Response;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::failure::Failure;
use super::frames::{Frame, Frames, Name};
use super::route::{Results, Target};
use crate::agents::AgentError;
use crate::protocol::limits::MESSAGE_SIZE;
use crate::protocol::{self, Binding, Dialect, Error, ErrorKind, Operation, Update, WireError, json};

/// The bounds on reading the body of an error status, which only explains it.
const ERROR_SIZE: usize = 256 << 10;
const ERROR_TIME: Duration = Duration::from_secs(5);

/// How much of an error that is not A2A is quoted.
const QUOTE_LENGTH: usize = 300;

pub(super) struct Replies {
    body: Incoming,
    frames: Frames,
    /// Bytes since the last result. It bounds an endless event, and endless noise too.
    pending: usize,
    has_result: bool,
    has_noise: bool,
    binding: Binding,
    dialect: Dialect,
    operation: Operation,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Value>,
}

impl Replies {
    pub(super) fn new(body: Incoming, target: &Target, operation: Operation) -> Self {
        let (frames, binding, dialect) = (Frames::default(), target.binding, target.dialect);
        Self { body, frames, pending: 0, has_result: false, has_noise: false, binding, dialect, operation }
    }

    pub(super) fn into_stream(self) -> Results {
        let next = async |mut replies: Self| Ok(replies.next().await?.map(|update| (update, replies)));
        stream::try_unfold(self, next).boxed()
    }

    async fn next(&mut self) -> Result<Option<Update>, Failure> {
        loop {
            while let Some(frame) = self.frames.next() {
                if let Some(update) = self.read(&frame)? {
                    (self.pending, self.has_result) = (self.frames.buffered(), true);
                    return Ok(Some(update));
                }
                self.has_noise = true;
            }
            if self.frames.is_ended() {
                let is_garbage = !self.has_result && (self.has_noise || self.frames.has_stray_lines);
                return if is_garbage { Err(invalid("it holds no task and no message")) } else { Ok(None) };
            }
            if self.pending > MESSAGE_SIZE {
                return Err(over_the_limit());
            }
            match self.body.frame().await.transpose().map_err(|error| Failure::cut(&error))? {
                Some(frame) => {
                    let chunk = frame.data_ref().map_or(&[][..], |chunk| chunk);
                    self.pending += chunk.len();
                    self.frames.push(chunk);
                }
                None => self.frames.end(),
            }
        }
    }

    /// `None` for what is neither a result nor an error, such as a heartbeat.
    fn read(&self, frame: &Frame) -> Result<Option<Update>, Failure> {
        if frame.data.len() > MESSAGE_SIZE {
            return Err(over_the_limit());
        }
        if frame.name == Name::Error {
            return Err(refused(&error_object(&frame.data)).into());
        }
        match json::text(&frame.data).and_then(|text| self.read_document(text)) {
            Ok(document) => document.map_err(Failure::from),
            // Other protocols' end marks and named heartbeats need not be JSON.
            Err(_) if frame.name == Name::Other || frame.data.trim_ascii() == b"[DONE]" => Ok(None),
            Err(error) if frame.is_cut && error.kind == ErrorKind::Parse && frame.data.starts_with(b"{") => {
                Err(AgentError::Broken("the answer ended in the middle of an event".into()).into())
            }
            Err(error) => Err(invalid(error)),
        }
    }

    /// The outer error is ours: the text cannot be read. The inner one is the agent's.
    fn read_document(&self, text: &str) -> protocol::Result<protocol::Result<Option<Update>>> {
        // On HTTP+JSON only an error has an envelope.
        if self.binding == Binding::Rest
            && let Ok(Some(update)) = self.read_result(text)
        {
            return Ok(Ok(Some(update)));
        }
        match json::read(text)? {
            Envelope { result: Some(result), .. } => self.read_result(result.get()).map(Ok),
            Envelope { error: Some(error), .. } => Ok(Err(refused(&wire_error(error)))),
            Envelope { .. } => self.read_result(text).map(Ok),
        }
    }

    fn read_result(&self, result: &str) -> protocol::Result<Option<Update>> {
        if !matches!(self.operation, Operation::GetTask | Operation::CancelTask) {
            return self.dialect.read_update(result);
        }
        let task = self.dialect.read_task(result)?;
        Ok(task.status.is_some().then_some(Update::Task(task)))
    }
}

/// What a response with an error status means.
pub(super) async fn refusal(response: Response<Incoming>) -> Failure {
    let status = response.status();
    if let Some(failure) = Failure::of_status(status, response.headers()) {
        return failure;
    }
    let body =
        tokio::time::timeout(ERROR_TIME, Limited::new(response.into_body(), ERROR_SIZE).collect()).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default().to_bytes();
    let mut frames = Frames::default();
    frames.push(&body);
    frames.end();
    let error = error_object(frames.next().as_ref().map_or(&body, |frame| &frame.data));
    match error.kind() {
        Some(_) => refused(&error).into(),
        None => Failure::Status { status, words: quote(&error) },
    }
}

/// Reads `{"error": …}`, the error alone, or plain words.
fn error_object(bytes: &[u8]) -> WireError {
    let mut json =
        serde_json::from_slice(bytes).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(bytes)));
    let member = json.get_mut("error").filter(|error| error.is_object()).map(Value::take);
    wire_error(member.unwrap_or(json))
}

fn wire_error(json: Value) -> WireError {
    let mut error = WireError::deserialize(&json).unwrap_or_default();
    if error.message.is_null() {
        error.message = json.get("detail").or(json.get("error")).cloned().unwrap_or(json);
    }
    error
}

fn refused(error: &WireError) -> Error {
    let message = error.message.as_str().map_or_else(|| quote(error), str::to_owned);
    Error::new(error.kind().unwrap_or(ErrorKind::Internal), message)
}

/// The error's words on one short line. A web page has none worth quoting.
fn quote(error: &WireError) -> String {
    let words = error.message.as_str().map_or_else(|| error.message.to_string(), str::to_owned);
    let words = if words.trim_start().starts_with('<') { "" } else { words.trim() };
    words.chars().take(QUOTE_LENGTH).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

fn invalid(why: impl std::fmt::Display) -> Failure {
    AgentError::Invalid(format!("the answer is not A2A: {why}")).into()
}

pub(super) fn over_the_limit() -> Failure {
    AgentError::Invalid(format!("a reply or event is over the limit of {} MiB", MESSAGE_SIZE >> 20)).into()
}
