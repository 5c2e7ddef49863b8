//! Any well-formed stream, cut anywhere: the task ends as the agent's own, or has failed.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::scripted::*;
use super::world::*;
use crate::agents::AgentError;
use crate::protocol::{TaskState::*, *};

#[derive(Clone, Debug)]
enum Step {
    Chunk {
        artifact: &'static str,
        parts: Vec<Part>,
        append: bool,
    },
    Report(String),
    /// A piece of the turn's one message.
    Piece(String),
    Metadata(u8),
}

/// What the agent's task keeps of the artifacts that it streams.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Keeps {
    Chunks,
    JoinedText,
    /// Chunks, and each piece of a message as an entry of its history.
    Pieces,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cut {
    Reset,
    CleanEnd,
    Silence,
    GatewayRestart,
}

fn step() -> impl Strategy<Value = Step> {
    let text = || "[abé ]{1,3}";
    let part =
        prop_oneof![4 => text().prop_map(Part::text), 1 => text().prop_map(|it| Content::Url(it).into())];
    let chunk = (select(&["x", "y"][..]), prop::collection::vec(part, 1..3), prop::bool::weighted(0.8));
    prop_oneof![
        6 => chunk.prop_map(|(artifact, parts, append)| Step::Chunk { artifact, parts, append }),
        1 => text().prop_map(Step::Report),
        1 => text().prop_map(Step::Piece),
        1 => any::<u8>().prop_map(Step::Metadata),
    ]
}

/// Takes a step as the official SDKs' task stores do, and gives the update that announces it.
fn take(task: &mut Task, step: Step) -> Update {
    match step {
        Step::Chunk { artifact, parts, append } => {
            let chunk = Artifact::named(artifact, parts);
            let known = task.artifacts.iter_mut().find(|it| it.artifact_id == artifact);
            let append = append && known.is_some();
            match known {
                Some(known) if append => known.parts.extend(chunk.parts.clone()),
                Some(known) => known.clone_from(&chunk),
                None => task.artifacts.push(chunk.clone()),
            }
            Update::chunk(chunk, append, false)
        }
        Step::Report(text) => {
            let status = TaskStatus::saying(Working, text);
            task.history.extend(task.status.replace(status.clone()).and_then(|earlier| earlier.message));
            status.into()
        }
        Step::Piece(text) => {
            // Numbered, since a second piece that begins with the first reads as a repetition.
            let number = task.history.iter().map(|it| it.parts.len()).sum::<usize>();
            let parts = vec![Part::text(format!("{number}:{text}"))];
            let piece = Message { message_id: "answer".into(), ..Message::new(Role::Agent, parts) };
            match task.history.iter_mut().find(|it| it.message_id == "answer") {
                Some(message) => message.parts.extend(piece.parts.clone()),
                None => task.history.push(piece.clone()),
            }
            Update::Message(piece)
        }
        Step::Metadata(number) => {
            task.metadata = Struct::new(&json!({"step": number})).ok();
            task.history
                .extend(task.status.replace(TaskStatus::new(Working)).and_then(|earlier| earlier.message));
            let (status, metadata) = (task.status.clone(), task.metadata.clone());
            Update::StatusUpdate(TaskStatusUpdateEvent { status, metadata, ..Default::default() })
        }
    }
}

/// The parts as they read, with neighbouring texts joined.
fn reading(parts: &[Part]) -> Vec<Part> {
    let mut joined = Vec::new();
    parts.chunks(1).for_each(|part| join_parts(&mut joined, part));
    joined
}

fn stored(task: &Task, keeps: Keeps) -> Task {
    let mut task = task.clone();
    task.artifacts.retain(|_| keeps != Keeps::Nothing);
    task.artifacts
        .iter_mut()
        .filter(|_| keeps == Keeps::JoinedText)
        .for_each(|it| it.parts = reading(&it.parts));
    if keeps == Keeps::Pieces {
        let pieces = |message: Message| {
            let parts = message.parts.clone().into_iter();
            parts.map(move |part| Message { parts: vec![part], ..message.clone() })
        };
        task.history = task.history.into_iter().flat_map(pieces).collect();
    }
    task
}

/// All but ids, times, the order of the history and the boundaries of chunks.
fn essence(task: &Task) -> impl PartialEq + std::fmt::Debug + use<> {
    let artifacts: BTreeMap<_, _> =
        task.artifacts.iter().map(|it| (it.name.clone(), reading(&it.parts))).collect();
    let said = task.history.iter().filter(|message| message.role() == Role::Agent);
    let messages: BTreeMap<_, _> = said.map(|it| (it.message_id.clone(), reading(&it.parts))).collect();
    (task.state(), artifacts, messages, task.metadata.clone())
}

async fn check(steps: Vec<Step>, last: TaskState, keeps: Keeps, cut: Cut, at: Index, pace: u64) {
    let (mut whole, mut updates, mut snapshots) = (task(Working), Vec::new(), Vec::new());
    // One that is replaced by its own beginning looks like one of which the agent keeps less.
    let may_shrink = steps.iter().any(|step| matches!(step, Step::Chunk { append: false, .. }));
    for step in steps {
        updates.push(take(&mut whole, step));
        snapshots.push(stored(&whole, keeps));
    }
    whole.history.extend(whole.status.replace(TaskStatus::new(last)).and_then(|earlier| earlier.message));
    updates.push(TaskStatus::new(last).into());
    snapshots.push(stored(&whole, keeps));

    let heard = at.index(updates.len() + 1);
    let (is_cut, unheard) = (heard < updates.len(), snapshots.split_off(heard));
    let mut lines = vec![Line::Become(task(Working)), opens(Working)];
    lines.extend(
        snapshots.into_iter().zip(updates).flat_map(|(task, update)| [Line::Become(task), say(update)]),
    );
    match cut {
        Cut::Reset => lines.push(Line::Fail(AgentError::Broken("reset".into()))),
        Cut::CleanEnd => {}
        Cut::Silence | Cut::GatewayRestart => lines.push(Line::Pause(9999)),
    }
    let agent = Scripted::new([lines]);
    let world = World::new(agent.clone()).await;
    let id = world.send(detached(says("hi"))).await.unwrap().id;
    while agent.snapshot.lock().is_none() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    if cut == Cut::GatewayRestart {
        tokio::time::sleep(Duration::from_millis(20)).await;
        world.restart().await;
    }
    for snapshot in unheard {
        tokio::time::sleep(Duration::from_millis(pace)).await;
        *agent.snapshot.lock() = Some(snapshot);
    }

    let ours = world.settled(&id).await;
    if ours.state() == Failed {
        assert!(
            (keeps == Keeps::Nothing || may_shrink) && (is_cut || cut == Cut::GatewayRestart),
            "{}",
            reason(&ours)
        );
    } else if ours.artifacts.is_empty() {
        assert_eq!(essence(&ours), essence(&Task { artifacts: stored(&whole, keeps).artifacts, ..whole }));
    } else {
        assert_eq!(essence(&ours), essence(&whole));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_task_equals_the_agents_or_has_failed(
        steps in prop::collection::vec(step(), 0..12),
        last in select(&[Completed, InputRequired][..]),
        keeps in select(&[Keeps::Chunks, Keeps::JoinedText, Keeps::Pieces, Keeps::Nothing][..]),
        cut in select(&[Cut::Reset, Cut::CleanEnd, Cut::Silence, Cut::GatewayRestart][..]),
        at: Index,
        pace in select(&[0, 5, 700, 15_000][..]),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(check(steps, last, keeps, cut, at, pace));
    }
}
