//! The eleven operations: one table of their names, and their requests and responses as values.

use http::Method;
use serde::Serialize;

use super::*;

macro_rules! operations {
    ($($name:ident($request:ty) = $method:ident $route:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Operation {
            $($name,)*
        }

        /// A call in the 1.0 model. It serializes as its 1.0 params.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub(crate) enum Request {
            $($name($request),)*
        }

        impl Operation {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            /// The name of the 1.0 RPC, which is also the JSON-RPC method.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// The HTTP+JSON method and path. A `{placeholder}` is a field of the request.
            pub(crate) fn route(self) -> (Method, &'static str) {
                match self {
                    $(Self::$name => (Method::$method, $route),)*
                }
            }
        }

        impl Request {
            /// Reads the 1.0 params of `operation`.
            pub(super) fn read(operation: Operation, params: &str) -> Result<Self> {
                match operation {
                    $(Operation::$name => json::read(params).map(Self::$name),)*
                }
            }

            pub(crate) fn operation(&self) -> Operation {
                match self {
                    $(Self::$name(_) => Operation::$name,)*
                }
            }

            pub(crate) fn tenant_mut(&mut self) -> &mut String {
                match self {
                    $(Self::$name(request) => &mut request.tenant,)*
                }
            }
        }
    };
}

operations! {
    SendMessage(SendMessageRequest) = POST "/message:send";
    SendStreamingMessage(SendMessageRequest) = POST "/message:stream";
    GetTask(GetTaskRequest) = GET "/tasks/{id}";
    ListTasks(ListTasksRequest) = GET "/tasks";
    CancelTask(CancelTaskRequest) = POST "/tasks/{id}:cancel";
    SubscribeToTask(SubscribeToTaskRequest) = POST "/tasks/{id}:subscribe";
    CreateTaskPushNotificationConfig(TaskPushNotificationConfig) = POST "/tasks/{taskId}/pushNotificationConfigs";
    GetTaskPushNotificationConfig(GetTaskPushNotificationConfigRequest) = GET "/tasks/{taskId}/pushNotificationConfigs/{id}";
    ListTaskPushNotificationConfigs(ListTaskPushNotificationConfigsRequest) = GET "/tasks/{taskId}/pushNotificationConfigs";
    DeleteTaskPushNotificationConfig(DeleteTaskPushNotificationConfigRequest) = DELETE "/tasks/{taskId}/pushNotificationConfigs/{id}";
    GetExtendedAgentCard(GetExtendedAgentCardRequest) = GET "/extendedAgentCard";
}

impl Operation {
    pub(crate) fn is_streaming(self) -> bool {
        matches!(self, Self::SendStreamingMessage | Self::SubscribeToTask)
    }
}

/// A result in the 1.0 model, or one event of a stream. It serializes as its 1.0 JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Response {
    Sent(SendMessageResponse),
    Event(StreamResponse),
    Task(Task),
    Tasks(ListTasksResponse),
    PushConfig(TaskPushNotificationConfig),
    PushConfigs(ListTaskPushNotificationConfigsResponse),
    Card(Box<AgentCard>),
    Empty {},
}
