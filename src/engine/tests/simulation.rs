//! Seeded schedules of clients, faults and crashes, each checked against the promises.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::agent::{Habits, Job, Model};
use super::seeds::{self, one_in};
use super::world::*;
use crate::agents::Policy;
use crate::engine::Caller;
use crate::protocol::*;

const SCHEDULES: u64 = 2_000;

#[derive(Clone, Copy, Debug)]
enum Style {
    Blocking,
    Streaming,
    Detached,
}

#[test]
fn the_promises_hold_on_every_schedule() {
    if let Some(endings) = seeds::run_each(SCHEDULES, schedule) {
        let endings: HashSet<_> = endings.into_iter().flatten().collect();
        assert_eq!(endings, [TaskState::Completed, TaskState::Failed, TaskState::Canceled].into());
    }
}

async fn schedule(seed: u64) -> Vec<TaskState> {
    let habits = Habits {
        cannot_stream: one_in(4),
        cannot_subscribe: one_in(4),
        subscribes_without_task: one_in(4),
        joins_chunks: one_in(3),
    };
    let model = Model { habits, ..Model::default() };
    let world = World::with(Arc::new(model.clone()), model.faults.clone(), Policy::default()).await;
    let is_calm = one_in(8);
    if !is_calm {
        *world.faults.agent.lock() = fastrand::choice([0.0, 0.03, 0.15]).unwrap();
        *world.faults.store.lock() = fastrand::choice([0.0, 0.0, 0.05]).unwrap();
    }
    let jobs = (0..3).map(|client| {
        let is_hour_long = client == 0 && seed.is_multiple_of(200);
        let pause_ms = if is_hour_long { 600_000 } else { fastrand::choice([0, 3, 40, 400]).unwrap() };
        let chunks = if is_hour_long { 6 } else { fastrand::u32(0..7) };
        client_life(
            &world,
            Job { chunks, pause_ms, asks: one_in(3), is_bare: chunks > 0 && !is_hour_long && one_in(6) },
        )
    });
    let chaos = async {
        for _ in 0..if is_calm { 0 } else { fastrand::u8(0..4) } {
            sleep(Duration::from_millis(fastrand::u64(0..300))).await;
            match one_in(10) {
                true => model.state.lock().tasks.clear(),
                false => world.restart().await,
            }
        }
    };
    let (told, ()) = tokio::join!(join_all(jobs), chaos);

    let arrivals = model.state.lock().arrivals.clone();
    let distinct: HashSet<_> = arrivals.iter().map(|message| &message.message_id).collect();
    assert_eq!(distinct.len(), arrivals.len(), "a message reached the agent twice");

    *world.faults.store.lock() = 0.0;
    sleep(Duration::from_secs(700)).await;
    assert!(world.engine().live.is_empty(), "a task is still in memory");
    assert_eq!(world.store.active_tasks().await.unwrap(), []);
    world.restart().await;
    let told: Vec<_> = told.into_iter().flatten().collect();
    for task in &told {
        assert_eq!(&world.get(&task.id).await.unwrap(), task, "what a client was told has changed");
        assert!(!is_calm || task.state() != TaskState::Failed, "failed with no fault: {}", reason(task));
    }
    told.iter().map(Task::state).collect()
}

/// One client's conversation, to its end. Returns the last task that it was shown, unless it got a message.
async fn client_life(world: &World, job: Job) -> Option<Task> {
    let style = fastrand::choice([Style::Blocking, Style::Streaming, Style::Detached]).unwrap();
    let message = job.message();
    let (first, copy) = tokio::join!(send(world, style, &message), send(world, style, &message));
    assert_eq!(first.ids(), copy.ids(), "two copies of a message got different answers");
    let id = match first {
        Update::Task(task) => task.id,
        Update::Message(reply) => {
            assert_eq!(text(&reply.parts), job.result());
            return None;
        }
        other => panic!("a send opened with {other:?}"),
    };
    let conversation = async {
        loop {
            let task = world.settled(&id).await;
            if task.state().is_terminal() {
                return task;
            }
            send(world, style, &answers(&task, "yes")).await;
        }
    };
    let cancel = async {
        if fastrand::u8(0..6) == 0 {
            sleep(Duration::from_millis(fastrand::u64(0..200))).await;
            let _ = world.cancel(&id).await;
        }
    };
    let (task, watched, ()) = tokio::join!(conversation, watch(world, &id), cancel);

    assert_eq!(watched, result(&task), "a resumed subscription lost or doubled a chunk");
    match task.state() {
        TaskState::Completed => assert_eq!(result(&task), job.result()),
        _ => assert!(job.result().starts_with(&result(&task)), "{task:?}"),
    }
    assert!(task.state() != TaskState::Failed || !reason(&task).is_empty());
    Some(task)
}

/// Repeats a message until it is answered. Returns how the answer opens.
async fn send(world: &World, style: Style, message: &Message) -> Update {
    loop {
        let message = message.clone();
        let outcome = match style {
            Style::Blocking => world.send_as("", request(message)).await.map(|(update, _)| update),
            Style::Detached => world.send_as("", detached(message)).await.map(|(update, _)| update),
            Style::Streaming => world.stream(request(message)).await.map(|mut steps| steps.remove(0).update),
        };
        match outcome {
            Ok(update) => return update,
            Err(error) if error.kind == ErrorKind::Unavailable => sleep(Duration::from_millis(20)).await,
            // The task ended or was forgotten under a follow-up.
            Err(error) => {
                assert!(
                    matches!(error.kind, ErrorKind::UnsupportedOperation | ErrorKind::TaskNotFound),
                    "{error}"
                );
                return Update::Task(Task::default());
            }
        }
    }
}

/// Subscribes from the start, resuming after every break. Returns the text of all the chunks that it saw.
async fn watch(world: &World, id: &str) -> String {
    let (mut seen, mut position) = (String::new(), 0);
    loop {
        let caller = Caller { resume_after: Some(position), ..caller("") };
        let read = world.request(async |engine| {
            let mut steps = engine
                .subscribe(&caller, SubscribeToTaskRequest { id: id.into(), tenant: String::new() })
                .await?;
            while let Some(step) = steps.next().await.transpose()? {
                match step.update {
                    Update::Task(task) => assert_eq!(result(&task), seen),
                    Update::ArtifactUpdate(update) => {
                        let chunk = text(&update.artifact.unwrap().parts);
                        assert!(update.append || chunk.starts_with(&seen), "a chunk was taken back");
                        seen = if update.append { seen.clone() + &chunk } else { chunk };
                    }
                    _ => assert!(step.position > position),
                }
                position = step.position;
            }
            Ok(())
        });
        match read.await {
            Ok(()) => return seen,
            Err(error) => assert_eq!(error.kind, ErrorKind::Unavailable),
        }
    }
}
