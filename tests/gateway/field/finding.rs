//! Cards that are elsewhere, wrong or incomplete, and agents that know only part of the protocol.

use std::sync::Arc;

use axum::response::{IntoResponse, Redirect};
use parking_lot::Mutex;

use super::*;

fn card_naming(url: &str) -> Value {
    let mut card = card();
    card["supportedInterfaces"][0]["url"] = url.into();
    card
}

async fn served_card(gateway: &Gateway) -> Value {
    http::get(&gateway.at(CARD_PATH)).header("a2a-version", "1.0").json().await
}

#[tokio::test]
async fn calls_go_to_the_configured_address_whatever_host_the_card_names() {
    let bystander = Agent::bare(|_| http_status(500)).await;
    let named = bystander.url.replace("127.0.0.1", "localhost");
    for named in
        [&*named, "http://0.0.0.0:0", "http://[::]:0/", "https://localhost:0/field", "localhost:0", "/"]
    {
        let answer = |heard: &Heard| if heard.target == "/" { sse(&[done("ok")]) } else { http_status(404) };
        assert_completes(&Agent::start(card_naming(named), answer).await.gateway().await, "ok").await;
    }
    assert!(bystander.heard("").is_empty());
}

#[tokio::test]
async fn a_card_is_found_at_its_own_url_or_above_the_rpc_path_and_read_with_the_agents_token() {
    let nested = "/api/.well-known/writer/agent-card.json";
    let with_query = "/.well-known/agent-card.json?assistant_id=7";
    let arn = "/runtimes/arn%3Aaws%3Aruntime%2Fwriter/invocations/";
    for (url, card_at, rpc) in [
        ("/agentCard/v1.0", "/agentCard/v1.0".to_owned(), "/rpc"),
        (nested, nested.to_owned(), "/api/a2a/writer"),
        (with_query, with_query.to_owned(), "/a2a/7"),
        ("/a2a/rpc", CARD_PATH.to_owned(), "/a2a/rpc"),
        ("/a2a/rpc/", "/a2a/.well-known/agent.json".to_owned(), "/a2a/rpc/"),
        (arn, format!("{arn}.well-known/agent-card.json"), arn),
    ] {
        let card_call = format!("GET {card_at}");
        let agent = Agent::bare(move |heard| match heard.target.split('?').next().unwrap() {
            _ if heard.header("authorization") != "Bearer sesame" => http_status(401),
            _ if heard.target == card_at => plain(&card_naming(&format!("http://localhost:0{rpc}"))),
            path if path == rpc && heard.call == "SendStreamingMessage" => sse(&[done("ok")]),
            _ => http_status(404),
        })
        .await;
        let gateway = agent.gateway_with(url, "headers.Authorization = 'Bearer sesame'").await;
        assert_completes(&gateway, "ok").await;
        // The background refresh may add to the one reading, but the six messages do not.
        assert!(agent.heard(&card_call).len() < 6, "{url}");
    }
}

#[tokio::test]
async fn a_sloppy_card_is_served_as_a_valid_one() {
    for sloppy in [
        json!({"name": "field", "url": null, "skills": [{"id": "s", "name": "S", "tags": null}]}),
        json!({"name": "field", "version": 2, "capabilities": null, "provider": null, "skills": [null, {"name": "s"}]}),
        json!({"name": "field", "default_input_modes": ["text/plain"], "skills": [{"id": "s", "input_modes": null}],
               "supported_interfaces": [{"url": "/", "protocol_binding": "jsonrpc", "protocol_version": "1.0"}]}),
    ] {
        let gateway = Agent::start(sloppy, |_| result(&done("ok"))).await.gateway().await;
        for card in [served_card(&gateway).await, http::get(&gateway.at(CARD_PATH)).json().await] {
            let [skill] = items(&card["skills"]) else { panic!("{card}") };
            let texts = [&card["description"], &card["version"], &card["defaultInputModes"][0]];
            for text in texts.into_iter().chain([&skill["name"], &skill["description"], &skill["tags"][0]]) {
                assert!(text.as_str().is_some_and(|text| !text.is_empty()), "{card}");
            }
            assert_eq!((&skill["id"], &card["capabilities"]["streaming"]), (&json!("s"), &json!(true)));
        }
        assert_completes(&gateway, "ok").await;
    }
}

