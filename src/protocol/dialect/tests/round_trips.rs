//! 1.0 to each dialect and back. The `lose_*` functions are the table in docs/compatibility.md, as code.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const DIALECTS: [Dialect; 5] = [Dialect::V1, Dialect::V03, Dialect::Plain, Dialect::V03Proto, Dialect::V01];

fn lose_in_parts(dialect: Dialect, parts: &mut [Part]) {
    for part in parts {
        if dialect == Dialect::V03Proto && matches!(part.content, Some(Content::Text(_) | Content::Data(_))) {
            (part.filename, part.media_type) = Default::default();
        }
    }
}

fn lose_in_message(dialect: Dialect, message: &mut Message) {
    lose_in_parts(dialect, &mut message.parts);
    match dialect {
        Dialect::V03Proto => message.reference_task_ids.clear(),
        Dialect::V01 => (message.task_id, message.context_id) = Default::default(),
        _ => {}
    }
}

fn lose_in_status(dialect: Dialect, status: &mut Option<TaskStatus>) {
    let status = status.as_mut().unwrap();
    status.message.iter_mut().for_each(|message| lose_in_message(dialect, message));
    match (dialect, status.state()) {
        (Dialect::V01, TaskState::Rejected) => status.set_state(TaskState::Failed),
        (Dialect::V01, TaskState::AuthRequired) => status.set_state(TaskState::InputRequired),
        _ => {}
    }
}

fn lose_in_artifacts<'a>(dialect: Dialect, artifacts: impl IntoIterator<Item = &'a mut Artifact>) {
    for (index, artifact) in artifacts.into_iter().enumerate() {
        lose_in_parts(dialect, &mut artifact.parts);
        if dialect == Dialect::V01 {
            artifact.artifact_id = format!("artifact-{index}");
        }
    }
}

fn lose_in_update(dialect: Dialect, mut update: Update) -> Update {
    match &mut update {
        Update::Message(message) => lose_in_message(dialect, message),
        Update::Task(task) => {
            lose_in_status(dialect, &mut task.status);
            lose_in_artifacts(dialect, &mut task.artifacts);
            task.history.iter_mut().for_each(|message| lose_in_message(dialect, message));
        }
        Update::StatusUpdate(event) => lose_in_status(dialect, &mut event.status),
        Update::ArtifactUpdate(event) => lose_in_artifacts(dialect, &mut event.artifact),
    }
    if dialect == Dialect::V01 && !matches!(update, Update::Task(_)) {
        update.ids_mut().1.clear();
    }
    update
}

fn lose_in_send(dialect: Dialect, mut send: SendMessageRequest) -> SendMessageRequest {
    let configuration = send.configuration.get_or_insert_default();
    match dialect {
        Dialect::V01 => configuration.return_immediately = false,
        Dialect::V03Proto => {
            configuration.history_length = configuration.history_length.filter(|length| *length != 0);
            lose_in_message(dialect, send.message.as_mut().unwrap());
        }
        _ => {}
    }
    send
}

/// Text compares digits and key order, which `==` on users' JSON does not.
fn exactly(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap()
}

fn over_grpc<T: prost::Message + Default>(message: &T) -> T {
    T::decode(message.encode_to_vec().as_slice()).unwrap()
}

