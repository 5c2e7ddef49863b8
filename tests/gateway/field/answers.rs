//! An answer arrives whole, wherever the agent has put it.

use std::io::Write;

use axum::response::IntoResponse;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

fn piece(text: &str) -> Value {
    json!({"message": {"messageId": "m", "taskId": "t", "role": "ROLE_AGENT", "parts": [{"text": text}]}})
}

fn history(task: &Value) -> Vec<String> {
    items(&task["history"]).iter().map(text_of).collect()
}

#[tokio::test]
async fn content_after_the_final_status_arrives_before_it() {
    let gateway = Agent::streaming(vec![opening(), status("COMPLETED"), chunk("late")], Value::Null).await;
    assert_completes(&gateway.gateway().await, "late").await;
}

#[tokio::test]
async fn the_pieces_of_a_message_are_one_message_in_the_task() {
    let events = vec![opening(), piece("Hel"), progress("thinking"), piece("lo"), status("COMPLETED")];
    let gateway = Agent::streaming(events, Value::Null).await.gateway().await;
    let task = gateway.client(Binding::Grpc).send(text("hi")).await;
    assert_eq!(history(&task), ["hi", "Hello", "thinking"]);
    assert_eq!(items(&task["history"][1]["parts"]).len(), 1);
}

#[tokio::test]
async fn chunks_stay_apart_if_they_differ_or_the_settings_say_so() {
    let labelled =
        with(chunk("c"), "artifactUpdate.artifact.parts", json!([{"text": "c", "mediaType": "text/html"}]));
    let two = with(chunk(""), "artifactUpdate.artifact.parts", json!([{"text": "d"}, {"text": "e"}]));
    let agent = Agent::streaming(
        vec![opening(), chunk("a"), chunk("b"), labelled, two, status("COMPLETED")],
        Value::Null,
    )
    .await;
    for (settings, parts) in
        [("", &["ab", "c", "d", "e"][..]), ("join_chunks = false", &["a", "b", "c", "d", "e"])]
    {
        let task = agent.gateway_with("", settings).await.client(Binding::Rest).send(text("hi")).await;
        let texts: Vec<_> = items(&task["artifacts"][0]["parts"]).iter().map(|part| &part["text"]).collect();
        assert_eq!(texts, parts);
    }
}

#[tokio::test]
async fn the_agents_task_adds_to_its_stream_and_takes_nothing_away() {
    let stored =
        with(with(task_with("COMPLETED", "lo"), "metadata.tokens", 2), "history", json!([saying("done")]));
    let events = vec![opening(), progress("working"), chunk("Hel"), chunk("lo"), status("COMPLETED")];
    let task =
        Agent::streaming(events, stored).await.gateway().await.client(Binding::Rest).send(text("hi")).await;
    assert_eq!((&*answer(&task), &task["metadata"]), ("Hello", &json!({"tokens": 2})));
    assert_eq!(history(&task), ["hi", "done"]);
}

#[tokio::test]
async fn a_stream_that_hides_a_failure_is_corrected_by_the_task() {
    let stored = with(task("FAILED"), "history", json!([saying("the model is overloaded")]));
    let gateway = Agent::streaming(vec![opening(), status("COMPLETED")], stored).await.gateway().await;
    let task = gateway.client(Binding::Rest).send(text("hi")).await;
    assert_eq!((state(&task), &*reason(&task)), ("FAILED", "the model is overloaded"));
}

#[tokio::test]
async fn a_broken_stream_that_the_task_cannot_complete_fails_and_keeps_what_it_had() {
    let gateway = Agent::streaming(vec![opening(), chunk("Hel")], task("COMPLETED")).await.gateway().await;
    let task = gateway.client(Binding::Rest).send(text("hi")).await;
    assert_eq!((state(&task), &*answer(&task)), ("FAILED", "Hel"));
    assert_eq!(gateway.dead_letter().await.0["kind"], "incomplete");
}

