//! Cards, and the list of agents.

use serde_json::{Value, json};

use crate::support::*;

const CARD: &str = "/.well-known/agent-card.json";

async fn interfaces(gateway: &Gateway, path: &str) -> Value {
    http::get(&gateway.at(path)).header("a2a-version", "1.0").json().await["supportedInterfaces"].take()
}

#[tokio::test]
async fn a_card_names_the_gateway_as_the_client_did() {
    let gateway = Gateway::demo().await;
    let (url, target) = (gateway.at("/demo"), gateway.url.trim_start_matches("http://"));
    let expected = [
        json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}),
        json!({"url": url, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"}),
        json!({"url": target, "protocolBinding": "GRPC", "protocolVersion": "1.0", "tenant": "demo"}),
    ];
    for prefix in ["", "/demo"] {
        assert_eq!(items(&interfaces(&gateway, &format!("{prefix}{CARD}")).await), expected);
        assert_eq!(
            items(&interfaces(&gateway, &format!("{prefix}/.well-known/agent.json")).await),
            &expected[..2]
        );
    }
    let tunnelled = http::get(&gateway.at(CARD)).header("host", "localhost:1234").json().await;
    assert_eq!(tunnelled["supportedInterfaces"][0]["url"], "http://localhost:1234/demo");
}

#[tokio::test]
async fn public_url_and_offer_shape_the_card() {
    let puppet = Puppet::start().await;
    let agent =
        format!("auth.anonymous = true\n[agents.a]\nurl = '{}'\noffer = ['GRPC', 'rest']", puppet.url);
    let gateway = Gateway::start(&format!("public_url = 'https://agents.example/a2a/'\n{agent}")).await;
    let offered = interfaces(&gateway, CARD).await;
    let urls: Vec<_> = items(&offered).iter().map(|interface| &interface["url"]).collect();
    assert_eq!(urls, ["agents.example:443", "https://agents.example/a2a/a"]);
}

#[tokio::test]
async fn a_card_can_be_cached_and_revalidated() {
    let gateway = Gateway::demo().await;
    let fetch = || http::get(&gateway.at(CARD));
    let first = fetch().send().await;
    assert_eq!((first.header("cache-control"), first.header("vary")), ("max-age=60", "A2A-Version"));
    for (condition, validator) in [("if-none-match", "etag"), ("if-modified-since", "last-modified")] {
        let again = fetch().header(condition, first.header(validator)).send().await;
        assert_eq!((again.status, &*again.text, again.header("etag")), (304, "", first.header("etag")));
    }
    let other = fetch()
        .header("if-none-match", "\"other\"")
        .header("if-modified-since", first.header("last-modified"));
    assert_eq!(other.send().await.status, 200);
}

#[tokio::test]
async fn agents_that_are_down_or_silent_are_listed_beside_the_others() {
    let (puppet, (_socket, down)) = (Puppet::start().await, closed_port());
    let silent = serve(|_| axum::Router::new().fallback(std::future::pending::<()>)).await;
    let agents = [("up", &puppet.url), ("down", &down), ("silent", &silent)];
    let gateway =
        Gateway::start(&agents.map(|(name, url)| format!("agents.{name}.url = '{url}'\n")).concat()).await;
    http::get(&gateway.at(&format!("/up{CARD}"))).json().await;

    let list = http::get(&gateway.at("/agents")).json().await;
    let [down, silent, up] = items(&list["agents"]) else { panic!("{list}") };
    assert_eq!((&up["url"], &up["card"]["name"]), (&json!(gateway.at("/up")), &json!("puppet")));
    for agent in [down, silent] {
        assert!(agent["card"].is_null() && agent["error"].is_string(), "{agent}");
    }
    assert_eq!(
        http::get(&gateway.at(&format!("/down{CARD}"))).send().await.failure(),
        (503, "UNAVAILABLE".into())
    );
    assert_eq!(http::get(&gateway.at(CARD)).send().await.failure(), (404, "AGENT_NOT_FOUND".into()));
    assert_eq!(http::get(&gateway.at("/readyz")).send().await.status, 200);
}