fn new_call(dialect: Dialect) -> AgentCall {
    AgentCall::new(dialect, &mut Request::SendMessage(SendMessageRequest::default()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn updates_lose_only_what_the_table_says(update in samples::update()) {
        for dialect in DIALECTS {
            let text = text_of(|out| dialect.write_response(out, &Response::Event(update.clone().into())));
            let expected = exactly(&StreamResponse::from(lose_in_update(dialect, update.clone())));
            // Only ProtoJSON's data needs its dialect to be known.
            let reader = if dialect == Dialect::V03Proto { dialect } else { Dialect::V1 };
            let read = new_call(reader).read_update(&text).unwrap().unwrap();
            prop_assert_eq!(exactly(&StreamResponse::from(read)), expected, "{:?}: {}", dialect, text);
        }
    }

    #[test]
    fn sends_lose_only_what_the_table_says(send in samples::send()) {
        for dialect in DIALECTS {
            let text = text_of(|out| dialect.write_request(out, &Request::SendMessage(send.clone())));
            let Ok(Request::SendMessage(mut read)) = read_request(dialect, Operation::SendMessage, &text) else {
                panic!("{dialect:?} did not read {text}");
            };
            read.configuration.get_or_insert_default();
            prop_assert_eq!(exactly(&read), exactly(&lose_in_send(dialect, send.clone())), "{:?}", dialect);
        }
    }

    #[test]
    fn grpc_0_3_loses_what_its_json_does_and_what_grpc_does(update in samples::update(), send in samples::send()) {
        let read = over_grpc(&v03::StreamResponse::from(update.clone())).into_update();
        let expected = StreamResponse::from(lose_in_update(Dialect::V03Proto, update));
        prop_assert_eq!(read, over_grpc(&expected).payload);

        let read = SendMessageRequest::from(over_grpc(&v03::SendMessageRequest::from(send.clone())));
        prop_assert_eq!(read, over_grpc(&lose_in_send(Dialect::V03Proto, send)));
    }

    #[test]
    fn requests_about_tasks_and_webhooks_lose_nothing(webhook in samples::webhook()) {
        let (id, task_id) = (webhook.id.clone(), webhook.task_id.clone());
        let about_task = serde_json::json!({"id": task_id, "historyLength": 2, "metadata": {"why": 1}});
        let about_webhook = serde_json::json!({"taskId": task_id, "id": id});
        for request in [
            Request::GetTask(model(&about_task)),
            Request::CancelTask(model(&about_task)),
            Request::SubscribeToTask(model(&about_task)),
            Request::CreateTaskPushNotificationConfig(webhook.clone()),
            Request::GetTaskPushNotificationConfig(model(&about_webhook)),
            Request::ListTaskPushNotificationConfigs(model(&about_webhook)),
            Request::DeleteTaskPushNotificationConfig(model(&about_webhook)),
        ] {
            for dialect in [Dialect::V03, Dialect::V01] {
                let text = text_of(|out| dialect.write_request(out, &request));
                prop_assert_eq!(&read_request(dialect, request.operation(), &text).unwrap(), &request);
            }
        }
        let create = v03::CreateTaskPushNotificationConfigRequest::from(webhook.clone());
        let name = create.config.clone().unwrap().name;
        let get = GetTaskPushNotificationConfigRequest::from(v03::GetTaskPushNotificationConfigRequest { name });
        prop_assert_eq!((get.task_id, get.id), (task_id, id));
        prop_assert_eq!(TaskPushNotificationConfig::from(create), webhook);
    }
}

#[test]
fn wrapped_data_keeps_the_users_keys() {
    for (part, on_the_wire) in [
        (r#"{"data":[1.50]}"#, r#""data":{"value":[1.50]},"metadata":{"data_part_compat":true}"#),
        (
            r#"{"data":null,"metadata":{"z":1,"\ud800":2}}"#,
            r#""data":{"value":null},"metadata":{"z":1,"\ud800":2,"data_part_compat":true}"#,
        ),
        (
            r#"{"data":7,"metadata":{"data_part_compat":"mine","a":1}}"#,
            r#""data":{"value":7,"data_part_compat":"mine"},"metadata":{"data_part_compat":true,"a":1}"#,
        ),
        (
            r#"{"data":{"value":7},"metadata":{"data_part_compat":true}}"#,
            r#""data":{"value":{"value":7},"data_part_compat":true},"metadata":{"data_part_compat":true}"#,
        ),
        (r#"{"data":{"value":7}}"#, r#""data":{"value":7}}"#),
    ] {
        let message = Update::Message(Message::new(Role::Agent, vec![json::read(part).unwrap()]));
        let text = text_of(|out| Dialect::V03.write_response(out, &Response::Event(message.into())));
        assert!(text.contains(on_the_wire), "{text}");
        let Ok(Some(Update::Message(read))) = Dialect::V03.read_update(&text) else { panic!("{text}") };
        assert_eq!(exactly(&read.parts[0]), part);
    }
}
