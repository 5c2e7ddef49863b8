//! The agent's task is the truth, however it changes between two reads and however reads fail.

use std::time::Duration;

use tokio::time::sleep;

use super::scripted::*;
use super::world::*;
use crate::agents::AgentError;
use crate::protocol::{TaskState::*, *};

fn holding(state: TaskState, artifact: Artifact) -> Task {
    Task { artifacts: vec![artifact], ..task(state) }
}

#[tokio::test(start_paused = true)]
async fn an_artifact_that_a_later_turn_replaces_is_replaced() {
    let renamed = Artifact { name: "final".into(), ..artifact("42") };
    for (first, second) in
        [(artifact("42"), artifact("4")), (artifact("4"), artifact("42")), (artifact("42"), renamed)]
    {
        let turns = [holding(InputRequired, first), holding(Completed, second.clone())];
        let world = World::new(Scripted::new(turns.map(|task| vec![say(Update::Task(task))]))).await;
        let asked = world.send(request(says("hi"))).await.unwrap();
        assert_eq!(world.send(request(answers(&asked, "again"))).await.unwrap().artifacts, [second]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_artifact_with_a_new_id_at_every_read_stays_one() {
    let agent = Scripted::new([vec![Line::Become(task(Working)), opens(Working)]]);
    let world = World::new(agent.clone()).await;
    let (task, ()) = tokio::join!(world.send(request(says("hi"))), async {
        for (state, text) in [(Working, "a"), (Working, "ab"), (Completed, "abc")] {
            *agent.snapshot.lock() =
                Some(holding(state, Artifact { artifact_id: text.into(), ..artifact(text) }));
            sleep(Duration::from_secs(3)).await;
        }
    });
    let task = task.unwrap();
    assert_eq!((task.artifacts.len(), &*result(&task)), (1, "abc"));
}

#[tokio::test(start_paused = true)]
async fn a_few_failed_reads_lose_neither_the_task_nor_its_result() {
    let away = AgentError::Undelivered { reason: "503".into(), retry_after: None };
    for (fault, ending) in [(away, Some(state(Completed))), (AgentError::Invalid("<html>".into()), None)] {
        let lines = [Line::Become(holding(Completed, artifact("ok"))), opens(Working)];
        let agent = Scripted::new([lines.into_iter().chain(ending).collect()]);
        *agent.read_faults.lock() = vec![fault; 12];
        let task = World::new(agent).await.send(request(says("hi"))).await.unwrap();
        assert_eq!((task.state(), &*result(&task)), (Completed, "ok"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_chunk_that_a_subscription_missed_is_found_at_the_end() {
    let opening = holding(Working, artifact("A"));
    let agent = Scripted::new([vec![Line::Become(opening.clone()), opens(Working)]]);
    let last = Update::chunk(artifact("C"), true, true);
    *agent.subscription.lock() = vec![Update::Task(opening), last, TaskStatus::new(Completed).into()];
    let world = World::new(agent.clone()).await;
    let (task, ()) = tokio::join!(world.send(request(says("hi"))), async {
        sleep(Duration::from_millis(200)).await;
        *agent.snapshot.lock() = Some(holding(Completed, artifact("ABC")));
    });
    assert_eq!(result(&task.unwrap()), "ABC");
}

#[tokio::test(start_paused = true)]
async fn a_text_that_is_sent_whole_with_every_word_does_not_weigh_its_square() {
    let whole = |words: usize| Update::chunk(artifact(&"word ".repeat(words * 1000)), false, false);
    let lines = [opens(Working)].into_iter().chain((1..=300).map(whole).map(say)).chain([state(Completed)]);
    let task = World::new(Scripted::new([lines.collect()])).await.send(request(says("hi"))).await.unwrap();
    assert!(task.state() == Completed && result(&task) == "word ".repeat(300_000));
}
