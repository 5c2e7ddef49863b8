//! No task hangs, and nothing unstored is acknowledged.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::agent::{Job, Model};
use super::world::*;
use crate::agents::Policy;
use crate::protocol::{TaskState::*, *};
use crate::store::Selection;

const LONG: Job = Job { chunks: 6, pause_ms: 600_000, asks: false, is_bare: false };

/// A world in which an hour-long task has been running for a quarter of it.
async fn running(policy: Policy) -> (World, Model, Task) {
    let model = Model::default();
    let world = World::with(Arc::new(model.clone()), model.faults.clone(), policy).await;
    let task = world.send(detached(LONG.message())).await.unwrap();
    sleep(Duration::from_secs(900)).await;
    (world, model, task)
}

#[tokio::test(start_paused = true)]
async fn an_hour_long_task_outlives_a_crash_and_is_seldom_read() {
    let (world, model, task) = running(Policy::default()).await;
    world.restart().await;
    assert_eq!(result(&world.settled(&task.id).await), LONG.result());
    assert!(model.state.lock().reads < 60);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_the_agent_forgot_fails_and_keeps_what_it_had() {
    let (world, model, task) = running(Policy::default()).await;
    model.state.lock().tasks.clear();
    let task = world.settled(&task.id).await;
    assert_eq!((task.state(), &*result(&task)), (Failed, "0;"));
    assert!(reason(&task).contains("no longer knows"));
}

#[tokio::test(start_paused = true)]
async fn a_turn_past_its_timeout_fails_and_is_canceled_at_the_agent() {
    let (world, model, task) =
        running(Policy { timeout: Duration::from_secs(1000), ..Policy::default() }).await;
    world.restart().await;
    assert!(reason(&world.settled(&task.id).await).contains("timeout of 1000s"));
    sleep(Duration::from_secs(1)).await;
    assert!(model.state.lock().tasks.values().all(|work| work.task.state() == Canceled));
}

#[tokio::test(start_paused = true)]
async fn a_task_fails_when_its_address_leaves_the_settings() {
    let (world, _, task) = running(Policy::default()).await;
    *world.endpoint.lock() = "elsewhere";
    world.restart().await;
    assert!(reason(&world.settled(&task.id).await).contains("no longer in the gateway's settings"));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_never_left_is_delivered_once_after_a_restart() {
    let model = Model::default();
    model.state.lock().is_down = true;
    let world = World::new(Arc::new(model.clone())).await;
    let task = world.send(detached(Job::default().message())).await.unwrap();
    for _ in 0..20 {
        sleep(Duration::from_millis(77)).await;
        world.restart().await;
    }
    model.state.lock().is_down = false;
    assert_eq!(world.settled(&task.id).await.state(), Completed);
    assert_eq!(model.state.lock().arrivals.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_waits_for_input_costs_no_memory_and_no_polling() {
    let model = Model::default();
    let world = World::new(Arc::new(model.clone())).await;
    let job = Job { chunks: 2, asks: true, ..Job::default() };
    let asked = world.send(request(job.message())).await.unwrap();
    sleep(Duration::from_secs(3 * 24 * 3600)).await;
    assert!(world.engine().live.is_empty());
    assert_eq!(model.state.lock().reads, 0);
    assert_eq!(result(&world.send(request(answers(&asked, "yes"))).await.unwrap()), job.result());
}

#[tokio::test(start_paused = true)]
async fn while_the_store_fails_new_work_is_refused_and_running_work_waits() {
    let (world, model, task) = running(Policy::default()).await;
    *world.faults.store.lock() = 1.0;
    assert_eq!(world.send(detached(LONG.message())).await.unwrap_err().kind, ErrorKind::Unavailable);
    sleep(Duration::from_secs(3600)).await;
    *world.faults.store.lock() = 0.0;
    assert_eq!(result(&world.settled(&task.id).await), LONG.result());
    assert_eq!(model.state.lock().arrivals.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn idle_tasks_and_their_contexts_expire_but_running_ones_never() {
    let (world, _, running) =
        running(Policy { retention: Some(Duration::from_secs(60)), ..Policy::default() }).await;
    let done = world.send(request(Job::default().message())).await.unwrap();
    sleep(Duration::from_secs(120)).await;
    assert_eq!(world.get(&running.id).await.unwrap().state(), Working);
    assert_eq!(world.get(&done.id).await.unwrap_err().kind, ErrorKind::TaskNotFound);
    let late = Message { context_id: done.context_id, ..Job::default().message() };
    assert_eq!(world.send(request(late)).await.unwrap_err().field.unwrap(), "message.contextId");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_its_agent_finished_in_time_is_not_timed_out_by_a_late_restart() {
    let (world, model, task) = running(Policy::default()).await;
    model.state.lock().is_down = true;
    *world.faults.store.lock() = 1.0;
    sleep(Duration::from_secs(3000)).await;
    world.policy.lock().timeout = Duration::from_secs(3700);
    (model.state.lock().is_down, *world.faults.store.lock()) = (false, 0.0);
    world.restart().await;
    assert_eq!(world.settled(&task.id).await.state(), Completed);
}

#[tokio::test(start_paused = true)]
async fn erasing_a_running_task_cancels_it_at_the_agent() {
    let (world, model, _) = running(Policy::default()).await;
    assert_eq!(world.engine().erase(Selection::Caller(String::new())).await, Ok(1));
    sleep(Duration::from_secs(1)).await;
    assert!(model.state.lock().tasks.values().all(|work| work.task.state() == Canceled));
}
