//! Nulls, times, states and numbers as agents really write them.

use super::*;

/// A gateway whose agent answers a message with the task that `write` makes of the message's text.
async fn answering(write: fn(&str) -> String) -> Gateway {
    let agent = Agent::start(without_streaming(card()), move |heard| match &*heard.call {
        "SendMessage" => {
            body("application/json", format!(r#"{{"result": {{"task": {}}}}}"#, write(&heard.words())))
        }
        _ => result(&task_with("COMPLETED", "read later")),
    });
    agent.await.gateway().await
}

#[tokio::test]
async fn null_is_absent() {
    let part =
        json!({"text": "ok", "raw": null, "url": null, "data": null, "metadata": null, "mediaType": null});
    let artifact = json!({"artifactId": "a", "name": null, "extensions": null, "parts": [part]});
    let status = json!({"state": "TASK_STATE_COMPLETED", "message": null, "timestamp": null});
    let task =
        json!({"id": "t", "contextId": null, "status": status, "artifacts": [artifact], "history": null});
    let reply =
        json!({"id": null, "error": null, "result": {"message": null, "task": task, "statusUpdate": null}});
    let gateway = Agent::start(card(), move |_| plain(&reply)).await.gateway().await;
    assert_completes(&gateway, "ok").await;

    let nulls = ["message.contextId", "message.taskId", "message.metadata", "configuration", "metadata"];
    let params = nulls.into_iter().fold(text("hi"), |params, path| with(params, path, Value::Null));
    let task = gateway.client(Binding::JsonRpc).send(params).await;
    assert_eq!(task["artifacts"], json!([{"artifactId": "a", "parts": [{"text": "ok"}]}]));
    assert!(task["contextId"].as_str().is_some_and(|id| !id.is_empty()));
}

#[tokio::test]
async fn an_oddity_beside_the_result_does_not_cost_the_result() {
    let with_oddity =
        |oddity: &str| task_with("COMPLETED", "ok").to_string().replacen('{', &format!("{{{oddity},"), 1);
    let gateway = answering(with_oddity).await;
    for oddity in [
        r#""metadata": {"half": "\ud83d"}"#,
        r#""history": [{"role": "assistant", "content": "hi"}]"#,
        r#""history": [{"role": 2, "messageId": 7, "parts": [{"kind": "text", "text": null}]}]"#,
        r#""history": [{"role": "agent", "parts": [{"type": "thought", "words": "hm"}]}]"#,
        r#""kind": "Task", "createdAt": 7, "usage": {"tokens": [1]}"#,
    ] {
        let task = gateway.client(Binding::Grpc).send(text(oddity)).await;
        assert_eq!(answer(&task), "ok", "{task}");
    }
}

#[tokio::test]
async fn no_timestamp_fails_a_task_and_the_client_gets_a_valid_one() {
    let stamped = |time: &str| {
        with(task_with("COMPLETED", "ok"), "status.timestamp", time.parse::<Value>().unwrap()).to_string()
    };
    let gateway = answering(stamped).await;
    let texts =
        ["2027-01-02T08:11:22.330200", "2027-01-02 08:11:22+01:00", "2027-13-45T99:00:00Z", "now", ""];
    let others = [json!(1_798_877_482.5), json!({"seconds": 1}), json!([2027, 1, 2])];
    for time in texts.map(Value::from).into_iter().chain(others) {
        for client in gateway.clients() {
            let task = client.send(text(&time.to_string())).await;
            let ours = task["status"]["timestamp"].as_str().unwrap();
            assert!(ours.ends_with('Z') && ours.parse::<jiff::Timestamp>().is_ok(), "{task}");
            assert_eq!(answer(&task), "ok", "{task}");
        }
    }
}

#[tokio::test]
async fn a_state_is_taken_for_the_nearest_one_and_an_unknown_one_ends_nothing() {
    let gateway = answering(|name| with(task_with("", "read"), "status.state", name).to_string()).await;
    let client = gateway.client(Binding::Grpc);
    for (name, nearest) in [
        ("completed", "COMPLETED"),
        ("Completed", "COMPLETED"),
        ("cancelled", "CANCELED"),
        ("TASK_STATE_CANCELLED", "CANCELED"),
        ("input_required", "INPUT_REQUIRED"),
        ("input-required", "INPUT_REQUIRED"),
        ("FAILED", "FAILED"),
    ] {
        let task = client.send(text(name)).await;
        assert_eq!((state(&task), &*answer(&task)), (nearest, "read"), "{name}");
    }
    for name in ["waiting", "unknown", "TASK_STATE_PAUSED", "in_progress", "99"] {
        assert_eq!(answer(&client.send(text(name)).await), "read later", "{name}");
    }
}

#[tokio::test]
async fn data_and_metadata_pass_unchanged_both_ways() {
    const DATA: &str = r#"{"revision":1,"id":9007199254740993,"ratio":1.0,"kind":"task","parts":null}"#;
    let part = format!(r#"{{"data":{DATA},"metadata":{{"adk_type":"function_call"}}}}"#);
    let with_part = |holder: Value| holder.to_string().replace(r#"{"text":"…"}"#, &part);
    let reply = with_part(envelope(&done("…")));
    for version in ["1.0", "0.3"] {
        let reply = reply.clone();
        let agent =
            Agent::start(card_of("JSONRPC", version), move |_| body("application/json", reply.clone())).await;
        let gateway = agent.gateway().await;
        let sent = http::post(&gateway.at("/message:send"), with_part(text("…"))).send().await;
        assert_eq!(sent.text.matches(&part).count(), 2, "in the history and the artifact: {}", sent.text);

        let heard = agent.heard("").pop().unwrap().params["message"]["parts"][0].take();
        assert_eq!(heard["data"], DATA.parse::<Value>().unwrap());
        assert_eq!(heard["metadata"]["adk_type"], "function_call");
    }
}

#[tokio::test]
async fn extensions_reach_an_agent_that_knows_only_one_name_for_their_header() {
    for (version, name) in [("1.0", "a2a-extensions"), ("0.3", "x-a2a-extensions")] {
        let agent = Agent::start(card_of("JSONRPC", version), move |heard| {
            let mut reply = sse(&[done("ok")]);
            reply.headers_mut().insert(name, heard.header(name).parse().unwrap());
            reply
        });
        let gateway = agent.await.gateway().await;
        for client in gateway.clients() {
            for ours in ["a2a-extensions", "x-a2a-extensions"] {
                let reply = client.with_header(ours, "urn:a").open("SendMessage", text("hi")).await;
                assert_eq!(reply.headers[ours], "urn:a");
            }
        }
    }
}
