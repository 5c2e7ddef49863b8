//! An agent's own errors and challenges reach the client. What is not A2A reaches only the operator.

use ::http::StatusCode;
use axum::response::IntoResponse;
use tonic_types::StatusExt;

use super::*;

fn refusal(error: Value) -> Value {
    with(json!({"jsonrpc": "2.0", "id": 1}), "error", error)
}

#[tokio::test]
async fn a_code_of_the_agents_own_arrives_with_its_status_and_exact_data() {
    const DATA: &str = r#"{"z":9007199254740993,"a":1}"#;
    let error =
        format!(r#"{{"jsonrpc":"2.0","id":1,"error":{{"code":-32054,"message":"busy","data":{DATA}}}}}"#);
    let agent = Agent::start(card(), move |_| {
        (StatusCode::CONFLICT, body("application/json", error.clone())).into_response()
    });
    let gateway = agent.await.gateway().await;

    let rpc = http::post(&gateway.at("/field"), legacy_text("message/send")).send().await;
    assert_eq!((rpc.status, rpc.header("a2a-outcome")), (409, "refused"));
    assert!(rpc.text.contains(&format!(r#""code":-32054,"message":"busy","data":{DATA}"#)), "{}", rpc.text);

    let rest = http::post(&gateway.at("/message:send"), text("hi")).send().await;
    let details = rest.json()["error"]["details"].take();
    assert_eq!(
        (rest.status, &details[0]["metadata"]["code"], &details[1]["value"]["a"]),
        (409, &json!("-32054"), &json!(1))
    );
}

#[tokio::test]
async fn details_cross_from_json_to_grpc_and_back() {
    let help = json!({"@type": "type.googleapis.com/google.rpc.Help", "links": [{"url": "https://example.com/quota"}]});
    let error = refusal(json!({"code": -32602, "message": "over budget", "data": [&help]}));
    let inner = Agent::start(card(), move |_| plain(&error)).await.gateway().await;
    let status =
        grpc::call_a2a(&inner.url, "SendMessage", Default::default(), text("hi")).await.err().unwrap();
    assert_eq!(status.get_details_help().unwrap().links[0].url, "https://example.com/quota");

    let outer =
        Gateway::start(&format!("[agents.a]\nurl = '{}'\nbinding = 'grpc'", inner.at("/field"))).await;
    let error = http::post(&outer.at("/message:send"), text("hi")).send().await.json()["error"].take();
    assert_eq!((&error["message"], &items(&error["details"])[1..]), (&json!("over budget"), &[help][..]));
}

#[tokio::test]
async fn a_long_error_keeps_its_end_and_fits_grpcs_trailers() {
    let words = format!("Traceback {} ValueError", "é".repeat(30_000));
    let error = refusal(json!({"code": -32603, "message": words, "data": {"stack": "x".repeat(30_000)}}));
    let gateway = Agent::start(card(), move |_| plain(&error)).await.gateway().await;
    for client in [Binding::Rest, Binding::Grpc].map(|binding| gateway.client(binding)) {
        let events = client.open("SendMessage", text("hi")).await;
        assert!(
            events.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>()
                < 8192
        );
        let message = events.fault().await.message;
        assert!(message.starts_with("Traceback") && message.ends_with("ValueError"), "{message}");
    }
}

#[tokio::test]
async fn an_error_in_a_stream_explains_the_failed_task() {
    let error =
        format!("data: {}\n\n", refusal(json!({"code": -32050, "message": "no model", "data": {"a": 1}})));
    for events in [vec![opening(), status("FAILED")], vec![opening()]] {
        let stream = frames(&events) + &error;
        let agent = Agent::start(card(), move |heard| match &*heard.call {
            "GetTask" => result(&task("FAILED")),
            _ => body("text/event-stream", stream.clone()),
        });
        let task = agent.await.gateway().await.client(Binding::Rest).send(text("hi")).await;
        assert_eq!((state(&task), &*reason(&task)), ("FAILED", "no model"));
        assert_eq!(
            task["status"]["message"]["metadata"],
            json!({"error": {"code": -32050, "data": {"a": 1}}})
        );
    }
}

#[tokio::test]
async fn a_demand_for_payment_arrives_with_its_offer() {
    let agent = Agent::start(card(), |heard| match heard.header("payment-signature") {
        "" => {
            (StatusCode::PAYMENT_REQUIRED, [("payment-required", "offer")], plain(&json!({"accepts": [5]})))
                .into_response()
        }
        _ => sse(&[done("ok")]),
    });
    let (gateway, message) =
        (agent.await.gateway_with("", "forward_headers = ['Payment-Signature']").await, text("hi"));
    let unpaid = http::post(&gateway.at("/message:send"), &message).send().await;
    assert_eq!(
        (unpaid.status, unpaid.header("payment-required"), unpaid.json()),
        (402, "offer", json!({"accepts": [5]}))
    );
    let client = gateway.client(Binding::Grpc);
    assert_eq!(client.open("SendMessage", message.clone()).await.headers["payment-required"], "offer");
    assert_eq!(answer(&client.with_header("payment-signature", "paid").send(message).await), "ok");
}

#[tokio::test]
async fn a_401_is_the_callers_only_if_the_credential_is() {
    const CHALLENGE: &str = r#"Bearer error="invalid_token""#;
    let agent =
        Agent::start(card(), |_| ([("www-authenticate", CHALLENGE)], http_status(401)).into_response()).await;
    for (settings, token, expected) in [
        ("forward_headers = ['X-Token']", Some("expired"), (401, CHALLENGE)),
        ("forward_headers = ['X-Token']", None, (401, CHALLENGE)),
        ("forward_headers = ['X-Token']\nheaders = { X-Key = 'gateways' }", None, (500, "")),
        ("", Some("expired"), (500, "")),
    ] {
        let gateway = agent.gateway_with("", settings).await;
        let request = http::post(&gateway.at("/message:send"), text("hi"));
        let response = token.into_iter().fold(request, |it, token| it.header("x-token", token)).send().await;
        assert_eq!((response.status, response.header("www-authenticate")), expected, "{settings}");
    }
}

#[tokio::test]
async fn a_page_that_is_not_a2a_goes_only_to_the_operator() {
    for status in [200, 400, 500] {
        let page = move |_: &Heard| {
            (StatusCode::from_u16(status).unwrap(), body("text/html", "<p>Traceback</p>")).into_response()
        };
        let gateway = Agent::start(card(), page).await.gateway().await;
        let told = http::post(&gateway.at("/message:send"), text("hi")).send().await.text;
        assert!(
            told.contains(&format!("HTTP {status}"))
                && told.contains("text/html")
                && !told.contains("Traceback"),
            "{told}"
        );
        assert_eq!(skipped(&gateway).await[0]["start"], "<p>Traceback</p>");
    }
}
