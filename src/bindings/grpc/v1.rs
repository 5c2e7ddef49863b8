//! `lf.a2a.v1.A2AService`, whose messages are the gateway's own model.

use async_trait::async_trait;

use super::{Call, Events, Reply, Service, call, events};
use crate::protocol::a2a_service_server::A2aService;
use crate::protocol::*;

pub(super) use crate::protocol::a2a_service_server::{A2aServiceServer, SERVICE_NAME};

#[async_trait]
impl A2aService for Service {
    type SendStreamingMessageStream = Events<StreamResponse>;
    type SubscribeToTaskStream = Events<StreamResponse>;

    async fn send_message(&self, request: Call<SendMessageRequest>) -> Reply<SendMessageResponse> {
        call(self, request, Request::SendMessage, the!(Sent)).await
    }

    async fn send_streaming_message(
        &self,
        request: Call<SendMessageRequest>,
    ) -> Reply<Events<StreamResponse>> {
        call(self, request, Request::SendStreamingMessage, |outcome| events(Dialect::V1, outcome)).await
    }

    async fn get_task(&self, request: Call<GetTaskRequest>) -> Reply<Task> {
        call(self, request, Request::GetTask, the!(Task)).await
    }

    async fn list_tasks(&self, request: Call<ListTasksRequest>) -> Reply<ListTasksResponse> {
        call(self, request, Request::ListTasks, the!(Tasks)).await
    }

    async fn cancel_task(&self, request: Call<CancelTaskRequest>) -> Reply<Task> {
        call(self, request, Request::CancelTask, the!(Task)).await
    }

    async fn subscribe_to_task(
        &self,
        request: Call<SubscribeToTaskRequest>,
    ) -> Reply<Events<StreamResponse>> {
        call(self, request, Request::SubscribeToTask, |outcome| events(Dialect::V1, outcome)).await
    }

    async fn create_task_push_notification_config(
        &self,
        request: Call<TaskPushNotificationConfig>,
    ) -> Reply<TaskPushNotificationConfig> {
        call(self, request, Request::CreateTaskPushNotificationConfig, the!(PushConfig)).await
    }

    async fn get_task_push_notification_config(
        &self,
        request: Call<GetTaskPushNotificationConfigRequest>,
    ) -> Reply<TaskPushNotificationConfig> {
        call(self, request, Request::GetTaskPushNotificationConfig, the!(PushConfig)).await
    }

    async fn list_task_push_notification_configs(
        &self,
        request: Call<ListTaskPushNotificationConfigsRequest>,
    ) -> Reply<ListTaskPushNotificationConfigsResponse> {
        call(self, request, Request::ListTaskPushNotificationConfigs, the!(PushConfigs)).await
    }

    async fn delete_task_push_notification_config(
        &self,
        request: Call<DeleteTaskPushNotificationConfigRequest>,
    ) -> Reply<()> {
        call(self, request, Request::DeleteTaskPushNotificationConfig, |_| Some(())).await
    }

    async fn get_extended_agent_card(&self, request: Call<GetExtendedAgentCardRequest>) -> Reply<AgentCard> {
        call(self, request, Request::GetExtendedAgentCard, the!(Card, |card| card.without_extras())).await
    }
}
