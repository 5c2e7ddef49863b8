//! The fields of a JSON reply that the driver checks, in a form that fits every dialect.

use std::borrow::Cow;

use anyhow::{Context, Result};
use serde::Deserialize;

pub const NOT_ECHOED: &str = "the artifact differs from what was sent";
pub const COMPLETED: &str = "TASK_STATE_COMPLETED";
pub const WORKING: &str = "TASK_STATE_WORKING";

/// A JSON-RPC success.
#[derive(Deserialize)]
pub struct Rpc<T> {
    pub result: T,
}

/// The answer to a send, from 0.3 HTTP+JSON on.
#[derive(Deserialize)]
pub struct Sent<'a> {
    #[serde(borrow)]
    pub task: Task<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task<'a> {
    pub id: &'a str,
    #[serde(default)]
    pub context_id: &'a str,
    pub status: Status<'a>,
    #[serde(default)]
    pub artifacts: Vec<Parts<'a>>,
}

#[derive(Deserialize)]
pub struct Status<'a> {
    pub state: &'a str,
    pub message: Option<Parts<'a>>,
}

/// An artifact, a status's message, or an answer in the plain dialect.
#[derive(Deserialize)]
pub struct Parts<'a> {
    #[serde(borrow)]
    pub parts: Vec<Part<'a>>,
}

#[derive(Deserialize)]
pub struct Part<'a> {
    #[serde(borrow, default)]
    pub text: Cow<'a, str>,
    #[serde(borrow, default)]
    pub raw: Cow<'a, str>,
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).with_context(|| format!("unexpected reply: {}", excerpt(json)))
}

/// The start of a body, short enough for an error message.
pub fn excerpt(body: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&body[..body.len().min(600)])
}
