//! Agents older than 1.0, and cards that are wrong about their version.

use super::*;
use crate::protocol::v03;

fn legacy_card(version: Option<&str>, transport: &str, streaming: bool) -> Json {
    json!({
        "name": "old", "url": "http://localhost/", "protocolVersion": version, "preferredTransport": transport,
        "capabilities": {"streaming": streaming}, "skills": [{"id": "s", "name": "s", "tags": null}],
    })
}

fn result(result: &Json) -> Scripted {
    ok(&json!({"jsonrpc": "2.0", "id": "1", "result": result}))
}

fn error(status: u16, code: i32) -> Scripted {
    text(status, json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": "no"}}).to_string())
}

/// A send with no message only confirms that a method is missing, and is left out.
fn real_calls(server: &Server) -> Vec<Seen> {
    let is_empty_send = |seen: &Seen| {
        let method = seen.method().to_lowercase();
        (method.contains("send") || method.contains("stream"))
            && seen.json()["params"]["message"]["parts"].is_null()
    };
    server.calls().into_iter().filter(|seen| !is_empty_send(seen)).collect()
}

fn methods(server: &Server) -> Vec<String> {
    real_calls(server).iter().map(Seen::method).collect()
}

#[tokio::test]
async fn a_0_3_agent_is_reached_on_every_binding_whatever_its_card_claims() {
    for (binding, claimed) in BINDINGS.into_iter().flat_map(|binding| [(binding, "0.3.0"), (binding, "1.0")])
    {
        let answer = |seen: &Seen| match (seen.line.as_str(), seen.method().as_str()) {
            (_, "message/stream") => result(
                &json!({"kind": "task", "id": "t", "contextId": "c", "status": {"state": "completed"}}),
            ),
            ("POST /v1/message:stream" | "POST /a2a.v1.A2AService/SendStreamingMessage", _) => {
                seen.answer(&[v03::StreamResponse::from(done())], None)
            }
            _ => seen.refuse(ErrorKind::MethodNotFound),
        };
        let (server, remote) = agent(legacy_card(Some(claimed), binding.card_name(), true), answer).await;
        assert_eq!(outcomes(&remote).await, [Ok(done())], "{binding} {claimed}");
        let before = server.calls().len();
        assert_eq!(outcomes(&remote).await, [Ok(done())]);
        assert_eq!(server.calls().len(), before + 1);
        assert_eq!(before == 1, claimed == "0.3.0");
        assert_eq!(server.calls()[before].headers["a2a-version"], "0.3");
        assert!(remote.describe().unwrap().starts_with(&format!("{binding} 0.3 at")));
    }
}

#[tokio::test]
async fn a_0_1_agent_gets_its_ids_from_the_gateway_and_is_remembered() {
    for (status, unknown_method) in [(200, -32601), (400, -32600)] {
        let (server, remote) = agent(legacy_card(Some("0.3.0"), "JSONRPC", true), move |seen| {
            let event =
                json!({"id": seen.json()["params"]["id"], "status": {"state": "completed"}, "final": true});
            if seen.method() == "tasks/sendSubscribe" {
                result(&event)
            } else {
                error(status, unknown_method)
            }
        })
        .await;
        let (first, second) =
            (outcomes(&remote).await.remove(0).unwrap(), outcomes(&remote).await.remove(0).unwrap());
        assert_eq!(
            methods(&server),
            ["message/stream", "message/send", "tasks/sendSubscribe", "tasks/sendSubscribe"]
        );
        let params = &real_calls(&server)[2].json()["params"];
        assert_eq!(first.ids(), (params["id"].as_str().unwrap(), params["sessionId"].as_str().unwrap()));
        assert_ne!(first.ids().0, second.ids().0);
        assert!(remote.keeps_tasks());
    }
}

#[tokio::test]
async fn ids_that_were_made_up_for_0_1_reach_no_other_version() {
    let answer = |seen: &Seen| {
        if seen.method() == "SendMessage" { seen.updates(&[done()]) } else { error(200, -32601) }
    };
    let (server, remote) = agent(legacy_card(None, "JSONRPC", false), answer).await;
    assert_eq!(outcomes(&remote).await, [Ok(done())]);
    assert_eq!(methods(&server), ["message/send", "tasks/send", "SendMessage"]);
    assert_eq!(real_calls(&server)[2].request::<SendMessageRequest>().message, hello().message);
    assert!(remote.keeps_tasks());
}

#[tokio::test]
async fn a_versionless_agent_gets_only_messages_and_keeps_tasks_once_it_has_shown_one() {
    let message = json!({"role": "agent", "parts": [{"type": "text", "text": "hi"}], "messageId": "r"});
    let task = json!({"id": "t", "status": {"state": "completed"}});
    for (answer, is_task) in [(message, false), (task, true)] {
        let (server, remote) = agent(legacy_card(None, "JSONRPC", false), move |_| result(&answer)).await;
        assert!(remote.keeps_tasks(), "nothing is known yet");
        remote.card().await.unwrap();
        assert!(!remote.keeps_tasks());
        for _ in 0..2 {
            assert!(matches!(outcomes(&remote).await[..], [Ok(_)]));
            assert_eq!(remote.keeps_tasks(), is_task);
        }
        assert_eq!(methods(&server), ["message/send"; 2]);
        let params: Vec<_> = server.calls().iter().map(|seen| seen.json()["params"].take()).collect();
        assert_eq!(params[0]["message"]["parts"][0]["type"], "text");
        assert_eq!(
            [0, 1].map(|call| params[call]["configuration"]["blocking"].as_bool()),
            [Some(true), Some(!is_task)]
        );
    }
}

#[tokio::test]
async fn a_task_is_not_called_missing_until_every_likely_route_was_asked() {
    let (_server, remote) = agent(card(Binding::Rest, true), |seen| match seen.line.as_str() {
        "GET /v1/tasks/t" => seen.answer(&[v03::Task::from(task(TaskState::Working))], None),
        _ => text(404, r#"{"detail":"Not Found"}"#),
    })
    .await;
    assert_eq!(remote.get_task("t".into(), Call::default()).await.unwrap(), task(TaskState::Working));
}

#[tokio::test]
async fn an_invalid_request_on_a_proven_route_is_the_agents_last_word() {
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let (server, remote) = agent(card(Binding::JsonRpc, true), move |seen| {
        if calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0 {
            seen.updates(&[done()])
        } else {
            error(200, -32600)
        }
    })
    .await;
    assert_eq!(outcomes(&remote).await, [Ok(done())]);
    assert_error(&send_error(&remote).await, "InvalidRequest", "no");
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test]
async fn results_are_read_by_their_shape() {
    let flat = json!({"kind": "status-update", "taskId": "t", "status": {"state": "TASK_STATE_WORKING"}});
    for body in [json!({"result": flat}), flat] {
        for binding in [Binding::JsonRpc, Binding::Rest] {
            let body = body.clone();
            let (_server, remote) = agent(card(binding, true), move |_| ok(&body)).await;
            assert_eq!(outcomes(&remote).await.remove(0).unwrap().state(), Some(TaskState::Working));
            assert_eq!(
                remote.get_task("t".into(), Call::default()).await.unwrap().state(),
                TaskState::Working
            );
        }
    }
}

#[tokio::test]
async fn an_agent_older_than_1_0_is_never_subscribed_to() {
    for (claimed, asked) in [("0.3.0", &[][..]), ("1.0", &["SubscribeToTask"])] {
        let (server, remote) =
            agent(legacy_card(Some(claimed), "JSONRPC", true), |_| error(200, -32601)).await;
        let refusal = remote.subscribe("t".into(), Call::default()).await.err().unwrap();
        assert_error(&refusal, "UnsupportedOperation", "subscrib");
        assert_eq!(methods(&server), asked);
    }
}
