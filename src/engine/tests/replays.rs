//! Dead letters neither lose work nor repeat it.

use std::time::Duration;

use tokio::time::sleep;

use super::scripted::*;
use super::world::*;
use crate::agents::{AgentError, Policy};
use crate::engine::ReplayError;
use crate::protocol::{TaskState::*, *};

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
