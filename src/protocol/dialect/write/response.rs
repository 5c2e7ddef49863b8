//! The results of JSON-RPC calls.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Form, LegacyObject, View};
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;

impl Serialize for View<'_, Response> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let form = self.form;
        match self.value {
            Response::Sent(sent) => match &sent.payload {
                Some(Payload::Task(task)) if form.dialect == Dialect::Plain => {
                    form.of(&PlainAnswer(task)).serialize(serializer)
                }
                Some(Payload::Task(task)) => form.of(task).serialize(serializer),
                Some(Payload::Message(message)) => form.of(message).serialize(serializer),
                None => serializer.serialize_none(),
            },
            Response::Event(event) => event.payload.as_ref().map(|it| form.of(it)).serialize(serializer),
            Response::Task(task) => form.of(task).serialize(serializer),
            Response::Tasks(list) => form.of(&list.tasks[..]).serialize(serializer),
            Response::PushConfig(config) => form.of(config).serialize(serializer),
            Response::PushConfigs(list) => form.of(&list.configs[..]).serialize(serializer),
            Response::Card(card) => card.to_json(CardForm::V03).serialize(serializer),
            Response::Empty {} => serializer.serialize_none(),
        }
    }
}

/// A larger file is only in its artifact, and is not repeated in a plain answer's `parts`.
const REPEATED_FILE_SIZE: usize = 1 << 20;

/// A task that can also be read as a message.
struct PlainAnswer<'a>(&'a Task);

impl LegacyObject for PlainAnswer<'_> {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        let task = self.0;
        let mut parts: Vec<_> = task.artifacts.iter().flat_map(|artifact| &artifact.parts).collect();
        // This client prints only text, and would miss a summary or a question that is in the status.
        if task.state().is_interrupted() || parts.iter().all(|part| part.as_text().is_none()) {
            parts.extend(task.status.iter().flat_map(|status| &status.message).flat_map(|said| &said.parts));
        }
        parts.retain(
            |part| !matches!(&part.content, Some(Content::Raw(file)) if file.len() > REPEATED_FILE_SIZE),
        );
        task.write(map, form)?;
        map.serialize_entry("role", "agent")?;
        map.serialize_entry("parts", &parts.into_iter().map(|part| form.of(part)).collect::<Vec<_>>())
    }
}

impl LegacyObject for TaskPushNotificationConfig {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        map.serialize_entry(if form.is_v01() { "id" } else { "taskId" }, &self.task_id)?;
        map.serialize_entry("pushNotificationConfig", &v03::PushNotificationConfig::from(self.clone()))
    }
}
