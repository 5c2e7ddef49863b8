//! What agents are sent, and what they really answer.

use serde_json::json;

use super::*;

fn read(result: &Json) -> Json {
    json!(Dialect::V1.read_update(&result.to_string()).unwrap().map(StreamResponse::from))
}

fn said(text: &str) -> Json {
    json!({"messageId": "", "role": "ROLE_AGENT", "parts": [{"text": text}]})
}

fn hello() -> Request {
    let message = json!({"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]});
    Request::SendMessage(model(&json!({"message": message})))
}

#[test]
fn a_send_has_what_each_legacy_server_needs() {
    let part = json!({"kind": "text", "type": "text", "text": "hi"});
    assert_eq!(
        json_of(|out| Dialect::V03.write_request(out, &hello())),
        json!({
            "message": {"kind": "message", "messageId": "m", "role": "user", "parts": [part]},
            "configuration": {"acceptedOutputModes": [], "blocking": true},
        })
    );
    assert_eq!(
        json_of(|out| Dialect::V03Proto.write_request(out, &hello())),
        json!({
            "message": {"messageId": "m", "role": "ROLE_USER", "content": [{"text": "hi"}]},
            "configuration": {"blocking": true},
        })
    );
}

#[test]
fn a_0_1_agent_is_given_ids_and_its_events_get_the_session_back() {
    let mut request = hello();
    let mut call = AgentCall::new(Dialect::V01, &mut request);
    let params = json_of(|out| Dialect::V01.write_request(out, &request));
    assert_eq!(params["message"]["parts"], json!([{"type": "text", "text": "hi"}]));

    let event = json!({"id": params["id"], "status": {"state": "working"}, "final": false});
    let update = call.read_update(&event.to_string()).unwrap().unwrap();
    assert_eq!(json!(update.ids()), json!([params["id"], params["sessionId"]]));
    assert!(!update.ids().0.is_empty() && !update.ids().1.is_empty());
}

#[test]
fn indexed_chunks_add_up_to_the_artifacts_of_the_task() {
    let chunks = [(0, false, "a"), (1, false, "b"), (0, true, "c"), (0, false, "d")].map(
        |(index, append, text)| json!({"index": index, "append": append, "parts": [{"type": "text", "text": text}]}),
    );
    let ids_in = |mut request| {
        let mut call = AgentCall::new(Dialect::V01, &mut request);
        chunks.clone().map(|chunk| {
            match call.read_update(&json!({"id": "t", "artifact": chunk}).to_string()) {
                Ok(Some(Update::ArtifactUpdate(event))) => event.artifact.unwrap().artifact_id,
                other => panic!("{other:?}"),
            }
        })
    };
    let first_turn = ids_in(hello());
    assert_eq!(first_turn, ["artifact-0", "artifact-1", "artifact-0", "artifact-2"]);
    assert_eq!(
        read(&json!({"id": "t", "status": {"state": "completed"}, "artifacts": chunks}))["task"]["artifacts"],
        json!([
            {"artifactId": "artifact-0", "parts": [{"text": "a"}, {"text": "c"}]},
            {"artifactId": "artifact-1", "parts": [{"text": "b"}]},
            {"artifactId": "artifact-2", "parts": [{"text": "d"}]},
        ])
    );

    let second_turn = ids_in(Request::SendMessage(model(&json!({"message": {"taskId": "t"}}))));
    assert_eq!(second_turn[0], second_turn[2]);
    assert!(second_turn.iter().all(|id| !first_turn.contains(id)), "a later turn replaces nothing");
}

#[test]
fn a_task_is_read_in_any_shape() {
    let done = json!({"state": "TASK_STATE_COMPLETED", "message": said("ok")});
    let expected: Task = model(&json!({"id": "7", "status": done}));
    let status = |message| json!({"id": "7", "status": {"state": "completed", "message": message}});
    for result in [
        json!({"task": {"id": "7", "status": done}, "message": null}),
        json!({"kind": "task", "id": 7, "contextId": null, "status": done, "artifacts": null, "history": null}),
        json!({"taskId": "7", "status": done}),
        status(json!("ok")),
        status(json!({"error": "ok"})),
        status(json!({"role": "assistant", "content": {"type": "text", "text": "ok"}})),
        status(json!({"role": "agent", "content": "ok"})),
        status(json!({"content": [{"text": "ok"}]})),
        json!({"id": "7", "status": "completed", "message": "ok"}),
        json!({"id": "7", "state": "COMPLETED", "message": {"parts": [{"text": "ok"}]}}),
        json!({"id": "7", "status": "done", "parts": [{"type": "text", "text": "ok"}]}),
        json!({"id": "7", "status": done, "message": {"role": "user", "content": "the request"}}),
    ] {
        assert_eq!(Dialect::V03.read_task(&result.to_string()), Ok(expected.clone()), "{result}");
    }
    let error = Dialect::V03.read_task(&said("no task").to_string()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::InvalidAgentResponse);
}

#[test]
fn events_and_messages_are_told_by_shape() {
    let working = json!({"state": "TASK_STATE_WORKING"});
    let event = |id| json!({"statusUpdate": {"taskId": id, "contextId": "", "status": working}});
    let parts = json!([{"type": "text", "text": "hi"}]);
    for (result, expected) in [
        (json!({"kind": "status-update", "status": working}), event("")),
        (json!({"task_id": "t", "status": working}), event("t")),
        (json!({"id": "t", "status": working, "final": false}), event("t")),
        (json!({"status_update": {"taskId": "t", "status": "working"}, "task": null}), event("t")),
        (json!({"role": "agent", "parts": parts}), json!({"message": said("hi")})),
        (json!({"status": "success", "parts": parts}), json!({"message": said("hi")})),
        (json!({"status": "success", "message": {"parts": parts}}), json!({"message": said("hi")})),
        (json!({"msg": {"content": parts}}), json!({"message": said("hi")})),
        (json!({"message": "Task not found"}), Json::Null),
        (json!({"ping": true}), Json::Null),
        (Json::Null, Json::Null),
    ] {
        assert_eq!(read(&result), expected, "{result}");
    }
    assert!(Dialect::V1.read_update("[1]").is_err());
}

#[test]
fn a_state_is_the_nearest_and_an_unknown_one_ends_nothing() {
    for (name, state) in [
        (json!("cancelled"), TaskState::Canceled),
        (json!("TASK_STATE_CANCELLED"), TaskState::Canceled),
        (json!("task_state_input_required"), TaskState::InputRequired),
        (json!("authRequired"), TaskState::AuthRequired),
        (json!(4), TaskState::Failed),
        (json!("unknown"), TaskState::Unspecified),
        (json!("waiting"), TaskState::Working),
        (json!("完了"), TaskState::Working),
        (json!(200), TaskState::Working),
    ] {
        let task = Dialect::V1.read_task(&json!({"id": "t", "status": {"state": name}}).to_string());
        assert_eq!(task.unwrap().state(), state, "{name}");
    }
}

#[test]
fn parts_of_every_version_are_read() {
    let file = json!({"raw": "aGk=", "filename": "f", "mediaType": "a/b"});
    for (dialect, part, expected) in [
        (Dialect::V1, json!({"file": {"bytes": "aGk=", "uri": null, "name": "f", "mimeType": "a/b"}}), &file),
        (Dialect::V1, json!({"file": {"fileWithBytes": "YUdrPQ==", "name": "f", "mime_type": "a/b"}}), &file),
        (Dialect::V1, json!({"file": {"fileWithBytes": "aGk=", "name": "f", "mimeType": "a/b"}}), &file),
        (Dialect::V1, json!({"type": "file", "file": {"bytes": null, "uri": "u"}}), &json!({"url": "u"})),
        (Dialect::V1, json!({"kind": "text"}), &json!({"text": ""})),
        (Dialect::V1, json!({"type": "call", "name": "f"}), &json!({"data": {"type": "call", "name": "f"}})),
        (Dialect::V03, json!({"data": {"data": {"a": 1}}}), &json!({"data": {"data": {"a": 1}}})),
        (Dialect::V03Proto, json!({"data": {"data": {"a": 1}}}), &json!({"data": {"a": 1}})),
        (Dialect::V03Proto, json!({"data": {"data": 1, "b": 2}}), &json!({"data": {"data": 1, "b": 2}})),
    ] {
        let Ok(Some(Update::Message(message))) = dialect.read_update(&json!({"parts": [part]}).to_string())
        else {
            panic!("{part}");
        };
        assert_eq!(&json!(message.parts[0]), expected, "{part}");
    }
}

#[test]
fn the_cards_version_is_tried_first() {
    use Dialect::{V01, V1, V03, V03Proto};
    for (binding, version, expected) in [
        (Binding::JsonRpc, "1.0.1", &[V1, V03, V01][..]),
        (Binding::JsonRpc, "0.2.5", &[V03, V01, V1]),
        (Binding::JsonRpc, "", &[V03, V01, V1]),
        (Binding::JsonRpc, "0.1.0", &[V01, V03, V1]),
        (Binding::Rest, "0.3.0", &[V03Proto, V03, V1]),
        (Binding::Grpc, "1.1", &[V1, V03Proto]),
    ] {
        assert_eq!(Dialect::candidates(binding, version), expected, "{version}");
    }
}
