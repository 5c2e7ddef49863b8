//! In 0.1 every answer is a task, under the id that the client gave it.

use crate::protocol::send_message_response::Payload;
use crate::protocol::*;

impl Task {
    /// The finished task whose result is a bare `reply`.
    pub(super) fn answered_by(reply: Message) -> Self {
        let Message { task_id, context_id, message_id, parts, metadata, extensions, .. } = reply;
        Self {
            id: if task_id.is_empty() { message_id } else { task_id },
            context_id,
            status: Some(TaskStatus::new(TaskState::Completed)),
            artifacts: vec![Artifact { metadata, extensions, ..Artifact::named("reply", parts) }],
            ..Self::default()
        }
    }
}

impl Response {
    /// Puts the id that a 0.1 client chose in place of the gateway's. Messages name no task in 0.1.
    pub(crate) fn put_alias(&mut self, alias: &str) {
        let id = match self {
            Self::Task(task) | Self::Sent(SendMessageResponse { payload: Some(Payload::Task(task)) }) => {
                &mut task.id
            }
            Self::Event(StreamResponse { payload: Some(update) }) => update.ids_mut().0,
            Self::PushConfig(config) => &mut config.task_id,
            _ => return,
        };
        alias.clone_into(id);
    }
}

impl Update {
    /// The task id and the context id.
    pub(crate) fn ids_mut(&mut self) -> (&mut String, &mut String) {
        match self {
            Self::Task(task) => (&mut task.id, &mut task.context_id),
            Self::Message(message) => (&mut message.task_id, &mut message.context_id),
            Self::StatusUpdate(update) => (&mut update.task_id, &mut update.context_id),
            Self::ArtifactUpdate(update) => (&mut update.task_id, &mut update.context_id),
        }
    }
}
