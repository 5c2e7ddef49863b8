//! The agent's requests and events in the JSON-RPC form of A2A 0.3. Only text parts are translated.

use a2a_pb::protojson::part::Content;
use a2a_pb::protojson::stream_response::Payload;
use a2a_pb::protojson::{self as v1, Role, TaskState};
use serde::{Deserialize, Serialize};

/// The parameters of `message/stream`.
#[derive(Deserialize)]
pub struct SendParams {
    message: Message,
    #[serde(default)]
    configuration: Configuration,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Configuration {
    history_length: Option<i32>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    Task {
        id: String,
        context_id: String,
        status: Status,
        artifacts: Vec<Artifact>,
        history: Vec<Message>,
    },
    StatusUpdate {
        task_id: String,
        context_id: String,
        status: Status,
        r#final: bool,
    },
    ArtifactUpdate {
        task_id: String,
        context_id: String,
        artifact: Artifact,
        append: bool,
        last_chunk: bool,
    },
    #[serde(untagged)]
    Message(Message),
}

#[derive(Serialize)]
pub struct Status {
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<serde_json::Value>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename = "message", rename_all = "camelCase")]
pub struct Message {
    message_id: String,
    #[serde(default)]
    task_id: String,
    #[serde(default)]
    context_id: String,
    role: String,
    parts: Vec<Part>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    artifact_id: String,
    parts: Vec<Part>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "kind", rename = "text")]
struct Part {
    text: String,
}

impl From<SendParams> for v1::SendMessageRequest {
    fn from(SendParams { message, configuration }: SendParams) -> Self {
        let part = |Part { text }| v1::Part { content: Some(Content::Text(text)), ..Default::default() };
        let message = v1::Message {
            message_id: message.message_id,
            task_id: message.task_id,
            context_id: message.context_id,
            role: Role::User.into(),
            parts: message.parts.into_iter().map(part).collect(),
            ..Default::default()
        };
        let configuration = v1::SendMessageConfiguration {
            history_length: configuration.history_length,
            ..Default::default()
        };
        Self { message: Some(message), configuration: Some(configuration), ..Default::default() }
    }
}

impl From<Payload> for Event {
    fn from(payload: Payload) -> Self {
        match payload {
            Payload::Task(task) => Self::Task {
                id: task.id,
                context_id: task.context_id,
                status: task.status.unwrap_or_default().into(),
                artifacts: task.artifacts.into_iter().map(Artifact::from).collect(),
                history: task.history.into_iter().map(Message::from).collect(),
            },
            Payload::Message(message) => Self::Message(message.into()),
            Payload::StatusUpdate(update) => {
                let status = update.status.unwrap_or_default();
                Self::StatusUpdate {
                    task_id: update.task_id,
                    context_id: update.context_id,
                    r#final: status.state() != TaskState::Working,
                    status: status.into(),
                }
            }
            Payload::ArtifactUpdate(update) => Self::ArtifactUpdate {
                task_id: update.task_id,
                context_id: update.context_id,
                artifact: update.artifact.unwrap_or_default().into(),
                append: update.append,
                last_chunk: update.last_chunk,
            },
        }
    }
}

impl From<v1::TaskStatus> for Status {
    fn from(status: v1::TaskStatus) -> Self {
        let state = match status.state() {
            TaskState::Working => "working",
            TaskState::InputRequired => "input-required",
            TaskState::Completed => "completed",
            _ => "unknown",
        };
        let timestamp = status.timestamp.and_then(|timestamp| serde_json::to_value(timestamp).ok());
        Self { state, message: status.message.map(Message::from), timestamp }
    }
}

impl From<v1::Message> for Message {
    fn from(message: v1::Message) -> Self {
        Self {
            role: if message.role() == Role::User { "user" } else { "agent" }.to_owned(),
            message_id: message.message_id,
            task_id: message.task_id,
            context_id: message.context_id,
            parts: text_parts(message.parts),
        }
    }
}

impl From<v1::Artifact> for Artifact {
    fn from(artifact: v1::Artifact) -> Self {
        Self { artifact_id: artifact.artifact_id, parts: text_parts(artifact.parts) }
    }
}

fn text_parts(parts: Vec<v1::Part>) -> Vec<Part> {
    let text = |part: v1::Part| match part.content {
        Some(Content::Text(text)) => Some(Part { text }),
        _ => None,
    };
    parts.into_iter().filter_map(text).collect()
}
