//! Tasks and their events.

use super::stream_response::Payload;
use super::*;
use crate::protocol::{self as v1, Update};

both_ways!(Task { id, context_id, metadata; status: optional, artifacts: converted, history: converted });
both_ways!(TaskArtifactUpdateEvent { task_id, context_id, append, last_chunk, metadata; artifact: optional });

impl From<v1::TaskStatus> for TaskStatus {
    fn from(v1::TaskStatus { state, message, timestamp }: v1::TaskStatus) -> Self {
        Self { state, update: optional(message), timestamp }
    }
}

impl From<TaskStatus> for v1::TaskStatus {
    fn from(TaskStatus { state, update, timestamp }: TaskStatus) -> Self {
        Self { state, message: optional(update), timestamp }
    }
}

impl From<Update> for StreamResponse {
    fn from(update: Update) -> Self {
        let payload = match update {
            Update::Task(task) => Payload::Task(task.into()),
            Update::Message(message) => Payload::Msg(message.into()),
            Update::ArtifactUpdate(event) => Payload::ArtifactUpdate(event.into()),
            Update::StatusUpdate(event) => {
                let r#final = event.is_final();
                let v1::TaskStatusUpdateEvent { task_id, context_id, status, metadata } = event;
                let status = optional(status);
                Payload::StatusUpdate(TaskStatusUpdateEvent {
                    task_id,
                    context_id,
                    status,
                    r#final,
                    metadata,
                })
            }
        };
        Self { payload: Some(payload) }
    }
}

impl From<v1::StreamItem> for StreamResponse {
    fn from(item: v1::StreamItem) -> Self {
        let mut response = Self::from(item.update);
        if let Some(Payload::StatusUpdate(event)) = &mut response.payload {
            event.r#final &= !item.stays_open;
        }
        response
    }
}

impl StreamResponse {
    /// `None` if it is none of the four kinds.
    pub(crate) fn into_update(self) -> Option<Update> {
        Some(match self.payload? {
            Payload::Task(task) => Update::Task(task.into()),
            Payload::Msg(message) => Update::Message(message.into()),
            Payload::ArtifactUpdate(event) => Update::ArtifactUpdate(event.into()),
            Payload::StatusUpdate(TaskStatusUpdateEvent {
                task_id, context_id, status, metadata, ..
            }) => {
                let status = optional(status);
                Update::StatusUpdate(v1::TaskStatusUpdateEvent { task_id, context_id, status, metadata })
            }
        })
    }
}
