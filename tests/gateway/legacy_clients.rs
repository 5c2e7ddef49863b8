//! Clients of A2A 0.3, 0.2, 0.1 and the plain dialect, in front of a 1.0 agent that is called over gRPC.

use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::*;

/// A JSON-RPC call with no version header, as every old client sends it.
fn rpc(rig: &Rig, method: &str, params: Value) -> http::Request {
    let call = with(json!({"jsonrpc": "2.0", "id": "q1", "method": method}), "params", params);
    http::post(&rig.gateway.at("/grpc"), call)
}

async fn result(request: http::Request) -> Value {
    let mut reply = request.json().await;
    reply.get_mut("result").map(Value::take).unwrap_or_else(|| panic!("{reply}"))
}

async fn results(request: http::Request) -> Vec<Value> {
    request.send().await.events().into_iter().map(|mut event| event["result"].take()).collect()
}

fn v03_text(words: &str) -> Value {
    let (id, parts) = (uuid::Uuid::new_v4(), json!([{"kind": "text", "text": words}]));
    json!({"message": {"kind": "message", "messageId": id, "role": "user", "parts": parts}})
}

fn plain_text(words: &str) -> Value {
    json!({"message": {"role": "user", "parts": [{"type": "text", "text": words}]}})
}

fn proto_text(words: &str) -> Value {
    json!({"message": {"messageId": uuid::Uuid::new_v4(), "role": "ROLE_USER", "content": [{"text": words}]}})
}

/// Checks that the last of the statuses, and no other, is marked final.
#[track_caller]
fn assert_ends_with(statuses: &[&Value], wanted: &str) {
    let (last, earlier) = statuses.split_last().unwrap();
    assert_eq!((state(last), &last["final"]), (wanted, &json!(true)));
    assert!(earlier.iter().all(|event| event["final"] != true), "{earlier:?}");
}

#[tokio::test]
async fn a_task_begun_in_1_0_is_continued_in_0_3() {
    let rig = Rig::start().await;
    let modern = rig.gateway.client(Binding::Grpc).of_agent("grpc");
    let task = modern.send(text("ask")).await;
    let read = result(rpc(&rig, "tasks/get", json!({"id": task["id"]}))).await;
    assert_eq!((&read["kind"], state(&read)), (&json!("task"), "input-required"));

    let events =
        results(rpc(&rig, "message/stream", with(v03_text("this"), "message.taskId", task["id"].clone())))
            .await;
    assert_ends_with(&events.iter().collect::<Vec<_>>(), "completed");
    assert_eq!(answer(&modern.get(&task).await), "this");
}

#[tokio::test]
async fn a_0_3_client_sends_without_waiting_and_cancels() {
    let rig = Rig::start().await;
    let task =
        result(rpc(&rig, "message/send", with(v03_text("hold"), "configuration.blocking", false))).await;
    let following = rpc(&rig, "tasks/resubscribe", json!({"id": task["id"]})).open().await;
    assert_eq!(state(&result(rpc(&rig, "tasks/cancel", json!({"id": task["id"]}))).await), "canceled");
    let events = http::Response::read(following).await.events();
    assert_ends_with(&events.iter().map(|event| &event["result"]).collect::<Vec<_>>(), "canceled");
}

#[tokio::test]
async fn a_replayed_stream_still_ends_with_a_final_status() {
    let (rig, params) = (Rig::start().await, v03_text("hi"));
    assert_eq!(answer(&result(rpc(&rig, "message/send", params.clone())).await), "hi");
    let events = results(rpc(&rig, "message/stream", params)).await;
    assert_ends_with(&events.iter().collect::<Vec<_>>(), "completed");
}

#[tokio::test]
async fn an_error_in_place_of_a_legacy_stream_comes_as_one_event() {
    let rig = Rig::start().await;
    for (method, params, code) in [
        ("tasks/resubscribe", json!({"id": "t"}), -32001),
        ("message/stream", json!({}), -32602),
        ("tasks/sendSubscribe", json!({"id": "t"}), -32602),
    ] {
        let response = rpc(&rig, method, params).send().await;
        assert_eq!((response.status, response.header("content-type")), (200, "text/event-stream"));
        let [event] = &response.events()[..] else { panic!("{response:?}") };
        assert_eq!((&event["id"], &event["error"]["code"]), (&json!("q1"), &json!(code)));
    }
    assert_eq!(rpc(&rig, "tasks/get", json!({"id": "t"})).json().await["error"]["code"], -32001);
}

