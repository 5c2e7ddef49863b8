//! `a2a.v1.A2AService`, which is A2A 0.3. Its messages convert to and from the gateway's model.

use async_trait::async_trait;

use super::call::{GrpcRequest, GrpcResult, GrpcStream, call, events};
use crate::bindings::Service;
use crate::protocol::v03::a2a_service_server::A2aService;
use crate::protocol::v03::*;
use crate::protocol::{Dialect, GetExtendedAgentCardRequest, Request};

pub(super) use crate::protocol::v03::a2a_service_server::{A2aServiceServer, SERVICE_NAME};

#[async_trait]
impl A2aService for Service {
    type SendStreamingMessageStream = GrpcStream<StreamResponse>;
    type TaskSubscriptionStream = GrpcStream<StreamResponse>;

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
        call(self, request, Request::SendStreamingMessage, |outcome| events(Dialect::V03Proto, outcome)).await
    }

    async fn get_task(&self, request: GrpcRequest<GetTaskRequest>) -> GrpcResult<Task> {
        call(self, request, Request::GetTask, the!(Task)).await
    }

    async fn cancel_task(&self, request: GrpcRequest<CancelTaskRequest>) -> GrpcResult<Task> {
        call(self, request, Request::CancelTask, the!(Task)).await
    }

    async fn task_subscription(
        &self,
        request: GrpcRequest<TaskSubscriptionRequest>,
    ) -> GrpcResult<GrpcStream<StreamResponse>> {
        call(self, request, Request::SubscribeToTask, |outcome| events(Dialect::V03Proto, outcome)).await
    }

    async fn create_task_push_notification_config(
        &self,
        request: GrpcRequest<CreateTaskPushNotificationConfigRequest>,
    ) -> GrpcResult<TaskPushNotificationConfig> {
        call(self, request, Request::CreateTaskPushNotificationConfig, the!(PushConfig)).await
    }

    async fn get_task_push_notification_config(
        &self,
        request: GrpcRequest<GetTaskPushNotificationConfigRequest>,
    ) -> GrpcResult<TaskPushNotificationConfig> {
        call(self, request, Request::GetTaskPushNotificationConfig, the!(PushConfig)).await
    }

    async fn list_task_push_notification_config(
        &self,
        request: GrpcRequest<ListTaskPushNotificationConfigRequest>,
    ) -> GrpcResult<ListTaskPushNotificationConfigResponse> {
        call(self, request, Request::ListTaskPushNotificationConfigs, the!(PushConfigs)).await
    }

    async fn delete_task_push_notification_config(
        &self,
        request: GrpcRequest<DeleteTaskPushNotificationConfigRequest>,
    ) -> GrpcResult<()> {
        call(self, request, Request::DeleteTaskPushNotificationConfig, |_| Some(())).await
    }

    async fn get_agent_card(&self, request: GrpcRequest<GetAgentCardRequest>) -> GrpcResult<AgentCard> {
        let request = request.map(|_| GetExtendedAgentCardRequest::default());
        call(self, request, Request::GetExtendedAgentCard, the!(Card, |card| (*card).into())).await
    }
}
