//! An agent's garbage fails one task, with a reason, and keeps what was valid. Other tasks do not notice.

use std::sync::Arc;

use futures_util::stream::{StreamExt, iter, once, repeat};
use tokio::sync::Notify;

use super::*;

/// Has the agent follow a valid chunk with `rest` while another task is open. Gives the reason for the failure.
async fn spoiled<S>(rest: impl Fn() -> S + Send + Sync + 'static) -> String
where
    S: futures_util::Stream<Item = String> + Send + 'static,
{
    let release = Arc::new(Notify::new());
    let released = release.clone();
    let agent = Agent::start(card(), move |heard| {
        let (start, released) = (frames(&[opening(), chunk("valid")]), released.clone());
        let finish = async move {
            released.notified().await;
            frames(&[status("COMPLETED")])
        };
        match &*heard.words() {
            "spoil" => sse_then(start, rest()),
            "wait" => sse_then(start, once(finish)),
            _ => result(&task("WORKING")),
        }
    });
    let gateway = agent.await.gateway().await;
    let client = gateway.client(Binding::Grpc);
    let bystander = client.until(&client.send(immediately(text("wait"))).await, "WORKING").await;
    let failed = client.send(text("spoil")).await;
    assert!(state(&failed) == "FAILED" && answer(&failed).starts_with("valid"), "{}", failed["status"]);
    release.notify_one();
    assert_eq!(answer(&client.until(&bystander, "COMPLETED").await), "valid");
    reason(&failed)
}

#[tokio::test]
async fn garbage_in_a_stream_is_named() {
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    let with_part = |part: &str| frames(&[chunk("…")]).replace(r#"{"text":"…"}"#, part);
    for (garbage, why) in [
        ("data: <html>Bad gateway</html>\n\n".to_owned(), "not A2A"),
        ("data: {\"result\": {\"statusUpdate\": \n\n".to_owned(), "not A2A"),
        (with_part("7"), "parts[0]"),
        (with_part(r#"{"raw": "not base64!"}"#), "base64"),
        (with_part(&format!(r#"{{"data": {deep}}}"#)), "deep"),
    ] {
        let reason = spoiled(move || iter([garbage.clone(), frames(&[done("late")])])).await;
        assert!(reason.contains(why), "{reason}");
    }
}

#[tokio::test]
async fn an_event_without_end_stops_at_the_limit() {
    let reason = spoiled(|| iter(["data: ".to_owned()]).chain(repeat("x".repeat(1 << 20)))).await;
    assert!(reason.contains("limit of 32 MiB"), "{reason}");
}

#[tokio::test]
async fn an_answer_that_is_not_a2a_fails_its_task_on_every_binding() {
    for garbage in
        ["<html>Welcome</html>", "", "null", "[1]", "{}", r#"{"result": 7}"#, r#"{"result": {"task": {}}}"#]
    {
        let gateway = Agent::start(card(), move |_| body("application/json", garbage)).await.gateway().await;
        for client in gateway.clients() {
            let task = client.send(text("hi")).await;
            assert!(state(&task) == "FAILED" && reason(&task).contains("agent"), "{garbage}: {task}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_never_ends_its_turn_stops_at_the_timeout() {
    let tick = || async {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        frames(&[progress("still here")])
    };
    let agent =
        Agent::start(card(), move |_| sse_then(frames(&[opening()]), repeat(()).then(move |()| tick())));
    let gateway = agent.await.gateway_with("", "timeout = '1s'").await;
    let task = gateway.client(Binding::Rest).send(text("hi")).await;
    assert!(state(&task) == "FAILED" && reason(&task).contains("timeout of 1s"), "{}", task["status"]);
}