#[tokio::test]
async fn the_operator_sees_what_was_skipped_but_no_credential() {
    let unknown = json!({"artifactUpdated": {"text": format!("key-12345 {}", "x".repeat(5000))}});
    let agent =
        Agent::streaming(vec![opening(), unknown.clone(), unknown, done("ok")], task("COMPLETED")).await;
    let gateway = agent.gateway_with("", "headers = { X-Key = 'key-12345' }").await;
    assert_eq!(answer(&gateway.client(Binding::Rest).send(text("hi")).await), "ok");
    let records = skipped(&gateway).await;
    let [record] = &records[..] else { panic!("{records:?}") };
    let start = record["start"].as_str().unwrap();
    assert!(start.contains("artifactUpdated") && start.contains("*** xxx"), "{start}");
    assert!((4000..=4096).contains(&start.len()));
}

#[tokio::test]
async fn a_compressed_card_and_stream_are_read() {
    let agent = Agent::bare(|heard| {
        let content =
            if heard.target == CARD_PATH { card().to_string() } else { frames(&[opening(), done("ok")]) };
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(content.as_bytes()).unwrap();
        ([("content-encoding", "gzip")], encoder.finish().unwrap()).into_response()
    });
    assert_completes(&agent.await.gateway().await, "ok").await;
}

#[tokio::test]
async fn the_limit_for_replies_follows_message_size() {
    let agent = Agent::start(card(), |_| sse(&[done(&"x".repeat(49 << 20))])).await;
    for (size, expected) in [("32MiB", "FAILED"), ("64MiB", "COMPLETED")] {
        let gateway = agent.gateway_with("", &format!("[limits]\nmessage_size = '{size}'")).await;
        assert_eq!(state(&gateway.client(Binding::Rest).send(text("hi")).await), expected);
    }
}

#[tokio::test]
async fn a_list_as_data_stays_bare_only_between_legacy_ends() {
    let list = json!([{"kind": "data", "data": [1, 2]}]);
    let reply = with(task("COMPLETED"), "artifacts", json!([{"artifactId": "a", "parts": list}]));
    let agent = Agent::start(without_streaming(card_of("JSONRPC", "0.3")), move |_| result(&reply)).await;
    let gateway = Gateway::start(&format!("[agents.field]\nurl = '{}'", agent.url)).await;
    let sent = http::post(&gateway.at("/field"), legacy_send("message/send", list)).json().await;
    assert_eq!(agent.heard("message/send")[0].params["message"]["parts"][0]["data"], json!([1, 2]));

    let gateway = gateway.crash_and_restart().await;
    let get =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": sent["result"]["id"]}});
    let legacy = http::post(&gateway.at("/field"), get).json().await["result"].take();
    for task in [legacy, gateway.client(Binding::Grpc).get(&sent["result"]).await] {
        let part = &task["artifacts"][0]["parts"][0];
        assert_eq!((items(&part["data"]).len(), &part["metadata"]), (2, &Value::Null));
    }
}

#[tokio::test]
async fn json_rpcs_shapes_on_the_legacy_rest_routes_work_on_both_sides() {
    let agent = Agent::start(without_streaming(card_of("HTTP+JSON", "0.3")), |heard| {
        match heard.words().is_empty() {
            true => (::http::StatusCode::BAD_REQUEST, plain(&json!({"code": -32602, "message": "no parts"})))
                .into_response(),
            false => plain(&task_with("COMPLETED", "ok")),
        }
    });
    let gateway = agent.await.gateway().await;
    let params = legacy_text("message/send")["params"].take();
    let sent = http::post(&gateway.at("/v1/message:send"), params).json().await;
    let read = http::get(&gateway.at(&format!("/v1/tasks/{}", sent["id"].as_str().unwrap()))).json().await;
    for task in [sent, read] {
        assert_eq!(
            (&task["kind"], &task["status"]["state"], &*answer(&task)),
            (&json!("task"), &json!("completed"), "ok")
        );
    }
}

