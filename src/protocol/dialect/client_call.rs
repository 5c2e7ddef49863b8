//! What one client's call must remember between its request and its answer.

use indexmap::IndexSet;
use uuid::Uuid;

use super::{read, write};
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;

/// One call from a client.
#[derive(Debug)]
pub(crate) struct ClientCall {
    /// The client's dialect, as its params have shown it.
    pub dialect: Dialect,
    /// The task's id, if a 0.1 client chose it. Answers carry it in place of the gateway's.
    pub alias: Option<String>,
    /// Whether the client reads an agent's messages only as separate events, and not inside statuses, as Agno's
    /// does.
    pub takes_messages: bool,
    operation: Operation,
    /// A task id that may turn out to be an alias.
    possible_alias: Option<String>,
    /// The artifact ids of a 0.1 stream so far. An id's position is that artifact's `index`.
    artifacts: IndexSet<String>,
}

impl ClientCall {
    /// Reads the params of `operation`. Dispatch on the request, whose operation may be another: a legacy get
    /// that names no webhook becomes a list, and [`Self::write`] answers with its first entry.
    pub(crate) fn read(dialect: Dialect, operation: Operation, params: &str) -> Result<(Self, Box<Request>)> {
        lists::check_json(params)?;
        let (request, dialect) = read::request(dialect, operation, params)?;
        let named = || Some(request.task_id()).filter(|id| !id.is_empty()).map(str::to_owned);
        let (alias, possible_alias) = match (dialect, operation) {
            (Dialect::V01, Operation::SendMessage | Operation::SendStreamingMessage) => {
                validate::id("id", request.task_id())?;
                // The client will treat the id in the answer as one that it chose, so a generated id must be an
                // alias too.
                (Some(named().unwrap_or_else(|| Uuid::new_v4().to_string())), None)
            }
            (Dialect::V01, _)
            | (Dialect::V03, Operation::GetTask | Operation::CancelTask | Operation::SubscribeToTask) => {
                (None, named())
            }
            _ => (None, None),
        };
        Ok((
            Self {
                dialect,
                alias,
                takes_messages: false,
                operation,
                possible_alias,
                artifacts: IndexSet::new(),
            },
            Box::new(request),
        ))
    }

    /// The id in the request, if it could be one that a 0.1 client chose.
    pub(crate) fn possible_alias(&self) -> Option<&str> {
        self.possible_alias.as_deref()
    }

    /// Treats the [possible alias](Self::possible_alias) as an alias, and the client as 0.1. Returns false if there
    /// is none.
    pub(crate) fn assume_alias(&mut self) -> bool {
        let Some(alias) = self.possible_alias.take() else { return false };
        (self.dialect, self.alias) = (Dialect::V01, Some(alias));
        true
    }

    /// Appends the result. Fails, having written nothing, where the dialect answers with an error instead.
    pub(crate) fn write(&self, out: &mut Vec<u8>, response: Response) -> Result<()> {
        let mut response = self.fit(response)?;
        if let Some(alias) = &self.alias {
            response.put_alias(alias);
        }
        match self.dialect {
            Dialect::V03Proto => write::proto_response(out, response),
            dialect => dialect.write_response(out, &response),
        }
        Ok(())
    }

    /// Appends the next event of a stream.
    pub(crate) fn write_event(&mut self, out: &mut Vec<u8>, mut item: StreamItem) {
        if let Some(alias) = &self.alias {
            item.update.ids_mut().0.clone_from(alias);
        }
        match (self.dialect, &item.update) {
            (Dialect::V1, _) => json::write(out, &StreamResponse::from(item.update)),
            (Dialect::V03Proto, _) => json::write(out, &v03::StreamResponse::from(item)),
            (Dialect::V01, Update::ArtifactUpdate(event)) => {
                let id = event.artifact.as_ref().map(|artifact| artifact.artifact_id.clone());
                let (index, _) = self.artifacts.insert_full(id.unwrap_or_default());
                json::write(out, &write::view(Dialect::V01, event).at(index));
            }
            (dialect, Update::StatusUpdate(event))
                if self.takes_messages
                    && item.is_message
                    && let Some(TaskStatus { message: Some(message), .. }) = &event.status =>
            {
                json::write(out, &write::view(dialect, message));
            }
            (dialect, update) => {
                json::write(out, &write::view(dialect, update).staying_open(item.stays_open));
            }
        }
    }

    fn fit(&self, response: Response) -> Result<Response> {
        match (self.dialect, response) {
            (
                Dialect::V01,
                Response::Sent(SendMessageResponse { payload: Some(Payload::Message(reply)) }),
            ) => Ok(Response::Task(Task::answered_by(reply))),
            (Dialect::Plain, Response::Sent(SendMessageResponse { payload: Some(Payload::Task(task)) }))
                if task.state().is_terminal() && task.state() != TaskState::Completed =>
            {
                Err(failure(&task))
            }
            (_, Response::PushConfigs(list))
                if self.operation == Operation::GetTaskPushNotificationConfig =>
            {
                let none = || Error::new(ErrorKind::TaskNotFound, "the task has no push notification config");
                list.configs.into_iter().next().map(Response::PushConfig).ok_or_else(none)
            }
            (_, response) => Ok(response),
        }
    }
}

/// Turns a failed task into an error. A plain client never reads the state, and would take the reason for the
/// answer.
fn failure(task: &Task) -> Error {
    let outcome = match task.state() {
        TaskState::Canceled => "was canceled",
        TaskState::Rejected => "was rejected",
        _ => "failed",
    };
    let parts = task.status.iter().flat_map(|status| &status.message).flat_map(|message| &message.parts);
    let words = parts.filter_map(|part| match &part.content {
        Some(Content::Data(data)) => Some(data.as_str()),
        _ => part.as_text(),
    });
    let reason = words.collect::<Vec<_>>().join(" ");
    let colon = if reason.is_empty() { "" } else { ": " };
    Error::new(ErrorKind::Internal, format!("task {} {outcome}{colon}{reason}", task.id))
}
