//! `lf.a2a.v1.A2AService`, whose messages are the gateway's own model.

use async_trait::async_trait;

use super::call::{GrpcRequest, GrpcResult, GrpcStream, call, events};
use crate::bindings::Service;
use crate::protocol::a2a_service_server::A2aService;
use crate::protocol::*;

pub(super) use crate::protocol::a2a_service_server::{A2aServiceServer, SERVICE_NAME};

#[async_trait]
impl A2aService for Service {
    type SendStreamingMessageStream = GrpcStream<StreamResponse>;
    type SubscribeToTaskStream = GrpcStream<StreamResponse>;

    async fn send_message(
        &self,
        request: GrpcRequest<SendMessageRequest>,
    ) -> GrpcResult<SendMessageResponse> {
        call(self, request, Request::SendMessage, the!(Sent)).await
    }

    async fn send_streaming_message(
        &self,
        request: GrpcRequest<SendMessageRequest>,
    ) -> GrpcResult<GrpcStream<StreamResponse>> {
        call(self, request, Request::SendStreamingMessage, |outcome| events(Dialect::V1, outcome)).await
    }

    async fn get_task(&self, request: GrpcRequest<GetTaskRequest>) -> GrpcResult<Task> {
        call(self, request, Request::GetTask, the!(Task)).await
    }

    async fn list_tasks(&self, request: GrpcRequest<ListTasksRequest>) -> GrpcResult<ListTasksResponse> {
        call(self, request, Request::ListTasks, the!(Tasks)).await
    }

    async fn cancel_task(&self, request: GrpcRequest<CancelTaskRequest>) -> GrpcResult<Task> {
        call(self, request, Request::CancelTask, the!(Task)).await
    }

    async fn subscribe_to_task(
        &self,
        request: GrpcRequest<SubscribeToTaskRequest>,
    ) -> GrpcResult<GrpcStream<StreamResponse>> {
        call(self, request, Request::SubscribeToTask, |outcome| events(Dialect::V1, outcome)).await
    }

    async fn create_task_push_notification_config(
        &self,
        request: GrpcRequest<TaskPushNotificationConfig>,
    ) -> GrpcResult<TaskPushNotificationConfig> {
        call(self, request, Request::CreateTaskPushNotificationConfig, the!(PushConfig)).await
    }

    async fn get_task_push_notification_config(
        &self,
        request: GrpcRequest<GetTaskPushNotificationConfigRequest>,
    ) -> GrpcResult<TaskPushNotificationConfig> {
        call(self, request, Request::GetTaskPushNotificationConfig, the!(PushConfig)).await
    }

    async fn list_task_push_notification_configs(
        &self,
        request: GrpcRequest<ListTaskPushNotificationConfigsRequest>,
    ) -> GrpcResult<ListTaskPushNotificationConfigsResponse> {
        call(self, request, Request::ListTaskPushNotificationConfigs, the!(PushConfigs)).await
    }

    async fn delete_task_push_notification_config(
        &self,
        request: GrpcRequest<DeleteTaskPushNotificationConfigRequest>,
    ) -> GrpcResult<()> {
        call(self, request, Request::DeleteTaskPushNotificationConfig, |_| Some(())).await
    }

    async fn get_extended_agent_card(
        &self,
        request: GrpcRequest<GetExtendedAgentCardRequest>,
    ) -> GrpcResult<AgentCard> {
        call(self, request, Request::GetExtendedAgentCard, the!(Card, |card| card.without_extras())).await
    }
}
