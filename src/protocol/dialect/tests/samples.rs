//! Random values of the 1.0 model, with the users' JSON that is hardest to carry.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::protocol::*;

fn word() -> impl Strategy<Value = String> {
    select(&["", "a", "text/plain", "é \"q\"\n\u{2028}", "tasks/x:y%"][..]).prop_map(str::to_owned)
}

fn id() -> impl Strategy<Value = String> {
    select(&["t1", "thread:run", "a/b%", "7"][..]).prop_map(str::to_owned)
}

fn words() -> impl Strategy<Value = Vec<String>> {
    vec(id(), 0..3)
}

/// JSON text whose keys are those that the dialects themselves use.
fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let keys = &["value", "data_part_compat", "data", "kind", "type", "parts", "z", r"\u00e9"][..];
    vec((select(keys), value), 0..3).prop_map(|mut members| {
        members.dedup_by_key(|(key, _)| *key);
        let members: Vec<_> = members.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
        format!("{{{}}}", members.join(","))
    })
}

fn any_json() -> impl Strategy<Value = String> {
    let leaves = &["true", "true", "null", "1", "1.50", "9007199254740993", "\"text\"", "[1e2,{}]"][..];
    select(leaves).prop_map(str::to_owned).prop_recursive(2, 6, 2, object)
}

fn metadata() -> impl Strategy<Value = Option<Struct>> {
    let is_filled = |text: &String| text != "{}";
    option::of(object(any_json()))
        .prop_map(move |text| text.filter(is_filled).map(|it| json::read(&it).unwrap()))
}

pub(super) fn part() -> impl Strategy<Value = Part> {
    let content = prop_oneof![
        1 => word().prop_map(Content::Text),
        1 => id().prop_map(Content::Url),
        1 => vec(any::<u8>(), 0..6).prop_map(|bytes| Content::Raw(bytes.into())),
        3 => any_json().prop_map(|text| Content::Data(json::read(&text).unwrap())),
    ];
    (content, metadata(), word(), word()).prop_map(|(content, metadata, filename, media_type)| Part {
        content: Some(content),
        metadata,
        filename,
        media_type,
    })
}

prop_compose! {
    fn message()(
        message_id in id(), context_id in word(), task_id in word(), role in 1..=2, parts in vec(part(), 1..3),
        metadata in metadata(), extensions in words(), reference_task_ids in words(),
    ) -> Message {
        Message { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids }
    }
}

prop_compose! {
    fn artifact()(
        artifact_id in id(), name in word(), description in word(), parts in vec(part(), 1..3),
        metadata in metadata(), extensions in words(),
    ) -> Artifact {
        Artifact { artifact_id, name, description, parts, metadata, extensions }
    }
}

prop_compose! {
    fn status()(state in 0..=8, message in option::of(message()), millis in option::of(0..1_i64 << 41)) -> TaskStatus {
        TaskStatus { state, message, timestamp: millis.map(Timestamp::from_millis) }
    }
}

prop_compose! {
    fn task()(
        id in id(), context_id in id(), status in status(), artifacts in vec(artifact(), 0..3),
        history in vec(message(), 0..2), metadata in metadata(),
    ) -> Task {
        Task { id, context_id, status: Some(status), artifacts, history, metadata }
    }
}

pub(super) fn update() -> impl Strategy<Value = Update> {
    let status = (id(), id(), status(), metadata()).prop_map(|(task_id, context_id, status, metadata)| {
        Update::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status: Some(status), metadata })
    });
    let chunk = (id(), id(), artifact().prop_map(Some), any::<(bool, bool)>(), metadata());
    let chunk = chunk.prop_map(|(task_id, context_id, artifact, (append, last_chunk), metadata)| {
        let event = TaskArtifactUpdateEvent { task_id, context_id, artifact, append, last_chunk, metadata };
        Update::ArtifactUpdate(event)
    });
    prop_oneof![task().prop_map(Update::Task), message().prop_map(Update::Message), status, chunk]
}

prop_compose! {
    pub(super) fn webhook()(
        id in id(), task_id in id(), url in id(), token in word(), authentication in option::of((id(), word())),
    ) -> TaskPushNotificationConfig {
        let authentication = authentication.map(|(scheme, credentials)| AuthenticationInfo { scheme, credentials });
        TaskPushNotificationConfig { tenant: String::new(), id, task_id, url, token, authentication }
    }
}

prop_compose! {
    pub(super) fn send()(
        message in message(), metadata in metadata(), accepted_output_modes in words(),
        webhook in option::of(webhook()), history_length in option::of(0..3), return_immediately: bool,
    ) -> SendMessageRequest {
        let configuration = SendMessageConfiguration {
            accepted_output_modes,
            task_push_notification_config:
                webhook.map(|webhook| TaskPushNotificationConfig { task_id: String::new(), ..webhook }),
            history_length,
            return_immediately,
        };
        let (message, configuration) = (Some(message), Some(configuration));
        SendMessageRequest { tenant: String::new(), message, configuration, metadata }
    }
}
