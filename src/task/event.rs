//! The entries of a task's log. Their serde names are the store's format: add to it, but never rename.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Millis, Position};
use crate::protocol::{Artifact, Content, Error, Message, Part, Struct, TaskStatus};

/// Something that happened to a task. Task and context ids are the gateway's everywhere but in [`Link`].
///
/// A client's message is `Received`, `Dispatched` (again after each `Undelivered`), and then settled by one
/// of `Accepted`, `Replied` and `Refused`, which name it by the position of its `Received`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Event {
    /// A client sent a message. Every log starts with this.
    Received(Arc<Turn>),
    /// The oldest unsettled message is about to leave, so from here on it may have arrived.
    Dispatched,
    /// It provably did not arrive.
    Undelivered,
    /// What the agent calls this task and its context.
    Linked(Link),
    /// The message is part of the task, with these extensions active.
    Accepted {
        turn: Position,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        extensions: Vec<String>,
    },
    /// The answer to the agent's question that was just accepted may not have arrived.
    #[serde(rename_all = "camelCase")]
    InDoubt {
        message_id: String,
    },
    /// The agent answered with a bare message.
    Replied {
        turn: Position,
        at: Millis,
        message: Box<Message>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        extensions: Vec<String>,
    },
    /// The message had no effect, so its retry is a fresh attempt.
    Refused {
        turn: Position,
        error: Box<Error>,
    },
    /// A message from the agent's own history.
    Noted(Box<Message>),
    /// The task's metadata was replaced.
    Metadata(Struct),
    Status(Box<StatusChange>),
    Artifact(Box<ArtifactChange>),
    /// A client wants the task stopped.
    CancelRequested {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        metadata: Option<Struct>,
    },
    /// The agent has answered that wish, one way or the other.
    CancelAnswered,
    /// The task still waits for authentication, but its agent is no longer watched.
    Parked,
}

/// A client's message, with all that is needed to deliver it later.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Turn {
    pub at: Millis,
    pub message: Message,
    /// The request's own metadata.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Struct>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_modes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// The client does not wait, so it holds the task's id whatever the agent does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub detached: bool,
    /// The client named no context, so the agent is sent none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opens_context: bool,
    /// It came with credentials for the agent, which are never stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_credentials: bool,
    /// It is an A2A 0.1 message, so its id is not the client's own and tells nothing about retries.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_id: bool,
}

/// The agent's ids, and the address at which they hold. Each is empty until it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Link {
    pub task_id: String,
    pub context_id: String,
    pub endpoint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StatusChange {
    /// Stamped by the gateway's clock, so that tasks of all agents sort alike.
    pub status: TaskStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Struct>,
    /// A digest of the agent's own status when it interrupts the task, to know it again in the next turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ArtifactChange {
    pub artifact: Artifact,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub append: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last_chunk: bool,
    /// It was found by reading the agent's task, not told by its stream.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_read: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Struct>,
}

/// Why something became a dead letter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FailureKind {
    /// The agent itself reported the failure.
    AgentFailed,
    /// The message may have arrived, and there is no task to ask about.
    InDoubt,
    /// The agent no longer knows its task, or cannot be asked about it.
    Forgotten,
    TimedOut,
    /// The agent's answer was not A2A, or was over a limit.
    InvalidResponse,
    /// The agent refused the gateway's credentials.
    Credentials,
    /// An artifact broke its schema.
    SchemaViolation,
    /// The agent or its address left the settings.
    AgentRemoved,
    /// A webhook's receiver never took a notification.
    WebhookUndeliverable,
}

impl Event {
    /// About how many bytes the event takes in memory. Bounds on tasks, buffers and stores count in this.
    pub(crate) fn weight(&self) -> usize {
        let content = match self {
            Self::Received(turn) => {
                message_weight(&turn.message)
                    + metadata_weight(&turn.metadata)
                    + text_weight(turn.output_modes.iter().chain(&turn.extensions))
            }
            Self::Accepted { extensions, .. } => text_weight(extensions),
            Self::InDoubt { message_id } => message_id.len(),
            Self::Refused { error, .. } => size_of::<Error>() + error.message.len(),
            Self::CancelRequested { metadata } => metadata_weight(metadata),
            Self::Replied { message, .. } | Self::Noted(message) => message_weight(message),
            Self::Metadata(metadata) => metadata.as_str().len(),
            Self::Status(change) => {
                change.status.message.as_ref().map_or(0, message_weight)
                    + metadata_weight(&change.metadata)
                    + size_of::<StatusChange>()
            }
            Self::Artifact(change) => {
                let Artifact { artifact_id, name, description, parts, metadata, extensions } =
                    &change.artifact;
                text_weight([artifact_id, name, description].into_iter().chain(extensions))
                    + parts_weight(parts)
                    + metadata_weight(metadata)
                    + metadata_weight(&change.metadata)
                    + size_of::<ArtifactChange>()
            }
            Self::Linked(link) => text_weight([&link.task_id, &link.context_id, &link.endpoint]),
            Self::Dispatched | Self::Undelivered | Self::CancelAnswered | Self::Parked => 0,
        };
        size_of::<Self>() + content
    }
}

fn message_weight(message: &Message) -> usize {
    let Message { message_id, context_id, task_id, extensions, reference_task_ids, .. } = message;
    text_weight([message_id, context_id, task_id].into_iter().chain(extensions).chain(reference_task_ids))
        + parts_weight(&message.parts)
        + metadata_weight(&message.metadata)
        + size_of::<Message>()
}

fn parts_weight(parts: &[Part]) -> usize {
    let weight = |part: &Part| {
        let content = match &part.content {
            Some(Content::Text(text) | Content::Url(text)) => text.len(),
            Some(Content::Raw(bytes)) => bytes.len(),
            Some(Content::Data(data)) => data.as_str().len(),
            None => 0,
        };
        content + text_weight([&part.filename, &part.media_type]) + metadata_weight(&part.metadata)
    };
    parts.iter().map(weight).sum::<usize>() + size_of_val(parts)
}

fn metadata_weight(metadata: &Option<Struct>) -> usize {
    metadata.as_ref().map_or(0, |metadata| metadata.as_str().len())
}

fn text_weight<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(String::len).sum()
}
