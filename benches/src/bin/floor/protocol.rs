//! The few fields of A2A 1.0 that the floor reads and writes.
//!
//! Every type borrows from the JSON that it was parsed from. A part's content is checked to be valid JSON, but is
//! never unescaped or decoded.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Deserialize, Serialize)]
pub struct RpcRequest<'a> {
    jsonrpc: &'a str,
    pub id: u64,
    pub method: &'a str,
    pub params: SendParams<'a>,
}

#[derive(Deserialize, Serialize)]
pub struct SendParams<'a> {
    #[serde(borrow)]
    pub message: Message<'a>,
}

#[derive(Deserialize, Serialize)]
pub struct RpcResponse<'a> {
    jsonrpc: &'a str,
    id: u64,
    pub result: Event<'a>,
}

impl<'a> RpcResponse<'a> {
    pub fn new(id: u64, result: Event<'a>) -> Self {
        Self { jsonrpc: "2.0", id, result }
    }
}

/// An event of a stream. The answer to a blocking send has the same form as the `Task` event.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event<'a> {
    Task {
        id: &'a str,
        context_id: &'a str,
        status: Status<'a>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        artifacts: Vec<Artifact<'a>>,
        /// The agent's history only repeats the client's message, so it is not read.
        #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
        history: Vec<Message<'a>>,
    },
    StatusUpdate {
        task_id: &'a str,
        context_id: &'a str,
        status: Status<'a>,
    },
    ArtifactUpdate {
        task_id: &'a str,
        context_id: &'a str,
        artifact: Artifact<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        append: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        last_chunk: Option<bool>,
    },
}

impl<'a> Event<'a> {
    /// Replaces the agent's ids. The floor uses one id for both a task and its context.
    pub fn set_ids(&mut self, own_id: &'a str) {
        let (Self::Task { id: task_id, context_id, .. }
        | Self::StatusUpdate { task_id, context_id, .. }
        | Self::ArtifactUpdate { task_id, context_id, .. }) = self;
        (*task_id, *context_id) = (own_id, own_id);
    }
}

#[derive(Deserialize, Serialize)]
pub struct Status<'a> {
    pub state: &'a str,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Message<'a> {
    message_id: &'a str,
    role: &'a str,
    parts: Vec<Part<'a>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact<'a> {
    artifact_id: &'a str,
    pub parts: Vec<Part<'a>>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Part<'a> {
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    raw: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<&'a str>,
}
