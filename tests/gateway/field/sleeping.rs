//! An idle agent is left alone, so that it can scale to zero.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

async fn is_up(gateway: &Gateway) -> bool {
    gateway.admin("GET /metrics").send().await.text.contains("a2a_agent_up{agent=\"field\"} 1")
}

#[tokio::test]
async fn a_scrape_asks_only_after_an_agent_that_has_failed() {
    let is_away = Arc::new(AtomicBool::new(false));
    let has_left = is_away.clone();
    let agent = Agent::bare(move |heard| match has_left.load(Relaxed) {
        true => http_status(503),
        false if heard.target == CARD_PATH => plain(&card()),
        false => sse(&[done("ok")]),
    });
    let gateway = agent.await.gateway().await;
    let client = gateway.client(Binding::Rest);
    client.send(text("hi")).await;
    is_away.store(true, Relaxed);
    assert_eq!(state(&client.send(text("hi")).await), "FAILED");
    assert!(!is_up(&gateway).await);
    is_away.store(false, Relaxed);
    eventually(async || is_up(&gateway).await.then_some(())).await;
}

#[tokio::test]
async fn a_scrape_does_not_dial_an_idle_agent() {
    let (_port, asleep) = closed_port();
    let agent = Agent::start(card(), |_| http_status(404)).await;
    let gateway = agent.gateway_with("", &format!("endpoint = '{asleep}'")).await;
    assert!(is_up(&gateway).await);
    gateway.client(Binding::Rest).fault("SendMessage", text("hi")).await.is("UNAVAILABLE", "no connection");
    assert!(!is_up(&gateway).await);
}
