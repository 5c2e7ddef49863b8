//! A task is CANCELED only when that is true.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::stream::{once, pending};
use tokio::sync::Notify;

use super::*;

fn key(task: &Value) -> Value {
    json!({"id": task["id"]})
}

async fn working(client: &Client) -> Value {
    client.until(&client.send(immediately(text("hi"))).await, "WORKING").await
}

#[tokio::test]
async fn a_404_from_an_agent_with_only_send_and_get_means_that_it_cannot_cancel() {
    let is_done = Arc::new(AtomicBool::new(false));
    let has_finished = is_done.clone();
    let agent = Agent::start(card_of("HTTP+JSON", "1.0"), move |heard| match &*heard.call {
        "POST /message:send" => plain(&opening()),
        "GET /tasks/t" if has_finished.load(Relaxed) => plain(&task_with("COMPLETED", "ok")),
        "GET /tasks/t" => plain(&task("WORKING")),
        _ => http_status(404),
    });
    let gateway = agent.await.gateway().await;
    for client in gateway.clients() {
        is_done.store(false, Relaxed);
        let task = working(&client).await;
        client.fault("CancelTask", key(&task)).await.is("TASK_NOT_CANCELABLE", "cannot cancel");
        is_done.store(true, Relaxed);
        assert_eq!(answer(&client.until(&task, "COMPLETED").await), "ok");
    }
}

/// An agent that answers a cancel with `reply`, and ends its stream with `last` once it is released.
async fn racing(reply: Value, last: Vec<Value>) -> (Gateway, Arc<Notify>) {
    let release = Arc::new(Notify::new());
    let released = release.clone();
    let agent = Agent::start(card(), move |heard| match &*heard.call {
        "SendStreamingMessage" => {
            let (released, last) = (released.clone(), frames(&last));
            let rest = once(async move {
                released.notified().await;
                last
            });
            sse_then(frames(&[opening()]), rest)
        }
        "CancelTask" => result(&reply),
        _ => result(&task("WORKING")),
    });
    (agent.await.gateway().await, release)
}

#[tokio::test]
async fn a_task_whose_agent_does_not_stop_goes_on() {
    let (gateway, release) = racing(task("WORKING"), vec![done("ok")]).await;
    for client in gateway.clients() {
        let task = working(&client).await;
        assert_eq!(state(&client.call("CancelTask", key(&task)).await), "WORKING");
        release.notify_one();
        assert_eq!(answer(&client.until(&task, "COMPLETED").await), "ok");
    }
}

#[tokio::test]
async fn the_first_terminal_state_stands() {
    let (gateway, release) = racing(task("CANCELED"), vec![done("late")]).await;
    let client = gateway.client(Binding::Rest);
    let canceled = client.call("CancelTask", key(&working(&client).await)).await;
    release.notify_waiters();
    assert_eq!((state(&canceled), &client.get(&canceled).await), ("CANCELED", &canceled));

    let (gateway, _release) = racing(task_with("COMPLETED", "in time"), vec![]).await;
    let client = gateway.client(Binding::Rest);
    let task = working(&client).await;
    client.fault("CancelTask", key(&task)).await.is("TASK_NOT_CANCELABLE", "");
    assert_eq!(answer(&client.until(&task, "COMPLETED").await), "in time");
}

#[tokio::test]
async fn the_very_first_call_to_a_slow_agent_without_tasks_is_canceled() {
    let bare = json!({"name": "field", "url": "/"});
    let boastful = with(bare.clone(), "capabilities.streaming", true);
    let versioned = with(bare.clone(), "protocolVersion", "0.3.0");
    type Refuse = fn() -> Response;
    let cases: [(&Value, Refuse); 9] = [
        (&bare, no_such_method),
        (&bare, || error(-32600, "Invalid request")),
        (&bare, || http_status(400)),
        (&bare, || http_status(404)),
        (&bare, || {
            body("text/plain", axum::body::Body::from_stream(once(async { Err::<String, _>("gone") })))
        }),
        // It never looks at the method, and trips over the missing message.
        (&bare, || http_status(500)),
        (&boastful, no_such_method),
        (&versioned, no_such_method),
        (&without_streaming(card()), no_such_method),
    ];
    for (card, refuse) in cases {
        println!("{card} {:?}", refuse());
        let is_send = |heard: &Heard| ["message/send", "SendMessage"].contains(&&*heard.call);
        let slow =
            move |heard: &Heard| if is_send(heard) { sse_then(String::new(), pending()) } else { refuse() };
        let agent = Agent::start(card.clone(), slow).await;
        let gateway = agent.gateway().await;
        let client = gateway.client(Binding::Grpc);
        let task = client.send(immediately(text("hi"))).await;
        eventually(async || agent.heard("").iter().any(is_send).then_some(())).await;
        assert_eq!(state(&client.call("CancelTask", key(&task)).await), "CANCELED");
    }
}

#[tokio::test]
async fn a_cancel_reaches_a_0_1_agent_that_has_yet_to_answer() {
    let agent = Agent::start(json!({"name": "field", "url": "/"}), |heard| {
        let task = |state| result(&json!({"id": heard.params["id"], "status": {"state": state}}));
        match &*heard.call {
            "tasks/send" => sse_then(String::new(), pending()),
            "tasks/get" => task("working"),
            "tasks/cancel" => task("canceled"),
            _ => no_such_method(),
        }
    })
    .await;
    let gateway = agent.gateway().await;
    let client = gateway.client(Binding::Rest);
    let task = client.send(immediately(text("hi"))).await;
    let sent = eventually(async || agent.heard("tasks/send").pop()).await;
    client.call("CancelTask", key(&task)).await;
    client.until(&task, "CANCELED").await;
    assert_eq!(agent.heard("tasks/cancel")[0].params["id"], sent.params["id"]);
}