#[tokio::test]
async fn a_plain_client_finds_its_answer_in_parts_and_a_failure_in_an_error() {
    let rig = Rig::start().await;
    for (words, wanted) in [("hi", "hi"), ("reply", "hello"), ("ask", "what?")] {
        let reply = result(rpc(&rig, "message/send", plain_text(words))).await;
        assert_eq!(
            (&reply["role"], &reply["parts"][0]["type"], &*text_of(&reply)),
            (&json!("agent"), &json!("text"), wanted)
        );
    }
    let failed = rpc(&rig, "message/send", plain_text("fail")).json().await;
    assert_eq!((&failed["id"], failed.get("result")), (&json!("q1"), None));
    Fault::from_json(&failed["error"]).is("INTERNAL_ERROR", "as told");
}

#[tokio::test]
async fn a_0_1_client_names_its_tasks_and_is_answered_in_0_1() {
    let rig = Rig::start().await;
    let send = |id: &str, words| with(with(plain_text(words), "id", id), "sessionId", "s");
    let seen = |task: &Value| json!([task["id"], task["sessionId"], task.get("kind"), state(task)]);
    let asking = json!(["mine", "s", null, "input-required"]);
    assert_eq!(seen(&result(rpc(&rig, "tasks/send", send("mine", "ask"))).await), asking);
    assert_eq!(seen(&result(rpc(&rig, "tasks/get", json!({"id": "mine"}))).await), asking);
    let waiting = results(rpc(&rig, "tasks/resubscribe", json!({"id": "mine"}))).await;
    assert_eq!((&waiting[0]["id"], state(&waiting[0])), (&json!("mine"), "input-required"));

    let events = results(rpc(&rig, "tasks/sendSubscribe", send("mine", "this"))).await;
    assert!(events.iter().all(|event| event["id"] == "mine"), "{events:?}");
    assert_eq!(events.iter().map(|event| text_of(&event["artifact"])).collect::<String>(), "this");
    assert_ends_with(&events.iter().collect::<Vec<_>>(), "completed");

    result(rpc(&rig, "tasks/send", send("other", "ask"))).await;
    let canceled = result(rpc(&rig, "tasks/cancel", json!({"id": "other"}))).await;
    assert_eq!(seen(&canceled), json!(["other", "s", null, "canceled"]));
}

#[tokio::test]
async fn only_its_content_marks_a_0_1_message_as_a_retry() {
    let rig = Rig::start().await;
    let send = async |words| {
        let response = rpc(&rig, "tasks/send", with(plain_text(words), "id", "mine")).send().await;
        let task = response.json()["result"].take();
        (state(&task).to_owned(), task["sessionId"].clone(), response.header("a2a-replayed") == "true")
    };
    let (_, session, _) = send("ask").await;
    for (words, state, is_retry) in [
        // The same words after a new question are a new answer.
        ("ask", "input-required", false),
        ("ask", "input-required", false),
        ("this", "completed", false),
        ("this", "completed", true),
        // The name passes to a new task of the same session.
        ("fail", "failed", false),
        ("fail", "failed", true),
    ] {
        assert_eq!(send(words).await, (state.to_owned(), session.clone(), is_retry), "{words}");
    }
    assert_eq!(state(&result(rpc(&rig, "tasks/get", json!({"id": "mine"}))).await), "failed");
}

#[tokio::test]
async fn a_0_1_task_without_an_id_is_continued_under_the_one_in_its_answer() {
    let rig = Rig::start().await;
    let id = result(rpc(&rig, "tasks/send", plain_text("ask"))).await["id"].take();
    result(rpc(&rig, "tasks/send", with(plain_text("this"), "id", id.clone()))).await;
    assert_eq!(state(&result(rpc(&rig, "tasks/get", json!({"id": id}))).await), "completed");
}

#[tokio::test]
async fn a_0_3_client_manages_webhooks_over_json_rpc_and_rest() {
    let gateway = Gateway::start("push.allow = ['127.0.0.1']").await;
    let (_socket, url) = closed_port();
    let task = gateway.client(Binding::Rest).send(text("summarize: Yes.")).await;
    let call = |verb: &str, params: Value| {
        let method = format!("tasks/pushNotificationConfig/{verb}");
        result(http::post(
            &gateway.url,
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        ))
    };
    let config = json!({"taskId": task["id"], "pushNotificationConfig": {"id": "w", "url": url}});
    assert_eq!(call("set", config.clone()).await, config);
    assert_eq!(call("get", json!({"id": task["id"]})).await, config);

    let name = format!("tasks/{}/pushNotificationConfigs/w", task["id"].as_str().unwrap());
    assert_eq!(http::get(&gateway.at(&format!("/v1/{name}"))).json().await["name"], name);
    http::request(::http::Method::DELETE, &gateway.at(&format!("/v1/{name}"))).json().await;
    assert_eq!(call("list", json!({"id": task["id"]})).await, json!([]));
}

