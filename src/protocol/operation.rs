//! The eleven operations: one table of their names, and their requests and responses as values.

use http::Method;
use serde::Serialize;

use super::*;

macro_rules! operations {
    ($(
        $name:ident($request:ty) = $method:ident $route:literal { $($placeholder:literal: $field:ident),* },
            $v03:expr, $v01:expr, $v03_method:ident $v03_route:literal;
    )*) => {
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

            /// The JSON-RPC method, if `dialect` has one.
            pub(crate) fn method_in(self, dialect: Dialect) -> Option<&'static str> {
                match (self, dialect) {
                    (_, Dialect::V1) => Some(self.name()),
                    (_, Dialect::V03Proto) => None,
                    $((Self::$name, Dialect::V03 | Dialect::Plain) => $v03,)*
                    $((Self::$name, Dialect::V01) => $v01,)*
                }
            }

            /// Like [`Self::route`], with the same placeholders. Every dialect but 1.0 has 0.3's routes.
            pub(crate) fn route_in(self, dialect: Dialect) -> (Method, &'static str) {
                match (self, dialect) {
                    (_, Dialect::V1) => self.route(),
                    $((Self::$name, _) => (Method::$v03_method, $v03_route),)*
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

            /// The field that a route's `{placeholder}` stands for, given without its braces.
            pub(crate) fn path_field(&self, placeholder: &str) -> Option<&str> {
                match (self, placeholder) {
                    $($((Self::$name(request), $placeholder) => Some(&request.$field),)*)*
                    _ => None,
                }
            }

            pub(crate) fn path_field_mut(&mut self, placeholder: &str) -> Option<&mut String> {
                match (self, placeholder) {
                    $($((Self::$name(request), $placeholder) => Some(&mut request.$field),)*)*
                    _ => None,
                }
            }
        }
    };
}

// The first line is 1.0: the request, the route and its fields. The second has the JSON-RPC methods of 0.3 and
// 0.1, and the route of 0.3.
operations! {
    SendMessage(SendMessageRequest) = POST "/message:send" {},
        Some("message/send"), Some("tasks/send"), POST "/v1/message:send";
    SendStreamingMessage(SendMessageRequest) = POST "/message:stream" {},
        Some("message/stream"), Some("tasks/sendSubscribe"), POST "/v1/message:stream";
    GetTask(GetTaskRequest) = GET "/tasks/{id}" { "id": id },
        Some("tasks/get"), Some("tasks/get"), GET "/v1/tasks/{id}";
    ListTasks(ListTasksRequest) = GET "/tasks" {},
        None, None, GET "/v1/tasks";
    CancelTask(CancelTaskRequest) = POST "/tasks/{id}:cancel" { "id": id },
        Some("tasks/cancel"), Some("tasks/cancel"), POST "/v1/tasks/{id}:cancel";
    SubscribeToTask(SubscribeToTaskRequest) = POST "/tasks/{id}:subscribe" { "id": id },
        Some("tasks/resubscribe"), Some("tasks/resubscribe"), GET "/v1/tasks/{id}:subscribe";
    CreateTaskPushNotificationConfig(TaskPushNotificationConfig)
        = POST "/tasks/{taskId}/pushNotificationConfigs" { "taskId": task_id },
        Some("tasks/pushNotificationConfig/set"), Some("tasks/pushNotification/set"),
        POST "/v1/tasks/{taskId}/pushNotificationConfigs";
    GetTaskPushNotificationConfig(GetTaskPushNotificationConfigRequest)
        = GET "/tasks/{taskId}/pushNotificationConfigs/{id}" { "taskId": task_id, "id": id },
        Some("tasks/pushNotificationConfig/get"), Some("tasks/pushNotification/get"),
        GET "/v1/tasks/{taskId}/pushNotificationConfigs/{id}";
    ListTaskPushNotificationConfigs(ListTaskPushNotificationConfigsRequest)
        = GET "/tasks/{taskId}/pushNotificationConfigs" { "taskId": task_id },
        Some("tasks/pushNotificationConfig/list"), None, GET "/v1/tasks/{taskId}/pushNotificationConfigs";
    DeleteTaskPushNotificationConfig(DeleteTaskPushNotificationConfigRequest)
        = DELETE "/tasks/{taskId}/pushNotificationConfigs/{id}" { "taskId": task_id, "id": id },
        Some("tasks/pushNotificationConfig/delete"), None,
        DELETE "/v1/tasks/{taskId}/pushNotificationConfigs/{id}";
    GetExtendedAgentCard(GetExtendedAgentCardRequest) = GET "/extendedAgentCard" {},
        Some("agent/getAuthenticatedExtendedCard"), None, GET "/v1/card";
}

impl Request {
    /// The task that the request is about. Empty if it names none.
    pub(crate) fn task_id(&self) -> &str {
        match self {
            Self::SendMessage(send) | Self::SendStreamingMessage(send) => {
                send.message.as_ref().map_or("", |message| &message.task_id)
            }
            _ => self.path_field("taskId").or_else(|| self.path_field("id")).unwrap_or_default(),
        }
    }

    /// Changes the task that a request other than a send is about.
    pub(crate) fn set_task_id(&mut self, id: String) {
        let placeholder = if self.path_field("taskId").is_some() { "taskId" } else { "id" };
        if let Some(field) = self.path_field_mut(placeholder) {
            *field = id;
        }
    }
}

impl Operation {
    pub(crate) fn has_message(self) -> bool {
        matches!(self, Self::SendMessage | Self::SendStreamingMessage)
    }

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
