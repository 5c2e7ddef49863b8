//! Streams that are oddly framed, incomplete, chatty or absent.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

fn chunks_of(events: &[Value]) -> Vec<&Value> {
    events.iter().filter_map(|event| event.get("artifactUpdate")).collect()
}

#[tokio::test]
async fn what_a_stream_leaves_out_is_read_from_the_task() {
    for events in [
        vec![opening(), status("COMPLETED")],
        vec![status("COMPLETED")],
        vec![opening(), json!({"task": task("COMPLETED")})],
        vec![opening()],
        vec![opening(), chunk("Hel")],
        vec![opening(), chunk("Hel"), chunk("lo")],
    ] {
        println!("{events:?}");
        let agent = Agent::streaming(events, task_with("COMPLETED", "Hello")).await;
        assert_completes(&agent.gateway().await, "Hello").await;
    }
}

#[tokio::test]
async fn a_client_waits_for_the_end_though_the_agent_answers_at_once() {
    let reads = AtomicUsize::new(0);
    let agent = Agent::start(without_streaming(card()), move |heard| match &*heard.call {
        "SendMessage" => result(&json!({"task": task("SUBMITTED")})),
        _ => match reads.fetch_add(1, Relaxed) % 4 {
            0 => result(&task("SUBMITTED")),
            1 => result(&task_with("WORKING", "Hel")),
            2 => http_status(502),
            _ => result(&task_with("COMPLETED", "Hello")),
        },
    });
    assert_completes(&agent.await.gateway().await, "Hello").await;
}

#[tokio::test]
async fn a_stream_that_closes_early_is_subscribed_to_again() {
    let agent = Agent::start(card(), |heard| match &*heard.call {
        "SendStreamingMessage" => sse(&[opening(), chunk("Hel")]),
        "GetTask" => result(&task_with("WORKING", "Hel")),
        _ => sse(&[json!({"task": task_with("WORKING", "Hel")}), chunk("lo"), status("COMPLETED")]),
    });
    assert_completes(&agent.await.gateway().await, "Hello").await;
}

#[tokio::test]
async fn an_agent_without_a_usable_subscribe_is_polled() {
    let refusals: [fn() -> Response; 4] =
        [no_such_method, || http_status(404), || sse(&[]), || sse(&[chunk("lo")])];
    for refuse in refusals {
        let reads = AtomicUsize::new(0);
        let agent = Agent::start(card(), move |heard| match &*heard.call {
            "SendStreamingMessage" => sse(&[opening(), chunk("Hel")]),
            "GetTask" if reads.fetch_add(1, Relaxed) % 3 < 2 => result(&task_with("WORKING", "Hel")),
            "GetTask" => result(&task_with("COMPLETED", "Hello")),
            _ => refuse(),
        });
        assert_completes(&agent.await.gateway().await, "Hello").await;
    }
}

#[tokio::test]
async fn events_may_change_their_dialect_in_mid_stream() {
    let artifact = json!({"artifactId": "a", "parts": [{"kind": "text", "text": "Hel"}]});
    let snake = json!({"artifact_id": "a", "parts": [{"type": "text", "text": "lo"}]});
    let events = vec![
        opening(),
        json!({"kind": "status-update", "status": {"state": "TASK_STATE_WORKING"}}),
        json!({"kind": "artifact-update", "taskId": "t", "artifact": artifact}),
        json!({"artifact_update": {"task_id": "t", "artifact": snake, "append": true, "last_chunk": true}}),
        json!({"taskId": "t", "status": {"state": "completed"}, "final": true}),
    ];
    assert_completes(&Agent::streaming(events, Value::Null).await.gateway().await, "Hello").await;
}

#[tokio::test]
async fn any_framing_is_read_and_the_client_always_gets_sse() {
    let results = || [opening(), chunk("Hé"), chunk("llo"), status("COMPLETED")].map(|it| envelope(&it));
    let each = |frame: fn(&Value) -> String| results().iter().map(frame).collect::<String>();
    for (content_type, text) in [
        ("application/x-ndjson", each(|it| format!("{it}\n"))),
        ("text/event-stream", each(|it| format!("{it}\r\n\r\n"))),
        ("text/event-stream", each(|it| format!(": ping\r\rid: 1\revent: update\rretry: 9\rdata:{it}\r\r"))),
        (
            "text/event-stream",
            each(|it| format!("data: {}\n\n", format!("{it:#}").replace('\n', "\ndata: "))),
        ),
        ("text/event-stream", each(|it| format!("data: {it}\n"))),
        ("text/event-stream", each(|it| format!("event: ping\ndata: alive\n\ndata:\n\ndata: {it}\n\n"))),
        ("text/plain", format!("\u{feff}{}", each(|it| format!("data: {it}\n\n")).trim_end())),
        ("application/json", format!("{:#}", envelope(&done("Héllo")))),
    ] {
        println!("{text:?}");
        let gateway = Agent::start(card(), move |_| body(content_type, text.clone())).await.gateway().await;
        assert_completes(&gateway, "Héllo").await;
        let ours = http::post(&gateway.at("/message:stream"), super::text("hi")).send().await;
        assert_eq!(ours.header("content-type"), "text/event-stream");
    }
}

