//! What legacy clients send, and what they are answered.

use serde_json::json;

use super::*;

fn sent(task: &Json) -> Response {
    Response::Sent(model(&json!({"task": task})))
}

fn typed_message() -> Json {
    json!({"role": "user", "parts": [{"type": "text", "text": "hi"}]})
}

fn send(dialect: Dialect, params: &Json) -> SendMessageRequest {
    match read_request(dialect, Operation::SendMessage, &params.to_string()) {
        Ok(Request::SendMessage(send)) => send,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_method_decides_the_dialect() {
    for (method, version, expected) in [
        ("SendMessage", "1.0", Ok((Operation::SendMessage, Dialect::V1))),
        ("SendMessage", "", Err(ErrorKind::VersionNotSupported)),
        ("message/stream", "1.0", Ok((Operation::SendStreamingMessage, Dialect::V03))),
        ("tasks/sendSubscribe", "0.3", Ok((Operation::SendStreamingMessage, Dialect::V01))),
        ("tasks/get", "", Ok((Operation::GetTask, Dialect::V03))),
        ("tasks/get", "0.1.0", Ok((Operation::GetTask, Dialect::V01))),
        ("tasks/list", "", Err(ErrorKind::MethodNotFound)),
        ("SendMessage", "2.0", Err(ErrorKind::VersionNotSupported)),
    ] {
        assert_eq!(Dialect::of_method(method, version).map_err(|error| error.kind), expected, "{method}");
    }
}

#[test]
fn stored_dialect_names_do_not_change() {
    let all = [Dialect::V1, Dialect::V03, Dialect::V03Proto, Dialect::V01, Dialect::Plain];
    assert_eq!(json!(all), json!(["1.0", "0.3", "0.3-proto", "0.1", "plain"]));
}

#[test]
fn every_placeholder_of_every_route_is_a_field() {
    for (&operation, dialect) in
        Operation::ALL.iter().flat_map(|it| [(it, Dialect::V1), (it, Dialect::V03Proto)])
    {
        let mut request = read_request(Dialect::V1, operation, "{}").unwrap();
        for name in operation.route_in(dialect).1.split(['{', '}']).skip(1).step_by(2) {
            *request.path_field_mut(name).unwrap() = name.to_owned();
            assert_eq!(request.path_field(name), Some(name));
        }
    }
}

#[test]
fn the_shape_of_the_message_reveals_a_plain_client() {
    let (typed, kinded) = (json!([{"type": "text", "text": "hi"}]), json!([{"kind": "text", "text": "hi"}]));
    for (message, dialect) in [
        (json!({"role": "user", "parts": typed}), Dialect::Plain),
        (json!({"messageId": "m", "role": "user", "parts": typed}), Dialect::Plain),
        (json!({"parts": kinded}), Dialect::Plain),
        (json!({"messageId": 7, "role": "user", "parts": kinded}), Dialect::V03),
    ] {
        let (call, request) = call("message/send", &json!({"id": "stray", "message": message})).unwrap();
        let Request::SendMessage(SendMessageRequest { message: Some(read), .. }) = request else { panic!() };
        assert_eq!((call.dialect, call.alias, &*read.task_id), (dialect, None, ""), "{message}");
        assert_eq!(validate::message(&read), Ok(()));
    }
}

#[test]
fn bad_params_name_their_field() {
    let with = |part| json!({"kind": "message", "messageId": "m", "role": "user", "parts": [part]});
    let text = json!([{"kind": "text", "text": "hi"}]);
    for (method, message, field) in [
        ("SendMessage", with(json!({"text": 5})), "message.parts[0].text"),
        ("SendMessage", with(json!({"file": {"uri": "u"}})), "message.parts[0]"),
        ("message/send", with(json!({"kind": "text", "text": 5})), "message.parts[0].text"),
        (
            "message/send",
            with(json!({"kind": "file", "file": {"bytes": "!"}})),
            "message.parts[0].file.bytes",
        ),
        ("message/send", with(json!({"kind": "file", "file": {}})), "message.parts[0]"),
        ("tasks/send", with(json!({"type": "video", "text": "hi"})), "message.parts[0]"),
        ("message/send", json!({"kind": "message", "role": "user", "parts": text}), "message.messageId"),
        ("message/send", json!({"kind": "message", "messageId": "m", "parts": text}), "message.role"),
        ("message/send", json!({"parts": "hi"}), "message.parts"),
        ("message/send", Json::Null, "message"),
    ] {
        let checked = call(method, &json!({"message": message})).and_then(|(_, request)| match request {
            Request::SendMessage(send) => validate::message(&send.message.unwrap()),
            other => panic!("{other:?}"),
        });
        assert_eq!(checked.unwrap_err().field.as_deref(), Some(field), "{message}");
    }
}

#[test]
fn a_send_waits_unless_it_says_otherwise() {
    for (dialect, configuration, waits) in [
        (Dialect::V03, Json::Null, true),
        (Dialect::V03, json!({"acceptedOutputModes": []}), true),
        (Dialect::V03, json!({"blocking": false}), false),
        (Dialect::V03Proto, Json::Null, true),
        (Dialect::V03Proto, json!({"blocking": true}), true),
        (Dialect::V03Proto, json!({}), false),
    ] {
        let send = send(dialect, &json!({"message": typed_message(), "configuration": configuration}));
        assert_eq!(!send.configuration.unwrap_or_default().return_immediately, waits, "{configuration}");
    }
}

#[test]
fn a_plain_client_finds_the_answer_in_parts() {
    let (mut call, _) = call("message/send", &json!({"message": typed_message()})).unwrap();
    let status = |state| json!({"state": state, "message": {"parts": [{"text": "why"}]}});
    let artifacts = json!([{"parts": [{"text": "a"}]}, {"parts": [{"text": "b"}]}]);
    let part = |text| json!({"kind": "text", "type": "text", "text": text});

    let result =
        answer(&mut call, sent(&json!({"id": "t", "status": status("completed"), "artifacts": artifacts})));
    assert_eq!([&result["role"], &result["parts"]], [&json!("agent"), &json!([part("a"), part("b")])]);
    let result = answer(&mut call, sent(&json!({"id": "t", "status": status("input-required")})));
    assert_eq!([&result["id"], &result["parts"]], [&json!("t"), &json!([part("why")])]);

    let asking = json!({"id": "t", "status": status("input-required"), "artifacts": artifacts});
    assert_eq!(answer(&mut call, sent(&asking))["parts"], json!([part("a"), part("b"), part("why")]));
    let report = json!({"id": "t", "status": status("completed"), "artifacts": [{"parts": [{"data": {}}]}]});
    assert_eq!(answer(&mut call, sent(&report))["parts"][1], part("why"));

    for (state, reason) in [("failed", "task t failed: why"), ("rejected", "task t was rejected: why")] {
        let mut out = Vec::new();
        let error = call.write(&mut out, sent(&json!({"id": "t", "status": status(state)}))).unwrap_err();
        assert_eq!((&*error.message, out.len()), (reason, 0));
    }
}

#[test]
fn a_0_1_client_gets_a_task_under_its_own_id() {
    let params =
        json!({"id": "mine", "sessionId": "s", "message": typed_message(), "pushNotification": null});
    let (mut call, _) = call("tasks/send", &params).unwrap();
    assert_eq!(call.alias.as_deref(), Some("mine"));
    let reply = json!({"messageId": "r", "contextId": "s", "role": "ROLE_AGENT", "parts": [{"text": "yo"}]});
    assert_eq!(
        answer(&mut call, Response::Sent(model(&json!({"message": reply})))),
        json!({
            "id": "mine", "sessionId": "s", "status": {"state": "completed"},
            "artifacts": [{"index": 0, "name": "reply", "parts": [{"type": "text", "text": "yo"}]}],
        })
    );
}

#[test]
fn a_get_is_answered_in_0_1_once_its_id_is_an_alias() {
    let task =
        || Response::Task(model(&json!({"id": "ours", "contextId": "c", "status": {"state": "rejected"}})));
    let (mut get, _) = call("tasks/get", &json!({"id": "mine"})).unwrap();
    assert_eq!(answer(&mut get, task())["status"]["state"], "rejected");
    assert!(get.assume_alias() && !get.assume_alias());
    assert_eq!(
        answer(&mut get, task()),
        json!({"id": "mine", "sessionId": "c", "status": {"state": "failed"}})
    );
    let (mut current, _) = ClientCall::read(Dialect::V1, Operation::GetTask, r#"{"id": "mine"}"#).unwrap();
    assert!(!current.assume_alias());
}

#[test]
fn a_webhook_is_set_in_each_shape() {
    let config = json!({"url": "u", "authentication": {"schemes": ["Bearer", "Basic"], "credentials": "c"}});
    let authentication = json!({"scheme": "Bearer", "credentials": "c"});
    let expected = json!({"taskId": "t", "id": "default", "url": "u", "authentication": authentication});
    for (dialect, params) in [
        (Dialect::V03, json!({"taskId": "t", "pushNotificationConfig": config})),
        (Dialect::V01, json!({"id": "t", "pushNotificationConfig": config})),
        (
            Dialect::V03Proto,
            json!({"taskId": "t", "configId": "", "config": {"pushNotificationConfig": config}}),
        ),
        (Dialect::V03Proto, json!({"taskId": "t", "name": "n", "pushNotificationConfig": config})),
    ] {
        let read = read_request(dialect, Operation::CreateTaskPushNotificationConfig, &params.to_string());
        assert_eq!(json!(read.unwrap()), expected, "{params}");
    }
}

#[test]
fn a_get_that_names_no_webhook_is_answered_with_the_first() {
    let list = |configs| Response::PushConfigs(model(&json!({"configs": configs})));
    let stored = json!([{"taskId": "t", "id": "w", "url": "u"}]);
    let written = json!({"taskId": "t", "pushNotificationConfig": {"id": "w", "url": "u"}});

    let (mut get, request) = call("tasks/pushNotificationConfig/get", &json!({"id": "t"})).unwrap();
    assert_eq!((request.operation(), request.task_id()), (Operation::ListTaskPushNotificationConfigs, "t"));
    assert_eq!(answer(&mut get, list(stored.clone())), written);
    assert_eq!(get.write(&mut Vec::new(), list(json!([]))).unwrap_err().kind, ErrorKind::TaskNotFound);

    let (mut all, _) = call("tasks/pushNotificationConfig/list", &json!({"id": "t"})).unwrap();
    assert_eq!(answer(&mut all, list(stored)), json!([written]));
}

#[test]
fn a_notification_is_the_json_rpc_task_whatever_the_binding() {
    let task = || Response::Task(model(&json!({"id": "ours", "status": {"state": "completed"}})));
    let body =
        json_of(|out| NotificationFormat { dialect: Dialect::V03Proto, task_alias: None }.write(out, task()));
    assert_eq!([&body["kind"], &body["status"]["state"]], ["task", "completed"]);
    let of_v01 = NotificationFormat { dialect: Dialect::V01, task_alias: Some("mine".into()) };
    assert_eq!(json_of(|out| of_v01.write(out, task()))["id"], "mine");
}

#[test]
fn data_without_its_data_part_nests_no_deeper_than_the_store_reads() {
    for (depth, is_accepted) in [(limits::JSON_DEPTH, true), (limits::JSON_DEPTH + 1, false)] {
        let data = (0..depth).fold(json!(1), |inner, _| json!({"a": inner}));
        let params = json!({"message": {"content": [{"data": data}]}}).to_string();
        assert_eq!(read_request(Dialect::V03Proto, Operation::SendMessage, &params).is_ok(), is_accepted);
    }
}