#[tokio::test]
async fn security_in_the_form_of_either_version_does_not_spoil_a_card() {
    let (old, new) = (
        json!({"type": "http", "scheme": "bearer"}),
        json!({"httpAuthSecurityScheme": {"scheme": "bearer"}}),
    );
    for (scheme, key, requirement) in [
        (&old, "security", json!({"b": ["read"]})),
        (&old, "securityRequirements", json!({"schemes": {"b": ["read"]}})),
        (&new, "securityRequirements", json!({"schemes": {"b": {"list": ["read"]}}})),
    ] {
        let card = with(with(card(), "securitySchemes.b", scheme.clone()), key, json!([requirement]));
        assert_completes(&Agent::start(card, |_| sse(&[done("ok")])).await.gateway().await, "ok").await;
    }
}

#[tokio::test]
async fn a_final_slash_is_optional_at_the_gateway_and_corrected_at_the_agent() {
    let agent = Agent::start(card_naming("/a2a"), |heard| match &*heard.target {
        "/a2a/" => sse(&[done("ok")]),
        _ => Redirect::temporary("/a2a/").into_response(),
    })
    .await;
    let gateway = agent.gateway().await;
    for path in ["/field", "/field/"] {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": text("hi")});
        let reply = http::post(&gateway.at(path), call).header("a2a-version", "1.0").json().await;
        assert_eq!(answer(&reply["result"]["task"]), "ok", "{reply}");
    }
    assert_eq!(agent.heard("Send").len(), 3, "one redirect serves both messages");
}

#[tokio::test]
async fn an_agent_that_knows_only_an_older_method_than_its_card_says_is_asked_in_vain_once() {
    let card = json!({"name": "field", "url": "/", "protocolVersion": "0.3.0"});
    let agent = Agent::start(card, |heard| match &*heard.call {
        "tasks/send" => {
            let artifacts = json!([{"parts": [{"type": "text", "text": "ok"}]}]);
            result(
                &json!({"id": heard.params["id"], "status": {"state": "completed"}, "artifacts": artifacts}),
            )
        }
        _ => no_such_method(),
    })
    .await;
    assert_completes(&agent.gateway().await, "ok").await;
    let has_message: Vec<_> =
        agent.heard("message/send").iter().map(|it| it.params["message"]["parts"].is_array()).collect();
    assert_eq!((has_message, agent.heard("tasks/send").len()), (vec![true, false], 6));
}

#[tokio::test]
async fn a_strict_agent_gets_the_exact_version_and_accept_headers() {
    for (in_card, exact, streams, reads) in
        [("1.0.1", "1.0", "SendStreamingMessage", "GetTask"), ("0.3.0", "0.3", "message/stream", "tasks/get")]
    {
        let agent = Agent::start(card_of("JSONRPC", in_card), move |heard| match heard.header("accept") {
            _ if heard.header("a2a-version") != exact => http_status(400),
            "text/event-stream" if heard.call == streams => sse(&[opening()]),
            "application/json" if heard.call == reads => result(&task_with("COMPLETED", "ok")),
            _ => http_status(400),
        });
        assert_completes(&agent.await.gateway().await, "ok").await;
    }
}

#[tokio::test]
async fn a_replaced_agent_is_picked_up_and_a_failed_refresh_keeps_its_card() {
    let current = Arc::new(Mutex::new((card(), "")));
    let deployed = current.clone();
    let agent = Agent::bare(move |heard| match &*deployed.lock() {
        (Value::Null, _) => http_status(500),
        (card, _) if heard.target == CARD_PATH => plain(card),
        (_, call) if heard.call == *call => sse(&[done(call)]),
        _ if heard.target == "/" => no_such_method(),
        _ => http_status(404),
    })
    .await;
    let gateway = agent.gateway().await;
    for (binding, version, call) in [
        ("JSONRPC", "0.3", "message/stream"),
        ("JSONRPC", "1.0", "SendStreamingMessage"),
        ("HTTP+JSON", "1.0", "POST /message:stream"),
    ] {
        *current.lock() = (with(card_of(binding, version), "skills", json!([{"id": call}])), call);
        assert_completes(&gateway, call).await;
        eventually(async || (served_card(&gateway).await["skills"][0]["id"] == call).then_some(())).await;
    }

    let (good, readings) = (served_card(&gateway).await, agent.heard("GET /.well-known").len());
    current.lock().0 = Value::Null;
    assert_eq!(state(&gateway.client(Binding::Rest).send(text("hi")).await), "FAILED");
    eventually(async || {
        assert_eq!(served_card(&gateway).await, good);
        (agent.heard("GET /.well-known").len() > readings + 1).then_some(())
    })
    .await;
    assert_eq!(served_card(&gateway).await, good);
}
