//! The forms in which A2A is written as JSON. Each is a set of pure conversions to and from the 1.0 model.
//!
//! # Serving a client
//!
//! 1. Find the operation and the dialect. On JSON-RPC, [`Dialect::of_method`] gives both. On HTTP+JSON, match
//!    [`Operation::route_in`](super::Operation::route_in) for `V1` and for `V03Proto`; subscribe comes as GET and as POST in both.
//! 2. [`ClientCall::read`] reads the params, or the body or query. Path fields go in afterwards, through
//!    [`Request::path_field_mut`]. The call's `dialect` and `alias` are what the engine needs to know.
//! 3. `tasks/get` and its like look the same in 0.1 and 0.3. If the engine does not find the task and
//!    [`ClientCall::assume_alias`] is true, ask once more, with the alias.
//! 4. Pass a stream through [`Dialect::restream`]. Write the result with [`ClientCall::write`], or each event with
//!    [`ClientCall::write_event`].
//! 5. Write errors with [`Dialect::json_rpc_error`] or [`Dialect::rest_error`]. Legacy JSON-RPC clients lose the
//!    code of an error that comes in place of a stream, so give them one SSE event that holds it.
//!
//! # Calling an agent
//!
//! 1. [`Dialect::candidates`] lists what an interface may speak. On "method not found", try the next.
//! 2. [`AgentCall::new`] completes the request, [`Dialect::write_request`] writes it, and it goes to
//!    [`Operation::method_in`](super::Operation::method_in) or [`Operation::route_in`](super::Operation::route_in). Its headers are in [`super::headers`], with
//!    the value of [`Dialect::version`]. Legacy agents need `application/json`.
//! 3. [`AgentCall::read_update`] reads a send's result or an event, and [`Dialect::read_task`] a task. Both go by
//!    shape, so they understand an agent that answers in another dialect than it was asked in.
//! 4. [`Dialect::error_kind`] reads its errors.
//!
//! 0.3 over gRPC is in [`super::v03`], and cards are in [`super::card`].

mod agent_call;
mod client_call;
mod errors;
mod read;
mod restream;
mod surrogates;
mod tasks_only;
#[cfg(test)]
mod tests;
mod versions;
pub(super) mod wrapping;
mod write;

use serde::{Deserialize, Serialize};

use super::{CardForm, Error, ErrorKind, Request, Response, Result, Task, Update, json};

pub(crate) use agent_call::AgentCall;
pub(crate) use client_call::ClientCall;
pub(crate) use restream::StreamItem;
pub(crate) use surrogates::Surrogates;
pub(crate) use versions::Dialect;

/// How a webhook is notified: in the dialect that registered it. The serde names are stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NotificationFormat {
    pub dialect: Dialect,
    /// The id that an A2A 0.1 client chose for the task.
    pub task_alias: Option<String>,
}

impl NotificationFormat {
    /// Whether a notification holds the whole task, rather than the event that changed it.
    pub(crate) fn has_whole_task(&self) -> bool {
        self.dialect != Dialect::V1
    }

    /// Appends a notification's body.
    pub(crate) fn write(&self, out: &mut Vec<u8>, mut body: Response) {
        if let Some(alias) = &self.task_alias {
            body.put_alias(alias);
        }
        // 0.3 has one form of notification, whichever binding the webhook was set over.
        let dialect = if self.dialect == Dialect::V03Proto { Dialect::V03 } else { self.dialect };
        dialect.write_response(out, &body);
    }
}

/// The id of a webhook that a legacy client gave none. Setting it again replaces it, as in the old SDKs.
pub(super) const DEFAULT_WEBHOOK: &str = "default";

impl Dialect {
    /// Appends the params or body for an agent.
    pub(crate) fn write_request(self, out: &mut Vec<u8>, request: &Request) {
        match self {
            Self::V1 => json::write(out, request),
            Self::V03Proto => write::proto_request(out, request),
            Self::V03 | Self::V01 | Self::Plain => json::write(out, &write::view(self, request)),
        }
    }

    /// Appends a result or a stream event unchanged. [`ClientCall::write`] first adapts it to the client.
    pub(crate) fn write_response(self, out: &mut Vec<u8>, response: &Response) {
        match self {
            Self::V1 if let Response::Card(card) = response => json::write(out, &card.to_json(CardForm::V1)),
            Self::V1 => json::write(out, response),
            Self::V03Proto => write::proto_response(out, response.clone()),
            Self::V03 | Self::V01 | Self::Plain => json::write(out, &write::view(self, response)),
        }
    }

    /// Reads an agent's answer to a send, or one event of its stream. `None` if it is none of the four kinds.
    pub(crate) fn read_update(self, result: &str) -> Result<Option<Update>> {
        read::update(self, result, &mut read::ArtifactIds::joining_late())
    }

    /// Reads an agent's answer to a get or a cancel.
    pub(crate) fn read_task(self, result: &str) -> Result<Task> {
        match self.read_update(result)? {
            Some(Update::Task(task)) => Ok(task),
            Some(Update::StatusUpdate(update)) => Ok(Task {
                id: update.task_id,
                context_id: update.context_id,
                status: update.status,
                metadata: update.metadata,
                ..Task::default()
            }),
            _ => Err(Error::new(ErrorKind::InvalidAgentResponse, "the answer is not a task")),
        }
    }
}
