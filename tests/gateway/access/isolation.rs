//! Every operation, on every binding, in every dialect: strangers are refused, and callers never meet.

use ::http::Method;
use serde_json::{Value, json};

use super::*;

const MISSING: &str = "01890000-0000-7000-8000-000000000000";
const HOOK: &str = "http://127.0.0.1:1/hook";

/// The operations that name a task, as 1.0 has them.
fn modern_calls(id: &str) -> Vec<(&'static str, Value)> {
    vec![
        ("SendMessage", with(text("more"), "message.taskId", id)),
        ("SendStreamingMessage", with(text("more"), "message.taskId", id)),
        ("GetTask", json!({"id": id})),
        ("CancelTask", json!({"id": id})),
        ("SubscribeToTask", json!({"id": id})),
        ("CreateTaskPushNotificationConfig", json!({"taskId": id, "url": HOOK})),
        ("GetTaskPushNotificationConfig", json!({"taskId": id, "id": "h"})),
        ("ListTaskPushNotificationConfigs", json!({"taskId": id})),
        ("DeleteTaskPushNotificationConfig", json!({"taskId": id, "id": "h"})),
    ]
}

fn rpc(gateway: &Gateway, method: &str, params: Value) -> http::Request {
    http::post(&gateway.url, with(json!({"jsonrpc": "2.0", "id": 1, "method": method}), "params", params))
}

/// A length-delimited protobuf field.
fn field(number: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(number, &content.into(), &mut bytes);
    bytes
}

fn old_grpc(gateway: &Gateway, method: &str, message: &[u8]) -> http::Request {
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
    let request = http::request(Method::POST, &gateway.at(&format!("/a2a.v1.A2AService/{method}")));
    request.over_http2().header("content-type", "application/grpc").body(frame)
}

/// The same operations in the older dialects.
fn old_calls(gateway: &Gateway, id: &str) -> Vec<http::Request> {
    let follow_up = |key: &str, role: &str| json!({"message": {"messageId": "m", "taskId": id, "role": role, key: [{"kind": "text", "text": "more"}]}});
    let (by_id, hook) = (json!({"id": id, "pushNotificationConfigId": "h"}), json!({"url": HOOK}));
    let json_rpc = [
        ("message/send", follow_up("parts", "user")),
        ("message/stream", follow_up("parts", "user")),
        ("tasks/get", by_id.clone()),
        ("tasks/cancel", by_id.clone()),
        ("tasks/resubscribe", by_id.clone()),
        ("tasks/pushNotificationConfig/set", json!({"taskId": id, "pushNotificationConfig": hook})),
        ("tasks/pushNotificationConfig/get", by_id.clone()),
        ("tasks/pushNotificationConfig/list", by_id.clone()),
        ("tasks/pushNotificationConfig/delete", by_id.clone()),
        ("tasks/pushNotification/set", json!({"id": id, "pushNotificationConfig": hook})),
        ("tasks/pushNotification/get", by_id),
    ];

    let (task, hooks) = (format!("tasks/{id}"), format!("tasks/{id}/pushNotificationConfigs"));
    let one_hook = format!("{hooks}/h");
    let at = |path: &str| gateway.at(&format!("/v1/{path}"));
    let rest = [
        http::post(&at("message:send"), follow_up("content", "ROLE_USER")),
        http::post(&at("message:stream"), follow_up("content", "ROLE_USER")),
        http::get(&at(&task)),
        http::post(&at(&format!("{task}:cancel")), "{}"),
        http::get(&at(&format!("{task}:subscribe"))),
        http::post(&at(&hooks), json!({"parent": task, "config": {"pushNotificationConfig": hook}})),
        http::get(&at(&one_hook)),
        http::get(&at(&hooks)),
        http::request(Method::DELETE, &at(&one_hook)),
    ];

    let user_role = vec![4 << 3, 1];
    let send = field(1, [field(1, "m"), field(3, id), user_role, field(5, field(1, "more"))].concat());
    let grpc = [
        ("SendMessage", send.clone()),
        ("SendStreamingMessage", send),
        ("GetTask", field(1, &*task)),
        ("CancelTask", field(1, &*task)),
        ("TaskSubscription", field(1, &*task)),
        ("CreateTaskPushNotificationConfig", [field(1, &*task), field(3, field(2, field(2, HOOK)))].concat()),
        ("GetTaskPushNotificationConfig", field(1, &*one_hook)),
        ("ListTaskPushNotificationConfig", field(1, &*task)),
        ("DeleteTaskPushNotificationConfig", field(1, &*one_hook)),
    ];
    let json_rpc = json_rpc.into_iter().map(|(method, params)| rpc(gateway, method, params));
    json_rpc.chain(rest).chain(grpc.map(|(method, message)| old_grpc(gateway, method, &message))).collect()
}

fn send_in_0_1(id: &str, words: &str) -> Value {
    json!({"id": id, "message": {"role": "user", "parts": [{"type": "text", "text": words}]}})
}

