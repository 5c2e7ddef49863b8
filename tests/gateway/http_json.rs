//! HTTP+JSON as curl speaks it: no version header, and any content type that curl may pick.

use ::http::Method;
use axum::extract::Path;
use axum::routing::{get, post};
use serde_json::{Value, json};

use crate::support::*;

const FORM: &str = "application/x-www-form-urlencoded";

/// Reads the card, sends and polls; then sends again and streams. Gives both answers.
async fn walk_through(gateway: &Gateway, words: &str) -> [String; 2] {
    let card = http::get(&gateway.at("/.well-known/agent-card.json")).json().await;
    let rest = items(&card["supportedInterfaces"]).iter().find(|it| it["protocolBinding"] == "HTTP+JSON");
    let base = rest.unwrap()["url"].as_str().unwrap();
    let curl = |path: &str, body| http::post(&format!("{base}{path}"), body).header("content-type", FORM);

    let sent = curl("/message:send", immediately(text(words))).json().await;
    let url = format!("{base}/tasks/{}", sent["task"]["id"].as_str().unwrap());
    let task =
        eventually(async || Some(http::get(&url).json().await).filter(|task| state(task) == "COMPLETED"))
            .await;

    let events = curl("/message:stream", text(words)).send().await.events();
    assert_eq!(state(events.last().unwrap()), "COMPLETED");
    [answer(&task), streamed_answer(&events)]
}

#[tokio::test]
async fn the_demo_is_usable_with_curl_alone() {
    assert_eq!(walk_through(&Gateway::demo().await, "summarize: Tasks last.").await, ["Tasks last."; 2]);
}

#[tokio::test]
async fn an_agent_with_only_send_and_get_streams_to_curl_and_to_grpc() {
    // The task's id is the text that it was sent, so the agent needs no memory.
    let send = async |body: String| {
        let id = text_of(&serde_json::from_str::<Value>(&body).unwrap()["message"]);
        json!({"task": {"id": id, "contextId": "c", "status": {"state": "TASK_STATE_WORKING"}}}).to_string()
    };
    let read = async |Path(id): Path<String>| {
        let artifact = json!({"artifactId": "a", "parts": [{"text": id.to_uppercase()}]});
        let status = json!({"state": "TASK_STATE_COMPLETED"});
        json!({"id": id, "contextId": "c", "status": status, "artifacts": [artifact]}).to_string()
    };
    let url = serve(|url| {
        let interface = json!({"url": url, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"});
        let card = json!({"name": "shout", "supportedInterfaces": [interface]}).to_string();
        let routes = axum::Router::new().route("/.well-known/agent-card.json", get(card));
        routes.route("/message:send", post(send)).route("/tasks/{id}", get(read))
    });
    let gateway = Gateway::fronting(&url.await).await;
    assert_eq!(walk_through(&gateway, "hello").await, ["HELLO"; 2]);
    let events = gateway.client(Binding::Grpc).open("SendStreamingMessage", text("again")).await.rest().await;
    assert_eq!((&*streamed_answer(&events), state(events.last().unwrap())), ("AGAIN", "COMPLETED"));
}

#[tokio::test]
async fn paths_may_repeat_the_tenant_and_end_in_a_slash() {
    let gateway = Gateway::demo().await;
    for path in ["/message:send/", "/demo/message:send", "/demo/demo/message:send", "/demo/message%3Asend"] {
        let body = format!("\u{feff}{}\r\n", with(text("summarize: Yes."), "tenant", "demo"));
        assert_eq!(answer(&http::post(&gateway.at(path), body).json().await["task"]), "Yes.");
    }
    let elsewhere = http::post(&gateway.at("/demo/message:send"), with(text("hi"), "tenant", "other"));
    assert_eq!(elsewhere.send().await.failure(), (400, "INVALID_PARAMS".into()));
}

#[tokio::test]
async fn subscribe_takes_get_and_post_and_cancel_needs_no_body() {
    let rig = Rig::start().await;
    let task = rig.gateway.client(Binding::Rest).send(text("ask")).await;
    let url = |verb: &str| rig.gateway.at(&format!("/tasks/{}:{verb}", task["id"].as_str().unwrap()));
    let streams = [http::get(&url("subscribe")).open().await, http::post(&url("subscribe"), "").open().await];
    assert_eq!(
        state(&http::post(&url("cancel"), "").header("content-type", "text/plain").json().await),
        "CANCELED"
    );
    for stream in streams {
        let events = http::Response::read(stream).await.events();
        assert_eq!([&events[0], events.last().unwrap()].map(state), ["INPUT_REQUIRED", "CANCELED"]);
    }
}

#[tokio::test]
async fn content_types_are_checked_and_chosen() {
    let gateway = Gateway::demo().await;
    let send = |name| http::post(&gateway.at("/message:send"), text("hi")).header("content-type", name);
    for name in ["application/json; charset=utf-8", "Application/A2A+JSON"] {
        let response = send(name).send().await;
        assert_eq!((response.status, response.header("content-type")), (200, "application/json"));
    }
    let asked = send(FORM).header("accept", "application/a2a+json").send().await;
    assert_eq!(asked.header("content-type"), "application/a2a+json");
    assert_eq!(send("text/plain").send().await.failure(), (415, "CONTENT_TYPE_NOT_SUPPORTED".into()));
}

#[tokio::test]
async fn wrong_paths_methods_and_versions_get_a2a_errors() {
    let gateway = Gateway::demo().await;
    for (method, path, status, reason, allow) in [
        (Method::GET, "/demo/nothing", 404, "METHOD_NOT_FOUND", ""),
        (Method::GET, "/tasks/a/b", 404, "METHOD_NOT_FOUND", ""),
        (Method::GET, "/favicon.ico", 404, "AGENT_NOT_FOUND", ""),
        (Method::PUT, "/", 405, "METHOD_NOT_FOUND", "GET, POST"),
        (Method::GET, "/demo/message:send", 405, "METHOD_NOT_FOUND", "POST"),
        (Method::PUT, "/tasks/t/pushNotificationConfigs/p", 405, "METHOD_NOT_FOUND", "GET, DELETE"),
        (Method::POST, "/agents", 405, "METHOD_NOT_FOUND", "GET"),
        (Method::GET, "/tasks?A2A-Version=7.0", 400, "VERSION_NOT_SUPPORTED", ""),
        (Method::POST, "/lf.a2a.v1.A2AService/GetTask", 400, "CONTENT_TYPE_NOT_SUPPORTED", ""),
    ] {
        let response = http::request(method, &gateway.at(path)).send().await;
        assert_eq!(
            (response.failure(), response.header("allow")),
            ((status, reason.into()), allow),
            "{path}"
        );
        assert_eq!(response.json()["error"]["code"], status);
    }
}
