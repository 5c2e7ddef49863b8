//! Follow-ups whose connection broke before the agent's first word.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::scripted::*;
use super::world::*;
use crate::agents::{AgentError, Cause};
use crate::protocol::{TaskState::*, *};
use crate::store::{LetterFilter, LetterId};
use crate::task::{Failure, FailureKind};

fn broken() -> Line {
    Line::Fail(AgentError::Broken(Cause::new("reset", "reset by 192.0.2.1")))
}

/// A task in `state`, whose agent will drop the next message.
async fn before_a_break(state: TaskState) -> (World, Arc<Scripted>, Task) {
    let agent = Scripted::new([vec![Line::Become(task(state)), opens(state)], vec![broken()]]);
    let world = World::new(agent.clone()).await;
    let task = world.send(detached(says("hi"))).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    (world, agent, task)
}

async fn failures(world: &World) -> Vec<Failure> {
    let letters = world.store.dead_letters().page(LetterFilter::default(), LetterId::MAX, 9).await;
    letters.unwrap().into_iter().map(|letter| letter.failure).collect()
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_leaves_no_trace_fails_its_task_even_across_a_restart() {
    for (state, restarts) in [(InputRequired, false), (InputRequired, true), (AuthRequired, false)] {
        let (world, agent, asked) = before_a_break(state).await;
        let answer = answers(&asked, "this");
        assert_eq!(world.send(detached(answer.clone())).await.unwrap().state(), Working);
        if restarts {
            world.restart().await;
        }
        let task = world.send(request(answer)).await.unwrap();
        assert!(task.state() == Failed && reason(&task).contains("no sign of it"), "{task:?}");
        assert_eq!(failures(&world).await, [Failure { kind: FailureKind::InDoubt, reason: reason(&task) }]);
        assert_eq!(agent.requests.lock().len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_shows_late_in_the_agents_task_has_arrived() {
    for state in [Completed, InputRequired] {
        let (world, agent, asked) = before_a_break(InputRequired).await;
        let answer = answers(&asked, "this");
        world.send(detached(answer.clone())).await.unwrap();
        sleep(Duration::from_secs(10)).await;
        let history = if state == InputRequired { vec![answer] } else { Vec::new() };
        *agent.snapshot.lock() = Some(Task { history, ..task(state) });
        assert_eq!(world.settled(&asked.id).await.state(), state);
        assert_eq!(failures(&world).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_working_task_goes_on_and_says_that_a_message_is_in_doubt() {
    let (world, agent, working) = before_a_break(Working).await;
    let told = world.send(detached(answers(&working, "and this"))).await.unwrap();
    assert!(told.state() == Working && reason(&told).ends_with("not sent again: reset"), "{told:?}");
    *agent.snapshot.lock() = Some(task(Completed));
    assert_eq!(world.settled(&working.id).await.state(), Completed);
}

#[tokio::test(start_paused = true)]
async fn only_the_dead_letter_has_the_whole_cause() {
    let world = World::new(Scripted::new([vec![broken()]])).await;
    assert!(reason(&world.send(request(says("hi"))).await.unwrap()).ends_with(": reset"));
    assert!(failures(&world).await[0].reason.ends_with(": reset by 192.0.2.1"));
}
