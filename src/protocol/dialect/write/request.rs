//! The params of JSON-RPC calls.

use serde::ser::SerializeMap;

use super::{Form, LegacyObject, Optional};
use crate::protocol::*;

impl LegacyObject for Request {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        match self {
            Self::SendMessage(send) | Self::SendStreamingMessage(send) => return send.write(map, form),
            Self::CreateTaskPushNotificationConfig(config) => return config.write(map, form),
            Self::ListTasks(_) | Self::GetExtendedAgentCard(_) => return Ok(()),
            _ => map.serialize_entry("id", self.task_id())?,
        }
        match self {
            Self::GetTask(get) => map.optional("historyLength", get.history_length),
            Self::CancelTask(cancel) => map.optional("metadata", cancel.metadata.as_ref()),
            Self::GetTaskPushNotificationConfig(_) | Self::DeleteTaskPushNotificationConfig(_) => {
                map.optional("pushNotificationConfigId", self.path_field("id"))
            }
            _ => Ok(()),
        }
    }
}

impl LegacyObject for SendMessageRequest {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        let default = SendMessageConfiguration::default();
        let configuration = self.configuration.as_ref().unwrap_or(&default);
        map.optional("message", self.message.as_ref().map(|message| form.of(message)))?;
        map.optional("metadata", self.metadata.as_ref())?;
        if !form.is_v01() {
            return map.serialize_entry("configuration", &form.of(configuration));
        }
        if let Some(message) = &self.message {
            map.serialize_entry("id", &message.task_id)?;
            map.unless_empty("sessionId", &message.context_id)?;
        }
        configuration.write(map, form)
    }
}

impl LegacyObject for SendMessageConfiguration {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        let webhook = self.task_push_notification_config.clone().map(v03::PushNotificationConfig::from);
        map.optional("historyLength", self.history_length)?;
        if form.is_v01() {
            map.unless_empty("acceptedOutputModes", &self.accepted_output_modes)?;
            return map.optional("pushNotification", webhook);
        }
        // 0.2 servers require the modes, even if there are none, and servers differ on the default of `blocking`.
        map.serialize_entry("acceptedOutputModes", &self.accepted_output_modes)?;
        map.serialize_entry("blocking", &!self.return_immediately)?;
        map.optional("pushNotificationConfig", webhook)
    }
}
