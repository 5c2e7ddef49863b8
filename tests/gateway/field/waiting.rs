//! Tasks that wait for their client, and that the agent moves on by itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::stream::{StreamExt, once};
use tokio::sync::Notify;

use super::*;

/// Its task waits for input until the flag is set, and has then been approved.
async fn approved_elsewhere() -> (Agent, Arc<AtomicBool>) {
    let is_approved = Arc::new(AtomicBool::new(false));
    let flag = is_approved.clone();
    let agent = Agent::start(card(), move |heard| match &*heard.call {
        "GetTask" if flag.load(Relaxed) => result(&task_with("COMPLETED", "approved")),
        "GetTask" => result(&task("INPUT_REQUIRED")),
        _ => sse(&[json!({"task": task("INPUT_REQUIRED")})]),
    });
    (agent.await, is_approved)
}

#[tokio::test]
async fn a_reader_and_a_subscriber_learn_that_the_agent_has_ended_it() {
    let (agent, is_approved) = approved_elsewhere().await;
    let gateway = agent.gateway().await;
    let client = gateway.client(Binding::Rest);
    let (read, subscribed) = (client.send(text("one")).await, client.send(text("two")).await);
    assert!(agent.heard("GetTask").is_empty(), "nobody is interested yet");
    let events = client.open("SubscribeToTask", json!({"id": subscribed["id"]})).await;
    is_approved.store(true, Relaxed);
    assert_eq!(streamed_answer(&events.rest().await), "approved");
    assert_eq!(answer(&client.get(&read).await), "approved");
}

#[tokio::test]
async fn a_webhook_learns_it_after_a_restart_too() {
    let ((agent, is_approved), mut receiver) = (approved_elsewhere().await, Receiver::start().await);
    let gateway =
        Gateway::start(&format!("[push]\nallow = ['127.0.0.1']\n[agents.field]\nurl = '{}'", agent.url))
            .await;
    let client = gateway.client(Binding::Rest);
    let task = client.send(text("hi")).await;
    client.call("CreateTaskPushNotificationConfig", json!({"taskId": task["id"], "url": receiver.url})).await;
    let _gateway = gateway.crash_and_restart().await;
    is_approved.store(true, Relaxed);
    assert_eq!(streamed_answer(&receiver.until("COMPLETED").await.1), "approved");
}

#[tokio::test]
async fn a_stream_stays_open_through_authentication_for_as_long_as_the_agents_does() {
    for (rest, finals) in [(vec![chunk("ok"), status("COMPLETED")], "completed"), (vec![], "auth-required")] {
        let signed_in = Arc::new(Notify::new());
        let signal = signed_in.clone();
        let agent = Agent::start(card(), move |heard| {
            let (signal, rest) = (signal.clone(), frames(&rest));
            match &*heard.call {
                "GetTask" => result(&task("AUTH_REQUIRED")),
                _ => sse_then(
                    frames(&[opening(), status("AUTH_REQUIRED")]),
                    once(async move {
                        signal.notified().await;
                        rest
                    }),
                ),
            }
        });
        let gateway = agent.await.gateway().await;
        let response = http::post(&gateway.at("/field"), legacy_text("message/stream")).open().await;
        let mut events = http::events(response.into_body()).map(|mut event| event.data["result"].take());
        let asked = loop {
            let event = patiently(events.next()).await.unwrap();
            if event["status"]["state"] == "auth-required" {
                break event;
            }
        };
        assert_eq!(asked["final"], false);
        signed_in.notify_one();
        let last = patiently(events.collect::<Vec<_>>()).await.pop().unwrap();
        assert_eq!((&last["status"]["state"], &last["final"]), (&json!(finals), &json!(true)), "{last}");
    }
}
