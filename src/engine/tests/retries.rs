//! What makes a message a retry, and when the gateway itself may send one again.

use std::time::Duration;

use http::HeaderName;
use tokio::time::sleep;

use super::scripted::*;
use super::world::*;
use crate::agents::{AgentError, Policy};
use crate::engine::Caller;
use crate::protocol::{TaskState::*, *};
use crate::task::FailureKind;

fn caller_with(headers: &[(&'static str, &'static str)]) -> Caller {
    let headers = headers.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
    Caller { headers: headers.collect(), login_header: Some(http::header::AUTHORIZATION), ..caller("") }
}

fn broken() -> Vec<Line> {
    vec![Line::Fail(AgentError::Broken("connection reset".into()))]
}

#[tokio::test(start_paused = true)]
async fn the_same_message_in_another_request_is_neither_run_nor_answered() {
    for is_follow_up in [false, true] {
        let agent = Scripted::new([asks(), done()]);
        let forward_headers = ["authorization", "x-user"].map(HeaderName::from_static).into();
        let world = World::with_policy(agent.clone(), Policy { forward_headers, ..Policy::default() }).await;
        let send = async |caller: Caller, request| world.engine().send(&caller, request).await;
        let ann = || caller_with(&[("authorization", "old"), ("x-user", "ann")]);
        let mut same = request(says("hi"));
        let task =
            Update::from(send(ann(), same.clone()).await.unwrap().value.payload.unwrap()).ids().0.to_owned();
        if is_follow_up {
            same = request(Message { task_id: task.clone(), ..says("this") });
            send(ann(), same.clone()).await.unwrap();
        }

        let metadata = Some(serde_json::from_str(r#"{"user":"bob"}"#).unwrap());
        let modes = SendMessageConfiguration {
            accepted_output_modes: vec!["image/png".into()],
            ..Default::default()
        };
        for (caller, request, difference) in [
            (ann(), SendMessageRequest { metadata, ..same.clone() }, "metadata"),
            (ann(), SendMessageRequest { configuration: Some(modes), ..same.clone() }, "acceptedOutputModes"),
            (Caller { extensions: vec!["urn:x".into()], ..ann() }, same.clone(), "A2A-Extensions"),
            (caller_with(&[("authorization", "old"), ("x-user", "bob")]), same.clone(), "x-user"),
            (caller_with(&[("authorization", "old")]), same.clone(), "x-user"),
        ] {
            let error = send(caller, request).await.err().unwrap().message;
            assert!(error.contains(difference) && error.contains(&task), "{error}");
        }
        let with_new_token = caller_with(&[("authorization", "new"), ("x-user", "ann")]);
        assert!(send(with_new_token, same).await.unwrap().is_retry);
        assert_eq!(agent.requests.lock().len(), 1 + usize::from(is_follow_up));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_was_refused_may_come_again_in_another_request() {
    let refuses = vec![Line::Fail(Error::invalid("metadata", "is missing").into())];
    let (world, message) = (World::new(Scripted::new([refuses, done()])).await, says("hi"));
    world.send(request(message.clone())).await.unwrap_err();
    let metadata = Some(serde_json::from_str(r#"{"a":1}"#).unwrap());
    assert_eq!(
        world.send(SendMessageRequest { metadata, ..request(message) }).await.unwrap().state(),
        Completed
    );
}

#[tokio::test(start_paused = true)]
async fn a_placeholder_id_joins_only_a_request_that_is_still_running() {
    for (id, runs) in [("m1", 2), ("msg-uuid", 2), ("job-7", 1)] {
        let slow = || vec![opens(Working), Line::Pause(5), say(artifact("ok")), state(Completed)];
        let agent = Scripted::new([slow(), slow()]);
        let (world, message) =
            (World::new(agent.clone()).await, Message { message_id: id.into(), ..says("hi") });
        let running = world.send(detached(message.clone())).await.unwrap();
        assert_eq!(world.send(request(message.clone())).await.unwrap().id, running.id);
        world.send(request(message)).await.unwrap();
        assert_eq!(agent.requests.lock().len(), runs, "{id}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_that_may_have_come_after_the_work_is_repeated_to_a_retry() {
    let agent = Scripted::new([vec![Line::Fail(Error::new(ErrorKind::Internal, "it crashed").into())]]);
    let (world, message) = (World::new(agent.clone()).await, says("hi"));
    for _ in 0..2 {
        let error = world.send(request(message.clone())).await.unwrap_err();
        assert_eq!((&*error.message, error.outcome), ("it crashed", Some(MessageOutcome::Unknown)));
        world.restart().await;
    }
    let kinds: Vec<_> = world.letters().await.iter().map(|letter| letter.failure.kind).collect();
    assert_eq!((kinds, agent.requests.lock().len()), (vec![FailureKind::AgentFailed], 1));
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_agent_gets_a_message_again_after_a_break_or_a_crash() {
    let agent = Scripted::new([broken(), vec![Line::Pause(3600)], done()]);
    let world = World::with_policy(agent.clone(), Policy { idempotent: true, ..Policy::default() }).await;
    let task = world.send(detached(says("hi"))).await.unwrap();
    sleep(Duration::from_secs(10)).await;
    world.restart().await;
    assert_eq!(result(&world.settled(&task.id).await), "ok");
    assert_eq!((world.letters().await.len(), agent.requests.lock().len()), (0, 3));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_crashes_an_idempotent_agent_is_given_up() {
    let agent = Scripted::new((0..5).map(|_| broken()));
    let world = World::with_policy(agent.clone(), Policy { idempotent: true, ..Policy::default() }).await;
    assert!(reason(&world.send(request(says("hi"))).await.unwrap()).contains("outcome is unknown"));
    assert_eq!((world.letters().await.len(), agent.requests.lock().len()), (1, 5));
}
