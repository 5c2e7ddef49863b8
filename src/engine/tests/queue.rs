//! The agent's queue: what waiting costs, the order in which it ends, and what counts against limits.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::sleep;

use super::agent::{Job, Model};
use super::scripted::*;
use super::world::*;
use crate::agents::{AgentError, Policy};
use crate::protocol::{TaskState::*, *};
use crate::task::TaskId;

const QUICK: Job = Job { chunks: 1, pause_ms: 0, asks: false, is_bare: false };
const SLOW: Job = Job { pause_ms: 3_600_000, ..QUICK };

/// An agent that is down, with this many messages waiting for it.
async fn backlog(count: usize, context_id: &str) -> (Model, World, Vec<String>) {
    let model = Model::default();
    model.state.lock().is_down = true;
    let (world, mut ids) = (World::new(Arc::new(model.clone())).await, Vec::new());
    for _ in 0..count {
        let message = Message { context_id: context_id.into(), ..QUICK.message() };
        ids.push(message.message_id.clone());
        world.send(detached(message)).await.unwrap();
    }
    (model, world, ids)
}

fn arrivals(model: &Model) -> Vec<String> {
    model.state.lock().arrivals.iter().map(|message| message.message_id.clone()).collect()
}

fn queue_length(world: &World) -> usize {
    world.engine().queue_length(&"agent".into())
}

async fn waiting_for(world: &World, task: &Task) -> String {
    let head = world.store.head(TaskId::parse(&task.id).unwrap()).await.unwrap().unwrap();
    world.engine().waiting_for(&head, false).await.unwrap_or_default()
}

#[tokio::test(start_paused = true)]
async fn a_long_queue_costs_no_writes_and_no_more_calls_than_a_short_one() {
    for count in [1, 200] {
        let (model, world, _) = backlog(count, "").await;
        let (attempts, appends) = (model.state.lock().attempts, world.faults.appends.load(Relaxed));
        sleep(Duration::from_secs(100)).await;
        assert_eq!((queue_length(&world), world.faults.appends.load(Relaxed)), (count, appends));
        assert!((20..60).contains(&(model.state.lock().attempts - attempts)));
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_is_back_gets_its_backlog_gradually() {
    let (model, world, _) = backlog(500, "").await;
    model.state.lock().is_down = false;
    while arrivals(&model).is_empty() {
        sleep(Duration::from_millis(10)).await;
    }
    sleep(Duration::from_secs(1)).await;
    assert!((10..30).contains(&arrivals(&model).len()));
    sleep(Duration::from_secs(4)).await;
    assert_eq!((arrivals(&model).len(), queue_length(&world)), (500, 0));
}

#[tokio::test(start_paused = true)]
async fn a_contexts_order_outlives_an_outage_a_restart_and_a_clock_that_is_set_back() {
    let (model, world, mut ids) = backlog(10, "shared").await;
    world.restart().await;
    world.clock.time_at_start.fetch_sub(60_000, Relaxed);
    let last = Message { context_id: "shared".into(), ..QUICK.message() };
    ids.push(last.message_id.clone());
    let last = world.send(detached(last)).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(waiting_for(&world, &last).await, "an earlier message of its context");
    model.state.lock().is_down = false;
    world.settled(&last.id).await;
    assert_eq!(arrivals(&model), ids);
}

#[tokio::test(start_paused = true)]
async fn a_message_does_not_wait_for_an_earlier_turn_of_its_context_to_end() {
    let world = World::new(Arc::new(Model::default())).await;
    let slow = world.send(detached(SLOW.message())).await.unwrap();
    let quick = world.send(request(Message { context_id: slow.context_id.clone(), ..QUICK.message() })).await;
    assert_eq!(quick.unwrap().state(), Completed);
    assert!(!world.get(&slow.id).await.unwrap().state().ends_turn());
}

#[tokio::test(start_paused = true)]
async fn a_waiting_client_never_sits_out_a_backoff() {
    for context_id in ["", "shared"] {
        let (model, world, _) = backlog(2, context_id).await;
        sleep(Duration::from_secs(60)).await;
        let message = Message { context_id: context_id.into(), ..QUICK.message() };
        let started = tokio::time::Instant::now();
        let error = world.send(request(message.clone())).await.unwrap_err();
        assert_eq!(error.outcome, Some(MessageOutcome::NotDelivered));
        model.state.lock().is_down = false;
        assert_eq!(world.send(request(message)).await.unwrap().state(), Completed);
        assert!(started.elapsed() < Duration::from_secs(1), "{:?}", started.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_on_one_callers_credentials_holds_up_no_other_caller() {
    let throttled =
        AgentError::Throttled { reason: "429".into(), retry_after: Some(Duration::from_secs(600)) };
    let agent = Scripted::new([vec![Line::Fail(throttled)], done(), done()]);
    let policy = Policy { forward_headers: vec![http::header::AUTHORIZATION], ..Policy::default() };
    let world = World::with_policy(agent.clone(), policy).await;
    for (name, calls) in [("ann", 1), ("bob", 2)] {
        let mut caller = caller(name);
        caller.headers.insert("authorization", name.parse().unwrap());
        world.engine().send(&caller, detached(says("hi"))).await.unwrap();
        sleep(Duration::from_secs(10)).await;
        assert_eq!((agent.requests.lock().len(), queue_length(&world)), (calls, 1));
    }
    sleep(Duration::from_secs(600)).await;
    assert_eq!(&*agent.requests.lock()[2].1.caller, "ann");
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_counts_against_the_same_limits_as_a_first_message() {
    let policy = Policy { concurrency: NonZero::new(1), queue: 1, ..Policy::default() };
    let world = World::with_policy(Arc::new(Model::default()), policy).await;
    let ask = async || world.send(request(Job { asks: true, ..QUICK }.message())).await.unwrap();
    let (first, second) = (ask().await, ask().await);
    world.send(detached(SLOW.message())).await.unwrap();

    let queued = world.send(detached(answers(&first, "yes"))).await.unwrap();
    assert!(waiting_for(&world, &queued).await.contains("`concurrency`"));
    assert_eq!((queued.state(), queue_length(&world)), (Working, 1));
    let refusal = world.send(detached(answers(&second, "yes"))).await.unwrap_err();
    assert!(refusal.message.contains("queue is full"), "{refusal}");

    world.limits.lock().open_tasks = 2;
    world.restart().await;
    sleep(Duration::from_secs(1)).await;
    let refusal = world.send(detached(answers(&second, "yes"))).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::RateLimited);
    assert_eq!(world.settled(&first.id).await.state(), Completed);
}