#[tokio::test]
async fn a_large_file_is_written_once_for_a_plain_client() {
    let parts = json!([{"text": "here"}, {"raw": "A".repeat(4 << 20)}]);
    let reply =
        json!({"task": with(task("COMPLETED"), "artifacts", json!([{"artifactId": "a", "parts": parts}]))});
    let gateway = Agent::streaming(vec![reply], Value::Null).await.gateway().await;
    let call = with(legacy_text("message/send"), "params.message", json!({"parts": [{"text": "hi"}]}));
    let response = http::post(&gateway.at("/field"), call).send().await;
    assert!((4 << 20..5 << 20).contains(&response.text.len()));
    assert_eq!(text_of(&response.json()["result"]), "here");
}

#[tokio::test]
async fn a_browser_that_resumes_an_ended_task_at_its_last_event_is_told_to_stop() {
    let gateway = Agent::streaming(vec![opening(), done("ok")], Value::Null).await.gateway().await;
    let mut events = gateway.client(Binding::Rest).open("SendStreamingMessage", text("hi")).await;
    let id = events.next().await["task"]["id"].take();
    while state(&events.next().await) != "COMPLETED" {}
    let url = gateway.at(&format!("/tasks/{}:subscribe", id.as_str().unwrap()));
    for (seen, status) in [(events.last_id.unwrap() - 1, 200), (events.last_id.unwrap(), 204)] {
        assert_eq!(http::get(&url).header("last-event-id", &seen.to_string()).send().await.status, status);
    }
}

#[tokio::test]
async fn pieces_under_one_id_are_joined_whether_in_statuses_or_in_the_stored_history() {
    let pieces = ["Once ", "upon ", "a ", "time"].map(|text| piece(text)["message"].take());
    let stored = with(task("COMPLETED"), "history", json!(pieces));
    let reports = pieces.iter().map(|it| with(status("WORKING"), "statusUpdate.status.message", it.clone()));
    let streamed = [vec![opening()], reports.collect(), vec![status("COMPLETED")]].concat();
    for events in [streamed[..1].to_vec(), streamed[..2].to_vec(), streamed[..3].to_vec(), streamed] {
        let gateway = Agent::streaming(events, stored.clone()).await.gateway().await;
        assert_eq!(
            history(&gateway.client(Binding::Rest).send(text("hi")).await),
            ["hi", "Once upon a time"]
        );
    }
}

#[tokio::test]
async fn a_message_in_pieces_that_breaks_off_fails_and_keeps_them() {
    let lone = |text| with(piece(text), "message.taskId", "");
    let unreadable = with(lone(""), "message.parts", 5);
    let in_task = vec![opening(), chunk("chart"), piece("The"), piece(" answer")];
    for events in [vec![lone("The"), lone(" answer"), unreadable], in_task] {
        let gateway = Agent::streaming(events, task_with("COMPLETED", "chart")).await.gateway().await;
        let task = gateway.client(Binding::Rest).send(text("hi")).await;
        assert_eq!((state(&task), history(&task)), ("FAILED", vec!["hi".into(), "The answer".into()]));
    }
}

#[tokio::test]
async fn a_replacement_that_a_break_has_lost_is_still_a_replacement() {
    let draft = with(chunk("abc"), "artifactUpdate.artifact.metadata.draft", true);
    for words in ["abc", "abcd"] {
        let artifacts = json!([{"artifactId": "a", "name": "final", "parts": [{"text": words}]}]);
        let stored = with(task("COMPLETED"), "artifacts", artifacts.clone());
        let gateway = Agent::streaming(vec![opening(), draft.clone()], stored).await.gateway().await;
        assert_eq!(gateway.client(Binding::Rest).send(text("hi")).await["artifacts"], artifacts);
    }
}

#[tokio::test]
async fn a_failed_task_has_the_metadata_of_the_agents_own() {
    let failed = with(status("FAILED"), "statusUpdate.metadata.code", "QUOTA");
    let agent =
        Agent::streaming(vec![opening(), failed], with(task("FAILED"), "metadata.code", "QUOTA")).await;
    assert_eq!(
        agent.gateway().await.client(Binding::Rest).send(text("hi")).await["metadata"]["code"],
        "QUOTA"
    );
}
