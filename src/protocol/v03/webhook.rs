//! Webhooks, and the requests about them.

use super::calls::{task_id, task_name};
use super::*;
use crate::protocol as v1;
use crate::protocol::dialect::DEFAULT_WEBHOOK;

const COLLECTION: &str = "/pushNotificationConfigs";

/// The task's id and the webhook's, which is empty if the name ends before it.
fn ids(name: &str) -> (String, String) {
    let (task, webhook) = name.split_once(COLLECTION).unwrap_or((name, ""));
    (task_id(task), webhook.strip_prefix('/').unwrap_or(webhook).to_owned())
}

fn or_default(id: String) -> String {
    if id.is_empty() { DEFAULT_WEBHOOK.to_owned() } else { id }
}

impl PushNotificationConfig {
    /// The webhook of `task_id`. It uses `id` unless it has an id of its own.
    pub(crate) fn into_webhook(self, task_id: String, id: String) -> v1::TaskPushNotificationConfig {
        let authentication = self.authentication.map(|given| v1::AuthenticationInfo {
            scheme: given.schemes.into_iter().next().unwrap_or_default(),
            credentials: given.credentials,
        });
        let id = or_default(if self.id.is_empty() { id } else { self.id });
        let (tenant, url, token) = (String::new(), self.url, self.token);
        v1::TaskPushNotificationConfig { tenant, id, task_id, url, token, authentication }
    }
}

impl From<PushNotificationConfig> for v1::TaskPushNotificationConfig {
    fn from(config: PushNotificationConfig) -> Self {
        config.into_webhook(String::new(), String::new())
    }
}

impl From<v1::TaskPushNotificationConfig> for PushNotificationConfig {
    fn from(config: v1::TaskPushNotificationConfig) -> Self {
        let authentication = config
            .authentication
            .map(|given| AuthenticationInfo { schemes: vec![given.scheme], credentials: given.credentials });
        Self { id: config.id, url: config.url, token: config.token, authentication }
    }
}

impl From<v1::TaskPushNotificationConfig> for TaskPushNotificationConfig {
    fn from(config: v1::TaskPushNotificationConfig) -> Self {
        let name = format!("{}{COLLECTION}/{}", task_name(&config.task_id), config.id);
        Self { name, push_notification_config: Some(config.into()) }
    }
}

impl From<v1::TaskPushNotificationConfig> for CreateTaskPushNotificationConfigRequest {
    fn from(config: v1::TaskPushNotificationConfig) -> Self {
        Self { parent: task_name(&config.task_id), config_id: config.id.clone(), config: Some(config.into()) }
    }
}

impl From<CreateTaskPushNotificationConfigRequest> for v1::TaskPushNotificationConfig {
    fn from(request: CreateTaskPushNotificationConfigRequest) -> Self {
        let config = request.config.and_then(|config| config.push_notification_config);
        config.unwrap_or_default().into_webhook(ids(&request.parent).0, request.config_id)
    }
}

impl From<GetTaskPushNotificationConfigRequest> for v1::GetTaskPushNotificationConfigRequest {
    fn from(request: GetTaskPushNotificationConfigRequest) -> Self {
        let (task_id, id) = ids(&request.name);
        Self { task_id, id: or_default(id), ..Self::default() }
    }
}

impl From<DeleteTaskPushNotificationConfigRequest> for v1::DeleteTaskPushNotificationConfigRequest {
    fn from(request: DeleteTaskPushNotificationConfigRequest) -> Self {
        let (task_id, id) = ids(&request.name);
        Self { task_id, id: or_default(id), ..Self::default() }
    }
}

impl From<ListTaskPushNotificationConfigRequest> for v1::ListTaskPushNotificationConfigsRequest {
    fn from(request: ListTaskPushNotificationConfigRequest) -> Self {
        let ListTaskPushNotificationConfigRequest { parent, page_size, page_token } = request;
        Self { tenant: String::new(), task_id: ids(&parent).0, page_size, page_token }
    }
}

impl From<v1::ListTaskPushNotificationConfigsResponse> for ListTaskPushNotificationConfigResponse {
    fn from(list: v1::ListTaskPushNotificationConfigsResponse) -> Self {
        Self { configs: converted(list.configs), next_page_token: list.next_page_token }
    }
}
