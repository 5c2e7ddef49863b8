//! The requests and responses about messages and tasks.

use super::send_message_response::Payload;
use super::*;
use crate::protocol as v1;

pub(super) fn task_name(id: &str) -> String {
    format!("tasks/{id}")
}

/// The id in a task's name. A bare id passes too.
pub(super) fn task_id(name: &str) -> String {
    name.strip_prefix("tasks/").unwrap_or(name).to_owned()
}

/// 0.3's protobuf cannot tell zero from unset, so zero means unset.
fn history_length(length: i32) -> Option<i32> {
    (length != 0).then_some(length)
}

impl From<v1::SendMessageRequest> for SendMessageRequest {
    fn from(request: v1::SendMessageRequest) -> Self {
        // Always sent, since servers differ on whether a send without it waits.
        let given = request.configuration.unwrap_or_default();
        let configuration = Some(SendMessageConfiguration {
            accepted_output_modes: given.accepted_output_modes,
            push_notification: optional(given.task_push_notification_config),
            history_length: given.history_length.unwrap_or_default(),
            blocking: !given.return_immediately,
        });
        Self { request: optional(request.message), configuration, metadata: request.metadata }
    }
}

impl From<SendMessageRequest> for v1::SendMessageRequest {
    fn from(SendMessageRequest { request, configuration, metadata }: SendMessageRequest) -> Self {
        let configuration = configuration.map(|given| v1::SendMessageConfiguration {
            accepted_output_modes: given.accepted_output_modes,
            task_push_notification_config: optional(given.push_notification),
            history_length: history_length(given.history_length),
            return_immediately: !given.blocking,
        });
        Self { tenant: String::new(), message: optional(request), configuration, metadata }
    }
}

impl From<v1::SendMessageResponse> for SendMessageResponse {
    fn from(response: v1::SendMessageResponse) -> Self {
        let payload = response.payload.map(|payload| match payload {
            v1::send_message_response::Payload::Task(task) => Payload::Task(task.into()),
            v1::send_message_response::Payload::Message(message) => Payload::Msg(message.into()),
        });
        Self { payload }
    }
}

impl From<SendMessageResponse> for v1::SendMessageResponse {
    fn from(response: SendMessageResponse) -> Self {
        let payload = response.payload.map(|payload| match payload {
            Payload::Task(task) => v1::send_message_response::Payload::Task(task.into()),
            Payload::Msg(message) => v1::send_message_response::Payload::Message(message.into()),
        });
        Self { payload }
    }
}

impl From<v1::GetTaskRequest> for GetTaskRequest {
    fn from(request: v1::GetTaskRequest) -> Self {
        Self { name: task_name(&request.id), history_length: request.history_length.unwrap_or_default() }
    }
}

impl From<GetTaskRequest> for v1::GetTaskRequest {
    fn from(request: GetTaskRequest) -> Self {
        let history_length = history_length(request.history_length);
        Self { id: task_id(&request.name), history_length, ..Self::default() }
    }
}

impl From<v1::CancelTaskRequest> for CancelTaskRequest {
    fn from(request: v1::CancelTaskRequest) -> Self {
        Self { name: task_name(&request.id) }
    }
}

impl From<CancelTaskRequest> for v1::CancelTaskRequest {
    fn from(request: CancelTaskRequest) -> Self {
        Self { id: task_id(&request.name), ..Self::default() }
    }
}

impl From<v1::SubscribeToTaskRequest> for TaskSubscriptionRequest {
    fn from(request: v1::SubscribeToTaskRequest) -> Self {
        Self { name: task_name(&request.id) }
    }
}

impl From<TaskSubscriptionRequest> for v1::SubscribeToTaskRequest {
    fn from(request: TaskSubscriptionRequest) -> Self {
        Self { id: task_id(&request.name), ..Self::default() }
    }
}
