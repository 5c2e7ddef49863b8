//! A legacy client's params.

use serde::de::MapAccess;
use uuid::Uuid;

use super::message::AnyMessage;
use super::shape::{self, AsObject};
use super::webhook::WebhookParams;
use crate::protocol::dialect::DEFAULT_WEBHOOK;
use crate::protocol::json::fields::{self, Fields};
use crate::protocol::*;

/// The request, and the dialect that its shape reveals.
pub(crate) fn request(dialect: Dialect, operation: Operation, params: &str) -> Result<(Request, Dialect)> {
    use Operation::*;
    let send = |request: fn(SendMessageRequest) -> Request| {
        let read = if dialect == Dialect::V03Proto { send::<true> } else { send::<false> };
        read(dialect, params).map(|(send, dialect)| (request(send), dialect))
    };
    let webhook = || json::read(params).map(|AsObject::<WebhookParams>(params)| params);
    let list = |task_id| {
        let list = ListTaskPushNotificationConfigsRequest { task_id, ..Default::default() };
        Request::ListTaskPushNotificationConfigs(list)
    };
    let request = match (dialect, operation) {
        (Dialect::V1, _) => Request::read(operation, params)?,
        (_, SendMessage) => return send(Request::SendMessage),
        (_, SendStreamingMessage) => return send(Request::SendStreamingMessage),
        (_, CreateTaskPushNotificationConfig) => Request::CreateTaskPushNotificationConfig(webhook()?.into()),
        // The ids are in the path, and the query is as in 1.0.
        (Dialect::V03Proto, _) | (_, ListTasks | GetExtendedAgentCard) => Request::read(operation, params)?,
        (_, GetTask) => Request::GetTask(about_task(params, |get: &mut GetTaskRequest| &mut get.id)?),
        (_, CancelTask) => Request::CancelTask(about_task(params, |it: &mut CancelTaskRequest| &mut it.id)?),
        (_, SubscribeToTask) => {
            Request::SubscribeToTask(about_task(params, |it: &mut SubscribeToTaskRequest| &mut it.id)?)
        }
        (_, ListTaskPushNotificationConfigs) => list(webhook()?.task_id),
        (_, GetTaskPushNotificationConfig) => match webhook()? {
            params if params.config_id.is_empty() => list(params.task_id),
            WebhookParams { task_id, config_id: id, .. } => {
                let get = GetTaskPushNotificationConfigRequest { task_id, id, ..Default::default() };
                Request::GetTaskPushNotificationConfig(get)
            }
        },
        (_, DeleteTaskPushNotificationConfig) => {
            let WebhookParams { task_id, config_id, .. } = webhook()?;
            let id = if config_id.is_empty() { DEFAULT_WEBHOOK.to_owned() } else { config_id };
            let delete = DeleteTaskPushNotificationConfigRequest { task_id, id, ..Default::default() };
            Request::DeleteTaskPushNotificationConfig(delete)
        }
    };
    Ok((request, dialect))
}

/// Reads params that are as in 1.0, except that the task's id may be a number or be called `taskId`.
fn about_task<T: Fields>(params: &str, id_of: fn(&mut T) -> &mut String) -> Result<T> {
    #[derive(Default)]
    struct AboutTask<T>(String, T);

    impl<T: Fields> Fields for AboutTask<T> {
        fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
            match key {
                "id" | "taskId" | "task_id" => shape::id(&mut self.0, map).map(|()| true),
                _ => self.1.read_field(key, map),
            }
        }
    }

    let AsObject(AboutTask(id, mut request)) = json::read(params)?;
    *id_of(&mut request) = id;
    Ok(request)
}

#[derive(Default)]
struct SendParams<const PROTO: bool> {
    message: Option<AnyMessage<PROTO>>,
    configuration: Option<Configuration>,
    metadata: Option<Struct>,
    /// 0.1 has these three beside the message.
    task_id: String,
    session_id: String,
    inline: Configuration,
}

impl<const PROTO: bool> Fields for SendParams<PROTO> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "message" | "request" => self.message = shape::object(map)?,
            "configuration" => self.configuration = shape::object(map)?,
            "metadata" => self.metadata = map.next_value()?,
            "id" => shape::id(&mut self.task_id, map)?,
            "sessionId" | "session_id" | "contextId" => shape::id(&mut self.session_id, map)?,
            _ => return self.inline.read_field(key, map),
        }
        Ok(true)
    }
}

#[derive(Default)]
struct Configuration {
    known: SendMessageConfiguration,
    blocking: Option<bool>,
}

impl Fields for Configuration {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "blocking" => self.blocking = fields::read_scalar(map)?,
            "pushNotificationConfig"
            | "push_notification_config"
            | "pushNotification"
            | "push_notification" => {
                let config = map.next_value::<Option<v03::PushNotificationConfig>>()?;
                self.known.task_push_notification_config = config.map(Into::into);
            }
            _ => return self.known.read_field(key, map),
        }
        Ok(true)
    }
}

fn send<const PROTO: bool>(mut dialect: Dialect, params: &str) -> Result<(SendMessageRequest, Dialect)> {
    let (text, AsObject::<SendParams<PROTO>>(params)) = (params, json::read(params)?);
    if PROTO && params.message.as_ref().is_some_and(|message| message.kind.is_some()) {
        // The JavaScript SDK 0.3.7 has JSON-RPC's shapes on the HTTP+JSON routes, and reads only those.
        return send::<false>(Dialect::V03, text);
    }
    // ProtoJSON leaves `false` out, so there a configuration without `blocking` asks not to wait.
    let waits_by_default = !PROTO || params.configuration.is_none();
    let Configuration { known: mut configuration, blocking } = params.configuration.unwrap_or(params.inline);
    configuration.return_immediately |= !blocking.unwrap_or(waits_by_default);
    configuration.history_length = configuration.history_length.filter(|length| !PROTO || *length != 0);

    let mut any = params.message.ok_or_else(|| Error::invalid("message", "is required"))?;
    let message = &mut any.message;
    // A message with `kind` claims to follow the specification, so it gets no defaults.
    let is_informal = !PROTO && any.kind.is_none();
    let needs_id = is_informal && message.message_id.is_empty();
    if dialect == Dialect::V03 && (needs_id || !any.parts.iter().any(|AsObject(part)| part.has_kind)) {
        dialect = Dialect::Plain;
    }
    if needs_id {
        message.message_id = Uuid::new_v4().to_string();
    }
    if needs_id && dialect == Dialect::Plain {
        // The answer already holds the reply twice, and this client reads no history.
        configuration.history_length.get_or_insert(0);
    }
    if is_informal && message.role == i32::from(Role::Unspecified) {
        message.set_role(Role::User);
    }
    if message.context_id.is_empty() {
        message.context_id = params.session_id;
    }
    // In other dialects an `id` is left over from 0.1, and is ignored.
    if dialect == Dialect::V01 {
        message.task_id = params.task_id;
    }
    let request = SendMessageRequest {
        tenant: String::new(),
        message: Some(any.into_clients_message()?),
        configuration: Some(configuration).filter(|it| *it != SendMessageConfiguration::default()),
        metadata: params.metadata,
    };
    Ok((request, dialect))
}