#[tokio::test]
async fn a_0_3_client_holds_a_conversation_over_rest() {
    let rig = Rig::start().await;
    let at = |path: &str| rig.gateway.at(&format!("/grpc/v1{path}"));
    let task = http::post(&at("/message:send"), proto_text("ask")).json().await["task"].take();
    assert_eq!(task["status"]["message"]["content"][0]["text"], "what?");
    let path = format!("/tasks/{}", task["id"].as_str().unwrap());

    let follow_up = with(proto_text("ask again"), "message.taskId", task["id"].clone());
    let events = http::post(&at("/message:stream"), follow_up).send().await.events();
    assert_ends_with(
        &events.iter().map(|event| &event["statusUpdate"]).collect::<Vec<_>>(),
        "INPUT_REQUIRED",
    );
    http::post(&at(&format!("{path}:cancel")), "").json().await;
    assert_eq!(state(&http::get(&at(&path)).json().await), "CANCELLED");

    let missing = http::get(&at("/tasks/t:subscribe")).send().await;
    assert_eq!((missing.status, &missing.json()["code"]), (404, &json!(-32001)));
}

/// As much of package `a2a.v1` as the test below needs, written apart from the gateway's own.
mod v03 {
    macro_rules! messages {
        ($($name:ident { $($(#[$wire:meta])* $field:ident: $type:ty,)* })*) => {
            $(#[derive(Clone, PartialEq, prost::Message)] pub struct $name { $($(#[$wire])* pub $field: $type,)* })*
        };
    }

    messages! {
        Text { #[prost(string, tag = "1")] text: String, }
        Message {
            #[prost(string, tag = "1")] id: String,
            #[prost(int32, tag = "4")] role: i32,
            #[prost(message, repeated, tag = "5")] content: Vec<Text>,
        }
        Send { #[prost(message, tag = "1")] request: Option<Message>, }
        Status { #[prost(bool, tag = "4")] is_final: bool, }
        Event {
            #[prost(message, tag = "1")] task: Option<Text>,
            #[prost(message, tag = "3")] status: Option<Status>,
        }
    }
}

#[tokio::test]
async fn a_0_3_grpc_client_reaches_the_default_agent_or_the_one_in_its_metadata() {
    let rig = Rig::start().await;
    for (metadata, agent) in [("", "jsonrpc"), ("grpc", "grpc")] {
        let content = vec![v03::Text { text: "hi".into() }];
        let send = v03::Send { request: Some(v03::Message { id: "m".into(), role: 1, content }) };
        let headers =
            ::http::HeaderMap::from_iter([("a2a-agent".parse().unwrap(), metadata.parse().unwrap())]);
        let opened =
            grpc::call(&rig.gateway.url, "a2a.v1.A2AService/SendStreamingMessage", headers, send).await;
        let events: Vec<v03::Event> = patiently(opened.unwrap().1.map(Result::unwrap).collect()).await;
        assert_eq!(events.last().unwrap().status, Some(v03::Status { is_final: true }));
        let task = json!({"id": events[0].task.as_ref().unwrap().text});
        assert_eq!(answer(&rig.gateway.client(Binding::Rest).of_agent(agent).get(&task).await), "hi");
    }
    let name = prost::Message::encode_to_vec(&v03::Text { text: "tasks/t".into() });
    let status = grpc::call_raw(&rig.gateway.url, "a2a.v1.A2AService/GetTask", &name).await;
    Fault::from(&status).is("TASK_NOT_FOUND", "TaskNotFoundError");
}

#[tokio::test]
async fn a_card_is_hybrid_unless_1_0_is_asked_for() {
    let rig = Rig::start().await;
    let fetch = |path: &str| http::get(&rig.gateway.at(path));
    for (path, transports) in [
        ("/.well-known/agent-card.json", &["JSONRPC", "HTTP+JSON", "GRPC"][..]),
        ("/.well-known/agent.json", &["JSONRPC", "HTTP+JSON"]),
        ("/rest/.well-known/agent-card.json", &["JSONRPC", "HTTP+JSON"]),
        ("/rest/v1/card", &["JSONRPC", "HTTP+JSON"]),
    ] {
        let card = fetch(path).json().await;
        let offered: Vec<_> =
            items(&card["additionalInterfaces"]).iter().map(|it| it["transport"].as_str().unwrap()).collect();
        assert_eq!(offered, transports, "{path}");
        assert_eq!(card["url"], card["additionalInterfaces"][0]["url"]);
    }
    let pure = fetch("/.well-known/agent-card.json").header("a2a-version", "1.0").json().await;
    assert_eq!((pure.get("url"), pure.get("protocolVersion")), (None, None));

    assert_eq!(fetch("/rest/agent/authenticatedExtendedCard").send().await.json()["code"], -32007);
    assert_eq!(
        rpc(&rig, "agent/getAuthenticatedExtendedCard", json!({})).json().await["error"]["code"],
        -32007
    );
}
