//! An agent that cannot be used: the client learns the cause, and the log says what was tried and what to change.

use std::fs::{self, File};

use axum::response::IntoResponse;
use tempfile::TempDir;

use super::*;

async fn assert_explained(url: &str, (reason, cause): (&str, &str), explanation: &[&str]) {
    let folder = TempDir::new().unwrap();
    let (mut command, log) = (command(folder.path()), folder.path().join("log"));
    command.args(["serve", "--store=memory", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
    command.arg(format!("--agent=field={url}")).env_remove("RUST_LOG").stderr(File::create(&log).unwrap());
    let gateway = Gateway::run(command, folder).await;
    for client in gateway.clients() {
        let fault = client.fault("SendMessage", text("hi")).await;
        fault.is(reason, cause);
        assert!(!fault.message.contains("127.0.0.1"), "{}", fault.message);
    }
    let is_explained = |line: &str| explanation.iter().all(|words| line.contains(words));
    eventually(async || fs::read_to_string(&log).unwrap().lines().any(is_explained).then_some(())).await;
}

#[tokio::test]
async fn a_missing_card_is_explained() {
    let url = Agent::bare(|_| http_status(404)).await.url;
    assert_explained(&url, ("UNAVAILABLE", "no card"), &[&url, CARD_PATH, "agent.json", "404", "set `url`"])
        .await;
}

#[tokio::test]
async fn a_card_with_no_known_interface_is_explained() {
    let url = Agent::start(card_of("WEBSOCKET", "1.0"), |_| http_status(404)).await.url;
    assert_explained(&url, ("UNAVAILABLE", "no way to call"), &[&url, "WEBSOCKET", "turn one of them on"])
        .await;
}

#[tokio::test]
async fn a_demand_for_credentials_is_explained_and_is_not_the_clients_to_meet() {
    for agent in [Agent::bare(|_| http_status(401)).await, Agent::start(card(), |_| http_status(403)).await] {
        assert_explained(
            &agent.url,
            ("INTERNAL_ERROR", "credentials"),
            &[&agent.url, "credentials", "`headers`"],
        )
        .await;
    }
}

#[tokio::test]
async fn a_tls_failure_is_explained() {
    let url = Agent::bare(|_| http_status(404)).await.url.replace("http:", "https:");
    assert_explained(&url, ("UNAVAILABLE", "TLS failed"), &[&url, "TLS failed", "serves https"]).await;
}

#[tokio::test]
async fn a_card_without_end_stops_at_the_limit() {
    let endless = || futures_util::stream::repeat("x".repeat(1 << 16));
    let url = Agent::bare(move |_| sse_then(r#"{"name": ""#.into(), endless())).await.url;
    assert_explained(&url, ("UNAVAILABLE", "no card"), &[&url, "limit of 1 MiB"]).await;
}

#[tokio::test]
async fn an_agent_that_takes_no_messages_is_explained() {
    let url = Agent::start(card(), |_| http_status(404)).await.url;
    assert_explained(&url, ("INVALID_AGENT_RESPONSE", "takes no messages"), &[&url, "`endpoint`"]).await;
}

#[tokio::test]
async fn a_redirect_to_another_host_is_explained() {
    let (_port, elsewhere) = closed_port();
    let location = [("location", elsewhere.clone())];
    let redirect =
        move |_: &Heard| (::http::StatusCode::TEMPORARY_REDIRECT, location.clone()).into_response();
    let url = Agent::start(card(), redirect).await.url;
    assert_explained(&url, ("INVALID_AGENT_RESPONSE", "a redirect"), &[&url, &elsewhere, "`url`"]).await;
}
