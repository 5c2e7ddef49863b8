//! The params about a webhook, in each legacy shape.

use serde::de::MapAccess;

use super::shape;
use crate::protocol::json::fields::Fields;
use crate::protocol::{TaskPushNotificationConfig, v03};

/// Names a webhook, and holds it if it is being set.
#[derive(Default)]
pub(super) struct WebhookParams {
    pub task_id: String,
    pub config_id: String,
    config: Option<v03::PushNotificationConfig>,
}

impl Fields for WebhookParams {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "taskId" | "task_id" => shape::id(&mut self.task_id, map)?,
            "id" if self.task_id.is_empty() => shape::id(&mut self.task_id, map)?,
            "pushNotificationConfigId" | "push_notification_config_id" | "configId" | "config_id" => {
                shape::id(&mut self.config_id, map)?;
            }
            "pushNotificationConfig" | "push_notification_config" => self.config = map.next_value()?,
            "config" => self.config = shape::object::<Self, A>(map)?.and_then(|inner| inner.config),
            // Hand-written clients leave out the object around the webhook.
            "url" | "token" | "authentication" => {
                return self.config.get_or_insert_default().read_field(key, map);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl From<WebhookParams> for TaskPushNotificationConfig {
    fn from(params: WebhookParams) -> Self {
        params.config.unwrap_or_default().into_webhook(params.task_id, params.config_id)
    }
}
