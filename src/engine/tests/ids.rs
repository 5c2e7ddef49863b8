//! The agent sees its own ids, clients see the gateway's, and callers never meet.

use std::sync::Arc;

use super::agent::{Job, Model};
use super::scripted::*;
use super::world::*;
use crate::protocol::{TaskState::*, *};

fn in_context(context_id: &str) -> Message {
    Message { context_id: context_id.into(), ..Job::default().message() }
}

#[tokio::test(start_paused = true)]
async fn a_context_that_the_gateway_handed_out_waits_for_the_agents_name_for_it() {
    let agent = Scripted::new([vec![Line::Pause(5), opens(Completed)], vec![opens(Completed)]]);
    let world = World::new(agent.clone()).await;
    let first = world.send(detached(says("one"))).await.unwrap();
    let second = Message { reference_task_ids: vec![first.id.clone()], ..in_context(&first.context_id) };
    assert_eq!(world.send(request(second)).await.unwrap().context_id, first.context_id);
    assert_eq!(agent.message(0).context_id, "");
    assert_eq!(agent.message(1).context_id, "their-context");
    assert_eq!(agent.message(1).reference_task_ids, ["theirs"]);
}

#[tokio::test(start_paused = true)]
async fn a_made_up_context_is_echoed_and_particular_to_its_caller() {
    let model = Model::default();
    let world = World::new(Arc::new(model.clone())).await;
    for name in ["", "ann", "ann", "bob"] {
        let (task, _) = world.send_as(name, request(in_context("session-1"))).await.unwrap();
        assert_eq!(task.ids().1, "session-1");
    }
    let seen: Vec<_> = model.state.lock().arrivals.iter().map(|message| message.context_id.clone()).collect();
    assert!(
        seen[0] == "session-1" && seen[1] == seen[2] && seen[1] != seen[3] && seen[1] != seen[0],
        "{seen:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn another_callers_task_context_and_retry_are_out_of_reach() {
    let model = Model::default();
    let world = World::new(Arc::new(model.clone())).await;
    let message = Job { asks: true, ..Job::default() }.message();
    let ours = world.send(request(message.clone())).await.unwrap();

    assert!(!world.send_as("eve", request(message)).await.unwrap().1);
    assert_eq!(
        world.send_as("eve", request(answers(&ours, "yes"))).await.unwrap_err(),
        Error::task_not_found()
    );
    let prying =
        Message { reference_task_ids: vec![ours.id, "theirs".into()], ..in_context(&ours.context_id) };
    world.send_as("eve", request(prying)).await.unwrap();

    let state = model.state.lock();
    let arrived = state.arrivals.last().unwrap();
    assert!(arrived.reference_task_ids.is_empty());
    assert_eq!(state.tasks.values().filter(|work| work.task.context_id == arrived.context_id).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_agents_references_become_the_gateways() {
    let mut status = TaskStatus::saying(Completed, "see above");
    status.message.as_mut().unwrap().reference_task_ids = vec!["theirs".into(), "internal".into()];
    let second = Task { id: "second".into(), status: Some(status), ..task(Completed) };
    let world = World::new(Scripted::new([vec![opens(Completed)], vec![say(Update::Task(second))]])).await;
    let first = world.send(request(says("one"))).await.unwrap();
    let second = world.send(request(in_context(&first.context_id))).await.unwrap();
    let message = second.status.unwrap().message.unwrap();
    assert_eq!((message.task_id, message.context_id), (second.id, second.context_id));
    assert_eq!(message.reference_task_ids, [first.id]);
}

#[tokio::test(start_paused = true)]
async fn the_task_follows_an_agent_that_opens_a_new_one_for_a_follow_up() {
    let moved = Task { id: "next".into(), ..task(InputRequired) };
    let moved = Task { status: Some(TaskStatus::saying(InputRequired, "more?")), ..moved };
    let agent =
        Scripted::new([vec![opens(InputRequired)], vec![say(Update::Task(moved))], vec![opens(Completed)]]);
    let world = World::new(agent.clone()).await;
    let asked = world.send(request(says("one"))).await.unwrap();
    assert_eq!(world.send(request(answers(&asked, "two"))).await.unwrap().id, asked.id);
    world.send(request(answers(&asked, "three"))).await.unwrap();
    assert_eq!(agent.message(2).task_id, "next");
}

#[tokio::test(start_paused = true)]
async fn an_agent_without_tasks_is_given_the_conversation() {
    let asks = say(TaskStatus::saying(InputRequired, "which?"));
    let agent = Scripted::without_tasks([vec![asks], vec![state(Completed)]]);
    let world = World::new(agent.clone()).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    world.restart().await;
    world.send(request(answers(&asked, "this"))).await.unwrap();
    let requests = agent.requests.lock();
    assert!(requests.iter().all(|(_, call)| call.context_id == asked.context_id));
    assert_eq!(requests[1].1.history.iter().map(|m| text(&m.parts)).collect::<Vec<_>>(), ["hi", "which?"]);
}
