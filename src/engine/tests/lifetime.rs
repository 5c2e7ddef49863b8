//! How long tasks live, by which clock, and who is told when they end early.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::time::sleep;

use super::scripted::*;
use super::world::*;
use crate::agents::Policy;
use crate::protocol::{TaskState::*, *};
use crate::store::{Head, Selection};
use crate::task::{FailureKind, TaskId};

const MINUTE: Duration = Duration::from_secs(60);

async fn head(world: &World, task: &Task) -> Head {
    world.store.head(TaskId::parse(&task.id).unwrap()).await.unwrap().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_renews_retention_and_the_agent_is_told_when_that_ends() {
    let replies = || vec![say(Update::Message(says("noted")))];
    let agent = Scripted::new([asks(), replies(), replies()]);
    let world =
        World::with_policy(agent.clone(), Policy { retention: Some(60 * MINUTE), ..Policy::default() }).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    *agent.snapshot.lock() = Some(Task { status: asked.status.clone(), ..task(InputRequired) });
    for _ in 0..2 {
        sleep(50 * MINUTE).await;
        world.send_as("", request(answers(&asked, "wait"))).await.unwrap();
    }
    sleep(50 * MINUTE).await;
    assert_eq!(world.get(&asked.id).await.unwrap().state(), InputRequired);
    sleep(20 * MINUTE).await;
    assert_eq!(world.get(&asked.id).await.unwrap_err().kind, ErrorKind::TaskNotFound);
    assert_eq!(*agent.cancels.lock(), ["theirs"]);
}

#[tokio::test(start_paused = true)]
async fn timestamps_follow_the_wall_clock_and_time_outs_do_not() {
    let slow = vec![opens(Working), Line::Pause(5), say(artifact("ok")), state(Completed)];
    let world = World::new(Scripted::new([slow])).await;
    let time = |task: &Task| task.status.as_ref().unwrap().timestamp.unwrap().as_millis();
    let began = world.send(detached(says("hi"))).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    let week = 7 * 24 * 3_600_000;
    world.clock.time_at_start.fetch_add(week, Relaxed);
    let ended = world.settled(&began.id).await;
    assert_eq!((ended.state(), (time(&ended) - time(&began)) / week), (Completed, 1));
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_is_told_of_a_task_that_the_store_has_dropped() {
    for reads_first in [true, false] {
        let world = World::new(Scripted::new([asks()])).await;
        let asked = world.send(request(says("hi"))).await.unwrap();
        let subscribe = SubscribeToTaskRequest { id: asked.id.clone(), ..Default::default() };
        let mut items = world.engine().subscribe(&caller(""), subscribe).await.unwrap();
        if reads_first {
            items.try_next().await.unwrap();
            tokio::time::timeout(MINUTE, items.try_next()).await.unwrap_err();
        }
        world.store.erase(Selection::Task(head(&world, &asked).await.id), 1).await.unwrap();
        let end = tokio::time::timeout(MINUTE, items.try_collect::<Vec<_>>()).await.unwrap();
        assert_eq!(end.unwrap_err().kind, ErrorKind::TaskNotFound);
    }
}

#[tokio::test(start_paused = true)]
async fn an_operator_can_end_a_task_whose_agent_will_not() {
    let agent = Scripted::new([vec![Line::Become(task(Working)), opens(Working), say(artifact("so far"))]]);
    let world = World::new(agent.clone()).await;
    let stuck = world.send(detached(says("hi"))).await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(world.cancel(&stuck.id).await.unwrap_err().kind, ErrorKind::TaskNotCancelable);
    world.engine().force_failure(&head(&world, &stuck).await, "enough".into()).await.unwrap();
    sleep(MINUTE).await;
    let ended = world.get(&stuck.id).await.unwrap();
    assert_eq!((ended.state(), &*reason(&ended), &*result(&ended)), (Failed, "enough", "so far"));
    assert_eq!((world.letters().await[0].failure.kind, agent.cancels.lock().len()), (FailureKind::Forced, 2));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_needs_the_callers_headers_says_so() {
    let agent = Scripted::new([vec![Line::Become(task(Working)), opens(Working), Line::Pause(3600)]]);
    let policy = Policy { forward_headers: vec!["x-token".parse().unwrap()], ..Policy::default() };
    let (world, mut owner) = (World::with_policy(agent.clone(), policy).await, caller(""));
    owner.headers.insert("x-token", "secret".parse().unwrap());
    let sent = world.engine().send(&owner, detached(says("hi"))).await.unwrap();
    let Update::Task(running) = sent.value.payload.unwrap().into() else { panic!("not a task") };
    sleep(MINUTE).await;
    world.restart().await;

    assert!(world.cancel(&running.id).await.unwrap_err().message.contains("credentials (x-token)"));
    let waiting_for = world.engine().waiting_for(&head(&world, &running).await, false).await;
    assert!(waiting_for.unwrap().contains("x-token") && agent.cancels.lock().is_empty());
    world.engine().get_task(&owner, GetTaskRequest { id: running.id, ..Default::default() }).await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(*agent.cancels.lock(), ["theirs"]);
}
