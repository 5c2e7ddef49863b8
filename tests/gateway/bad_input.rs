//! Bad input gets the binding's own A2A error, which names the cause.

use axum::routing::get;
use serde_json::json;
use tonic::Code;

use crate::support::*;

const LIMIT: usize = 32 << 20;

#[tokio::test]
async fn a_wrong_field_is_named() {
    let gateway = Gateway::demo().await;
    for client in gateway.clients() {
        for (method, params, field) in [
            ("SendMessage", json!({}), "message"),
            ("SendMessage", message(json!([])), "message.parts"),
            ("SendStreamingMessage", message(json!([{}])), "message.parts[0]"),
            ("SendMessage", with(text("hi"), "message.messageId", ""), "message.messageId"),
            ("SendMessage", with(text("hi"), "message.role", "ROLE_BOSS"), "message.role"),
            ("ListTasks", json!({"pageSize": 101}), "pageSize"),
            ("ListTasks", json!({"pageToken": "?"}), "pageToken"),
            ("ListTasks", json!({"historyLength": -1}), "historyLength"),
        ] {
            client.fault(method, params).await.is("INVALID_PARAMS", field);
        }
        for (header, name) in [("last-event-id", "Last-Event-ID"), ("grpc-timeout", "grpc-timeout")] {
            client.with_header(header, "soon").fault("ListTasks", json!({})).await.is("INVALID_PARAMS", name);
        }
    }
}

#[tokio::test]
async fn a_wrong_type_or_deep_nesting_is_named_in_json() {
    let gateway = Gateway::demo().await;
    let deep = (0..65).fold(json!(1), |inner, _| json!([inner]));
    for client in &gateway.clients()[..2] {
        for (params, words) in [
            (message(json!("hi")), "message.parts"),
            (message(json!([{"text": 5}])), "message.parts[0].text"),
            (message(json!([{"raw": "%"}])), "base64"),
            (message(json!([{"data": deep}])), "deeper than 64"),
        ] {
            client.fault("SendMessage", params).await.is("INVALID_PARAMS", words);
        }
        client.fault("ListTasks", json!({"pageSize": "many"})).await.is("INVALID_PARAMS", "pageSize");
    }
}

#[tokio::test]
async fn a_body_that_is_not_json_is_a_parse_error() {
    let gateway = Gateway::demo().await;
    let endless = format!(r#"{{"params":{}"#, "[".repeat(1_000_000));
    for body in [&b"{\"message\":"[..], b"hello", b"{\"a\":\"\xff\"}", endless.as_bytes()] {
        for (path, status) in [("/", 200), ("/message:send", 400)] {
            let response = http::post(&gateway.at(path), "").body(body.to_vec()).send().await;
            assert_eq!(response.failure(), (status, "PARSE_ERROR".into()));
        }
    }
}

#[tokio::test]
async fn what_does_not_exist_is_named() {
    let gateway = Gateway::demo().await;
    for client in gateway.clients() {
        client.of_agent("nobody").fault("SendMessage", text("hi")).await.is("AGENT_NOT_FOUND", "nobody");
        for method in ["GetTask", "CancelTask", "SubscribeToTask"] {
            client.fault(method, json!({"id": "a/b%"})).await.is("TASK_NOT_FOUND", "");
        }
        client.fault("GetExtendedAgentCard", json!({})).await.is("UNSUPPORTED_OPERATION", "extended card");
        let future = client.with_header("a2a-version", "9.9");
        future.fault("ListTasks", json!({})).await.is("VERSION_NOT_SUPPORTED", "9.9");
        assert_eq!(
            client.with_header("a2a-version", "1.0.7").call("ListTasks", json!({})).await["totalSize"],
            0
        );
    }
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_declared_or_not() {
    let gateway = Gateway::demo().await;
    for path in ["/", "/message:send"] {
        let chunks = std::iter::repeat_n(Ok::<_, String>(vec![b' '; LIMIT / 32]), 33);
        for body in
            [vec![b' '; LIMIT + 1].into(), axum::body::Body::from_stream(futures_util::stream::iter(chunks))]
        {
            let response = http::post(&gateway.at(path), "").body(body).send().await;
            assert_eq!(response.failure(), (413, "REQUEST_TOO_LARGE".into()));
            assert!(response.text.contains("32 MiB"));
        }
    }
}

#[tokio::test]
async fn a_message_over_the_usual_limits_of_frameworks_passes() {
    let (rig, words) = (Rig::start().await, "x".repeat(5 << 20));
    for client in rig.gateway.clients() {
        assert!(answer(&client.of_agent("grpc").send(text(&words)).await) == words);
    }
}

#[tokio::test]
async fn grpc_messages_that_cannot_be_read_get_a2a_errors() {
    let gateway = Gateway::demo().await;
    for (method, bytes, code, reason, words) in [
        ("SendMessage", vec![0xff; 9], Code::InvalidArgument, "PARSE_ERROR", "decode"),
        ("SendMessage", vec![0; LIMIT + 1], Code::ResourceExhausted, "REQUEST_TOO_LARGE", "32 MiB"),
        ("Dance", vec![], Code::Unimplemented, "METHOD_NOT_FOUND", "method"),
    ] {
        let status = grpc::call_raw(&gateway.url, &format!("{}/{method}", grpc::SERVICE), &bytes).await;
        assert_eq!(status.code(), code, "{status:?}");
        Fault::from(&status).is(reason, words);
    }
    assert_eq!(grpc::call_raw(&gateway.url, "other.Service/Call", &[]).await.code(), Code::Unimplemented);
}

#[tokio::test]
async fn an_agent_that_is_down_is_unavailable() {
    let (_socket, url) = closed_port();
    let gateway = Gateway::fronting(&url).await;
    for client in gateway.clients() {
        for method in ["SendMessage", "SendStreamingMessage"] {
            client.fault(method, text("hi")).await.is("UNAVAILABLE", "");
        }
    }
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": text("hi")});
    assert_eq!(http::post_v1(&gateway.url, call).send().await.failure(), (503, "UNAVAILABLE".into()));
}

#[tokio::test]
async fn an_agent_that_talks_nonsense_fails_its_task_with_a_reason() {
    let url = serve(|url| {
        let interface = json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
        let card = json!({"name": "odd", "supportedInterfaces": [interface]}).to_string();
        axum::Router::new().route("/.well-known/agent-card.json", get(card)).fallback(async || "<html>")
    });
    let gateway = Gateway::fronting(&url.await).await;
    for client in gateway.clients() {
        let task = client.until(&client.send(immediately(text("hi"))).await, "FAILED").await;
        assert!(text_of(&task["status"]["message"]).contains("agent"), "{task}");
    }
}
