//! Dead letters neither lose work nor repeat it.

use std::time::Duration;

use tokio::time::sleep;

use super::scripted::*;
use super::world::*;
use crate::agents::{AgentError, Policy};
use crate::engine::ReplayError;
use crate::protocol::{TaskState::*, *};
use crate::store::Backlog;

fn unauthorized() -> Vec<Line> {
    vec![Line::Fail(AgentError::Credentials("401".into()))]
}

fn fails() -> Vec<Line> {
    vec![opens(Working), state(Failed)]
}

/// Replays the oldest letter. Gives whether the agent has accepted it, or else the reason.
async fn replay(world: &World) -> Result<bool, String> {
    match world.engine().replay(world.letters().await[0].task).await {
        Ok(replay) => Ok(replay.is_accepted),
        Err(ReplayError::NotRepeatable(reason)) => Err(reason),
        Err(ReplayError::Failed(error)) => Err(error.message),
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_has_one_letter_which_goes_when_a_retry_succeeds() {
    let agent = Scripted::new([unauthorized(), unauthorized(), done()]);
    let (world, message) = (World::new(agent.clone()).await, says("hi"));
    for letters in [1, 1, 0] {
        let task = world.send(detached(message.clone())).await.unwrap();
        world.settled(&task.id).await;
        assert_eq!(world.letters().await.len(), letters);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_joins_a_replay() {
    let agent = Scripted::new([unauthorized(), done()]);
    let (world, message) = (World::new(agent.clone()).await, says("hi"));
    world.settled(&world.send(detached(message.clone())).await.unwrap().id).await;
    assert_eq!(replay(&world).await, Ok(true));
    assert_eq!(result(&world.send(request(message)).await.unwrap()), "ok");
    assert_eq!(agent.requests.lock().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_letter_stays_until_the_agent_has_accepted_its_replay() {
    let away = vec![Line::Fail(AgentError::undelivered("no connection"))];
    let refuses = vec![Line::Fail(Error::invalid("parts", "no").into())];
    let slow = [Line::Pause(60)].into_iter().chain(done()).collect();
    let agent = Scripted::new([fails(), away, refuses, unauthorized(), slow]);
    let world = World::new(agent.clone()).await;
    world.send(request(says("hi"))).await.unwrap();
    let letters = world.letters().await;
    for expected in [Err("no connection"), Err("parts: no"), Err("401"), Ok(false), Ok(false)] {
        assert_eq!(replay(&world).await, expected.map_err(str::to_owned));
        assert_eq!(world.letters().await, letters);
    }
    sleep(Duration::from_secs(60)).await;
    assert_eq!((world.letters().await.len(), agent.requests.lock().len()), (0, 5));
}

#[tokio::test(start_paused = true)]
async fn a_replay_that_fails_too_takes_over_the_letter() {
    let world =
        World::new(Scripted::new([fails(), vec![Line::Fail(AgentError::Broken("reset".into()))]])).await;
    let first = world.send(request(says("hi"))).await.unwrap();
    assert!(replay(&world).await.is_err_and(|reason| reason.contains("reset")));
    let [letter] = &world.letters().await[..] else { panic!("not one letter") };
    assert_ne!(letter.task.to_string(), first.id);
}

#[tokio::test(start_paused = true)]
async fn half_of_an_exchange_is_not_replayed() {
    let world = World::new(Scripted::new([asks(), fails()])).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    world.send(request(answers(&asked, "this"))).await.unwrap();
    assert!(replay(&world).await.is_err_and(|reason| reason.contains("more than one message")));
    assert_eq!(world.letters().await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_message_is_not_replayed_without_its_callers_headers() {
    let policy = Policy { forward_headers: vec![http::header::AUTHORIZATION], ..Policy::default() };
    let (world, mut ann) = (World::with_policy(Scripted::new([fails()]), policy).await, caller("ann"));
    ann.headers.insert("authorization", "Bearer ann".parse().unwrap());
    world.engine().send(&ann, request(says("hi"))).await.unwrap();
    assert!(replay(&world).await.is_err_and(|reason| reason.contains("another identity")));
}

#[tokio::test(start_paused = true)]
async fn a_replay_that_had_no_effect_does_not_let_a_retry_run_the_message_again() {
    let lost = vec![Line::Fail(AgentError::Broken("reset".into()))];
    let agent = Scripted::new([lost, vec![Line::Fail(AgentError::undelivered("away"))], done()]);
    let (world, message) = (World::new(agent.clone()).await, says("pay"));
    let first = world.send(request(message.clone())).await.unwrap();
    assert_eq!(replay(&world).await, Err("away".to_owned()));
    let letter = world.letters().await[0].id;
    world.store.dead_letters().remove(letter, Backlog::Skip).await.unwrap();
    assert_eq!(world.send(request(message)).await.unwrap().id, first.id);
    assert_eq!(agent.requests.lock().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_letter_keeps_its_place_in_the_order_when_its_replay_fails() {
    let lost = || vec![Line::Fail(AgentError::Broken("reset".into()))];
    let world = World::new(Scripted::new([lost(), lost(), lost()])).await;
    let first = world.send(request(says("hi"))).await.unwrap();
    for _ in 0..2 {
        replay(&world).await.unwrap_err();
        let (_, place) = world.engine().replay_order(world.letters().await[0].task).await.unwrap();
        assert_eq!(place.to_string(), first.id);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_that_is_canceled_in_the_queue_leaves_the_letter_to_the_next() {
    let busy = vec![opens(Working), Line::Pause(8), say(artifact("ok")), state(Completed)];
    let agent = Scripted::new([unauthorized(), busy, done()]);
    let policy = Policy { concurrency: std::num::NonZero::new(1), ..Policy::default() };
    let world = World::with_policy(agent.clone(), policy).await;
    world.settled(&world.send(detached(says("pay"))).await.unwrap().id).await;
    world.send(detached(says("busy"))).await.unwrap();
    let queued = world.engine().replay(world.letters().await[0].task).await.ok().unwrap();
    world.cancel(&queued.task.to_string()).await.unwrap();
    assert_eq!(replay(&world).await, Ok(true));
    assert_eq!(agent.message(2).parts, says("pay").parts);
}

#[tokio::test(start_paused = true)]
async fn the_same_message_for_another_user_leaves_the_letter() {
    let (world, message) = (World::new(Scripted::new([unauthorized(), done()])).await, says("hi"));
    for user in ["ann", "bob"] {
        let metadata = Struct::new(&serde_json::json!({"user": user})).ok();
        let task = world.send(SendMessageRequest { metadata, ..detached(message.clone()) }).await.unwrap();
        world.settled(&task.id).await;
        assert_eq!(world.letters().await.len(), 1);
    }
}