#[tokio::test]
async fn an_event_of_12_mb_reaches_every_binding() {
    let large = "x".repeat(12_000_000);
    let reply = frames(&[opening(), chunk("…"), status("COMPLETED")]).replace('…', &large);
    let gateway =
        Agent::start(card(), move |_| body("text/event-stream", reply.clone())).await.gateway().await;
    let task = gateway.client(Binding::Grpc).send(text("hi")).await;
    assert!(answer(&task) == large && answer(&gateway.client(Binding::Rest).get(&task).await) == large);
}

#[tokio::test]
async fn a_message_in_pieces_is_one_reply() {
    let piece = |parts| json!({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": parts}});
    let pieces = [json!([]), json!([{"text": "Hel"}]), json!([{"text": "lo"}]), Value::Null].map(piece);
    let gateway = Agent::streaming(pieces.into(), Value::Null).await.gateway().await;
    for client in gateway.clients() {
        assert_eq!(text_of(&client.call("SendMessage", text("hi")).await["message"]), "Hello");
        let replies: Vec<_> =
            stream(&client, text("hi")).await.iter().map(|it| text_of(&it["message"])).collect();
        assert_eq!(replies, ["Hello"]);
    }
}

#[tokio::test]
async fn thousands_of_progress_reports_are_relayed_and_kept() {
    let words: Vec<_> = (0..2000).map(|word| word.to_string()).collect();
    let reports = words.iter().map(|word| progress(word));
    let events = [opening()].into_iter().chain(reports).chain([chunk("ok"), status("COMPLETED")]).collect();
    let gateway = Agent::streaming(events, Value::Null).await.gateway().await;
    let client = gateway.client(Binding::JsonRpc);
    let events = stream(&client, text("hi")).await;
    let relayed = events.iter().map(|event| reason(&event["statusUpdate"])).filter(|word| !word.is_empty());
    assert_eq!(relayed.collect::<Vec<_>>(), words);

    let task = client.get(&events[0]["task"]).await;
    assert_eq!((items(&task["history"]).len(), &*text_of(&task["history"][0])), (2001, "hi"));
    assert_eq!(answer(&task), "ok");
}

#[tokio::test]
async fn chunks_make_one_artifact_that_the_first_of_them_creates() {
    let noted = |text, key: &str| with(chunk(text), &format!("artifactUpdate.artifact.metadata.{key}"), true);
    let last = with(noted("", "z"), "artifactUpdate.lastChunk", true);
    let events = vec![opening(), noted("Hel", "x"), noted("lo", "y"), last, status("COMPLETED")];
    let gateway = Agent::streaming(events, Value::Null).await.gateway().await;
    for client in gateway.clients() {
        let events = stream(&client, text("hi")).await;
        let flags = chunks_of(&events).into_iter().map(|it| (it["append"] == true, it["lastChunk"] == true));
        assert_eq!(flags.collect::<Vec<_>>(), [(false, false), (true, false), (true, true)]);

        let parts = json!([{"text": "Hello"}]);
        let whole = json!({"artifactId": "a", "parts": parts, "metadata": {"x": true, "y": true, "z": true}});
        assert_eq!(items(&client.get(&events[0]["task"]).await["artifacts"]), [whole]);
    }
}

#[tokio::test]
async fn text_that_is_both_reported_and_delivered_is_in_the_answer_once() {
    let repeated = with(status("COMPLETED"), "statusUpdate.status.message", saying("Hello"));
    for last in [status("COMPLETED"), repeated, done("Hello")] {
        let events = vec![opening(), progress("Hello"), chunk("Hello"), last];
        let gateway = Agent::streaming(events, Value::Null).await.gateway().await;
        assert_completes(&gateway, "Hello").await;

        let message = json!({"role": "user", "parts": [{"type": "text", "text": "hi"}]});
        let call =
            json!({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}});
        assert_eq!(text_of(&http::post(&gateway.url, call).json().await["result"]), "Hello");
    }
}

#[tokio::test]
async fn a_character_that_is_cut_between_two_chunks_arrives_whole() {
    let in_halves = |json: String| json.replace('<', r"\ud83d").replace('>', r"\ude00");
    let events =
        in_halves(frames(&[opening(), chunk("a<"), chunk(">b"), progress("<"), status("COMPLETED")]));
    let parts = json!([{"artifactId": "a", "parts": [{"text": "a<"}, {"text": ">b"}]}]);
    let whole =
        in_halves(envelope(&json!({"task": with(task("COMPLETED"), "artifacts", parts)})).to_string());
    for (card, answer) in [(card(), events), (without_streaming(card()), whole)] {
        let agent = Agent::start(card, move |_| body("text/event-stream", answer.clone())).await;
        assert_completes(&agent.gateway().await, "a😀b").await;
    }
}