/// All that Bob is told when he tries every operation on a task.
async fn told_to_bob(gateway: &Gateway, id: &str) -> Vec<String> {
    let mut told = Vec::new();
    for client in gateway.clients() {
        for (method, params) in modern_calls(id) {
            told.push(format!("{method} {:?}", acting_as("bob", &client).fault(method, params).await));
        }
    }
    for request in old_calls(gateway, id) {
        let mut response = request.header("x-api-key", "key-of-bob").send().await;
        response.headers.remove("date");
        told.push(format!("{response:?}").replace("%20", " "));
    }
    told
}

#[tokio::test]
async fn without_credentials_every_operation_is_refused() {
    let gateway = Gateway::start(KEYS).await;
    let taskless = [("ListTasks", json!({})), ("GetExtendedAgentCard", json!({}))];
    for client in gateway.clients() {
        for (method, params) in modern_calls(MISSING).into_iter().chain(taskless.clone()) {
            client.fault(method, params).await.is("UNAUTHENTICATED", "no credentials");
        }
    }
    let others = [
        rpc(&gateway, "GetTask", json!({"id": MISSING})),
        rpc(&gateway, "tasks/send", send_in_0_1("t", "hi")),
        rpc(&gateway, "tasks/sendSubscribe", send_in_0_1("t", "hi")),
        rpc(&gateway, "agent/getAuthenticatedExtendedCard", json!({})),
        old_grpc(&gateway, "GetAgentCard", &[]),
    ];
    let paths = ["/tasks", "/v1/tasks", "/v1/card", "/agent/authenticatedExtendedCard", "/agents"];
    let gets = paths.map(|path| http::get(&gateway.at(path)));
    for request in old_calls(&gateway, MISSING).into_iter().chain(others).chain(gets) {
        let response = request.send().await;
        let is_challenge =
            response.status == 401 && response.header("www-authenticate").starts_with("Bearer ");
        assert!(is_challenge || response.header("grpc-status") == "16", "{response:?}");
    }
    for path in [CARD, "/demo/.well-known/agent.json", "/healthz", "/readyz"] {
        assert_eq!(http::get(&gateway.at(path)).send().await.status, 200, "{path}");
    }
}

#[tokio::test]
async fn another_callers_task_answers_as_a_missing_one() {
    let puppet = Puppet::start().await;
    let gateway = guarded(&puppet, ALLOW_LOOPBACK).await;
    let ann = acting_as("ann", &gateway.client(Binding::Rest));
    let expected = told_to_bob(&gateway, MISSING).await;
    for answer in &expected {
        assert!(answer.contains("task not found"), "{answer}");
    }
    for (words, reached) in [("hold", "WORKING"), ("ask", "INPUT_REQUIRED"), ("done", "COMPLETED")] {
        let task = ann.until(&ann.send(immediately(text(words))).await, reached).await;
        let (id, of_task) = (task["id"].as_str().unwrap(), json!({"taskId": task["id"]}));
        let hook = with(with(of_task.clone(), "id", "h"), "url", HOOK);
        if reached != "COMPLETED" {
            ann.call("CreateTaskPushNotificationConfig", hook).await;
        }
        let hooks = ann.call("ListTaskPushNotificationConfigs", of_task.clone()).await;

        assert_eq!(told_to_bob(&gateway, id).await, expected);
        let own = rpc(&gateway, "tasks/send", send_in_0_1(id, "mine")).header("x-api-key", "key-of-bob");
        assert_eq!(answer(&own.json().await["result"]), "mine");

        let after = ann.get(&task).await;
        assert_eq!((state(&after), &after["history"]), (reached, &task["history"]));
        assert_eq!(ann.call("ListTaskPushNotificationConfigs", of_task).await, hooks);
    }
}

#[tokio::test]
async fn retries_contexts_references_and_pages_stay_with_their_caller() {
    let puppet = Puppet::start().await;
    let gateway = guarded(&puppet, "").await;
    for client in gateway.clients() {
        let (ann, bob) = (acting_as("ann", &client), acting_as("bob", &client));
        let params = with(text("hi"), "message.contextId", uuid::Uuid::new_v4().to_string());
        let (of_ann, of_bob) = (ann.send(params.clone()).await, bob.send(params.clone()).await);
        assert_ne!(of_ann["id"], of_bob["id"]);
        assert_eq!(ann.send(params).await["id"], of_ann["id"]);

        let listed = bob.call("ListTasks", json!({"contextId": of_ann["contextId"]})).await;
        assert_eq!((&listed["totalSize"], &listed["tasks"][0]["id"]), (&json!(1), &of_bob["id"]));

        let newest = ann.send(text("hi")).await;
        assert_eq!(bob.call("ListTasks", json!({"contextId": newest["contextId"]})).await["totalSize"], 0);
        let token = ann.call("ListTasks", json!({"pageSize": 1})).await["nextPageToken"].take();
        let page = bob.call("ListTasks", json!({"pageToken": token})).await;
        for task in items(&page["tasks"]) {
            ann.fault("GetTask", json!({"id": task["id"]})).await.is("TASK_NOT_FOUND", "");
        }

        let referring = async |id: &Value| {
            let params = with(text("hi"), "message.referenceTaskIds", json!([id]));
            state(&bob.send(params).await).to_owned()
        };
        assert_eq!(referring(&newest["id"]).await, referring(&json!(MISSING)).await);
    }
}
