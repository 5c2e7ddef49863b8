//! Limits, anonymous callers, and credentials that are never stored.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use tokio::time::sleep;

use super::agent::{Job, Model};
use super::world::*;
use crate::agents::Policy;
use crate::engine::{Caller, Limits};
use crate::protocol::{TaskState::*, *};

const SLOW: Job = Job { chunks: 6, pause_ms: 10_000, asks: false, is_bare: false };

#[tokio::test(start_paused = true)]
async fn a_caller_at_its_limits_is_refused_but_its_retry_and_other_callers_are_not() {
    let world = World::new(Arc::new(Model::default())).await;
    *world.limits.lock() = Limits { open_tasks: 1, streams: 1, ..Limits::default() };
    world.restart().await;
    let message = SLOW.message();
    let task = world.send(detached(message.clone())).await.unwrap();
    assert_eq!(world.send(detached(SLOW.message())).await.unwrap_err().kind, ErrorKind::RateLimited);
    assert_eq!(world.send(detached(message)).await.unwrap().id, task.id);
    world.send_as("other", detached(SLOW.message())).await.unwrap();

    let request = SubscribeToTaskRequest { id: task.id.clone(), ..Default::default() };
    let subscribe = async || world.engine().subscribe(&caller(""), request.clone()).await;
    let open = subscribe().await.unwrap();
    assert_eq!(subscribe().await.err().unwrap().kind, ErrorKind::RateLimited);
    drop(open);
    assert!(subscribe().await.is_ok());

    world.settled(&task.id).await;
    world.send(detached(SLOW.message())).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_agent_gets_only_so_many_turns_at_once_and_the_queue_is_bounded() {
    let (model, policy) =
        (Model::default(), Policy { concurrency: NonZeroUsize::new(2), queue: 1, ..Policy::default() });
    let world = World::with(Arc::new(model.clone()), Arc::default(), policy).await;
    let mut last = Task::default();
    for _ in 0..3 {
        last = world.send(detached(SLOW.message())).await.unwrap();
    }
    assert_eq!(world.send(detached(SLOW.message())).await.unwrap_err().kind, ErrorKind::Unavailable);
    sleep(Duration::from_secs(50)).await;
    assert_eq!(model.state.lock().arrivals.len(), 2);
    assert_eq!(world.settled(&last.id).await.state(), Completed);
}

#[tokio::test(start_paused = true)]
async fn anonymous_callers_share_nothing_that_they_make_up() {
    let model = Model::default();
    let (world, from) = (World::new(Arc::new(model.clone())).await, |address: &str| Caller {
        address: Some(address.into()),
        ..caller("anonymous")
    });
    let message = Message { context_id: "session-1".into(), ..Job::default().message() };
    for address in ["192.0.2.1", "192.0.2.2"] {
        assert!(!world.engine().send(&from(address), request(message.clone())).await.unwrap().is_retry);
    }
    let arrivals = model.state.lock().arrivals.clone();
    assert_ne!(arrivals[0].context_id, arrivals[1].context_id);

    let sent = world.engine().send(&from("192.0.2.1"), request(Job::default().message())).await.unwrap();
    let minted = Update::from(sent.value.payload.unwrap()).ids().1.to_owned();
    for (context_id, total) in [(minted, Some(1)), ("session-1".into(), None), (String::new(), None)] {
        let listed = world
            .engine()
            .list_tasks(&from("192.0.2.3"), ListTasksRequest { context_id, ..Default::default() })
            .await;
        assert_eq!(listed.ok().map(|page| page.total_size), total);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_needs_its_callers_token_re_attaches_when_that_caller_asks() {
    let (model, policy) =
        (Model::default(), Policy { forward_headers: vec![AUTHORIZATION], ..Policy::default() });
    let world = World::with(Arc::new(model.clone()), Arc::default(), policy).await;
    let mut owner = caller("");
    owner.headers.insert(AUTHORIZATION, "Bearer secret".parse().unwrap());
    let sent = world.engine().send(&owner, detached(SLOW.message())).await.unwrap();
    let id = Update::from(sent.value.payload.unwrap()).ids().0.to_owned();
    sleep(Duration::from_secs(1)).await;
    world.restart().await;

    sleep(Duration::from_secs(600)).await;
    assert_eq!((world.get(&id).await.unwrap().state(), model.state.lock().reads), (Working, 0));
    world.engine().get_task(&owner, GetTaskRequest { id: id.clone(), ..Default::default() }).await.unwrap();
    assert_eq!(result(&world.settled(&id).await), SLOW.result());
}
