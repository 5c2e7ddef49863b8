//! Agents that bend the specification, and what their clients get all the same.

use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;

use super::scripted::*;
use super::world::*;
use crate::agents::{AgentError, Policy, Schemas};
use crate::protocol::{TaskState::*, *};

async fn outcome(lines: Vec<Line>) -> Task {
    World::new(Scripted::new([lines])).await.send(request(says("hi"))).await.unwrap()
}

fn with_result(state: TaskState, text: &str) -> Line {
    Line::Become(Task { artifacts: vec![artifact(text)], ..task(state) })
}

#[tokio::test(start_paused = true)]
async fn the_task_is_read_when_its_stream_does_not_tell_all() {
    let chunk = || say(Update::chunk(artifact("Hel"), false, false));
    let broken = || Line::Fail(AgentError::Broken("reset".into()));
    for lines in [
        vec![opens(Submitted), with_result(Completed, "Hello"), state(Completed)],
        vec![opens(Submitted), with_result(Working, "Hello"), state(Completed)],
        vec![opens(Working), chunk(), with_result(Completed, "Hello")],
        vec![opens(Working), chunk(), with_result(Completed, "Hello"), broken()],
        vec![opens(Working), chunk(), with_result(Completed, "Hello"), Line::Pause(9999)],
    ] {
        let task = outcome(lines).await;
        assert_eq!((task.state(), &*result(&task)), (Completed, "Hello"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_stream_is_kept_while_the_task_has_no_news_or_cannot_be_read() {
    for snapshot in [with_result(Submitted, "H"), Line::Pause(0)] {
        let (first, last) = (say(artifact("Hel")), say(Update::chunk(artifact("lo"), true, true)));
        let task =
            outcome(vec![opens(Working), first, snapshot, Line::Pause(300), last, state(Completed)]).await;
        assert_eq!((task.state(), &*result(&task)), (Completed, "Hello"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_in_pieces_is_one_reply() {
    let piece = |texts: &[&str]| {
        let parts = texts.iter().copied().map(Part::text).collect();
        say(Update::Message(Message { message_id: "m".into(), parts, ..Message::default() }))
    };
    let world =
        World::new(Scripted::new([vec![piece(&[]), piece(&["Hel"]), piece(&["lo"]), piece(&[])]])).await;
    let steps = world.stream(request(says("hi"))).await.unwrap();
    assert!(
        matches!(&steps[..], [step] if matches!(&step.update, Update::Message(m) if text(&m.parts) == "Hello"))
    );
}

#[tokio::test(start_paused = true)]
async fn every_progress_report_is_relayed_and_kept() {
    let reports = (0..2000).map(|word| say(TaskStatus::saying(Working, word.to_string())));
    let lines = [opens(Submitted)].into_iter().chain(reports).chain([say(artifact("ok")), state(Completed)]);
    let world = World::new(Scripted::new([lines.collect()])).await;
    let steps = world.stream(request(says("hi"))).await.unwrap();
    assert_eq!(steps.len(), 2003);
    let history = history(&world.get(steps[0].update.ids().0).await.unwrap());
    assert_eq!((history.len(), &*history[0], &*history[2000]), (2001, "hi", "1999"));
}

#[tokio::test(start_paused = true)]
async fn chunks_make_one_artifact_however_they_are_flagged() {
    let chunk = |text, metadata| {
        let metadata = Some(Struct::new(&metadata).unwrap());
        say(Update::chunk(Artifact { metadata, ..artifact(text) }, true, false))
    };
    let lines =
        vec![opens(Working), chunk("a", json!({"z": 1})), chunk("", json!({"a": 2})), state(Completed)];
    let world = World::new(Scripted::new([lines])).await;
    let steps = world.stream(request(says("hi"))).await.unwrap();
    assert!(matches!(&steps[2].update, Update::ArtifactUpdate(first) if !first.append));
    let artifacts = world.get(steps[0].update.ids().0).await.unwrap().artifacts;
    assert_eq!(artifacts[0].parts, [Part::text("a")]);
    assert_eq!(artifacts[0].metadata.as_ref().unwrap().as_str(), r#"{"z":1,"a":2}"#);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_state_never_ends_a_task() {
    let unknown = say(TaskStatus { state: -1, ..TaskStatus::default() });
    let task = outcome(vec![opens(Unspecified), unknown, say(artifact("ok")), state(Completed)]).await;
    assert_eq!(task.state(), Completed);
}

#[tokio::test(start_paused = true)]
async fn the_old_question_ends_a_new_turn_only_after_a_wait() {
    let lines = || vec![Line::Become(task(InputRequired)), opens(InputRequired)];
    let slow = vec![opens(InputRequired), Line::Pause(300), say(artifact("ok")), state(Completed)];
    let world = World::new(Scripted::new([lines(), lines(), slow])).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    let start = Instant::now();
    assert_eq!(world.send(request(answers(&asked, "what?"))).await.unwrap().state(), InputRequired);
    assert!((3..5).contains(&start.elapsed().as_secs()));
    assert_eq!(world.send(request(answers(&asked, "this"))).await.unwrap().state(), Completed);
}

#[tokio::test(start_paused = true)]
async fn garbage_or_a_last_error_fails_the_task_and_keeps_what_was_valid() {
    let crash = Error::new(ErrorKind::Internal, "division by zero");
    for (fault, why) in
        [(AgentError::Invalid("not JSON".into()), "not JSON"), (crash.into(), "division by zero")]
    {
        let task =
            outcome(vec![opens(Working), say(artifact("ok")), with_result(Working, "ok"), Line::Fail(fault)])
                .await;
        assert_eq!((task.state(), &*result(&task)), (Failed, "ok"));
        assert!(reason(&task).contains(why));
    }
}

#[tokio::test(start_paused = true)]
async fn an_endless_stream_stops_at_the_limit() {
    let file = Artifact::named("out", vec![Content::Raw(vec![0; 16 << 20].into()).into()]);
    let chunks = (0..20).map(|_| say(Update::chunk(file.clone(), true, false)));
    let task = outcome([opens(Working)].into_iter().chain(chunks).collect()).await;
    assert!(task.state() == Failed && reason(&task).contains("limit of 128 MiB"), "{}", reason(&task));
}

#[tokio::test(start_paused = true)]
async fn an_artifact_that_breaks_its_schema_is_not_handed_on() {
    let schema = json!({"properties": {"line": {"type": "integer"}}});
    let policy =
        Policy { schemas: Schemas::compile([("out".into(), schema)].into()).unwrap(), ..Policy::default() };
    let data = |data| vec![Content::Data(Value::new(&data).unwrap()).into()];
    let good = Artifact::named("out", data(json!({"line": 1})));
    let bad = Artifact { name: String::new(), ..Artifact::named("out", data(json!({"line": "secret"}))) };
    let lines =
        vec![opens(Working), say(good.clone()), say(Update::chunk(bad, true, true)), state(Completed)];
    let world = World::with(Scripted::new([lines]), Arc::default(), policy).await;
    let task = world.send(request(says("hi"))).await.unwrap();
    assert_eq!((task.state(), &task.artifacts[..]), (Failed, &[good][..]));
    let why = reason(&task);
    assert!(why.contains("at /line (rule /properties/line/type)") && !why.contains("secret"), "{why}");
}

#[tokio::test(start_paused = true)]
async fn a_question_that_the_agent_also_keeps_in_its_history_is_there_once() {
    let question = TaskStatus::saying(InputRequired, "which?");
    let history_with_it = question.message.clone().into_iter().collect();
    let snapshot = Task { history: history_with_it, status: Some(question.clone()), ..task(InputRequired) };
    let first = vec![opens(Submitted), Line::Become(snapshot), say(question)];
    let world = World::new(Scripted::new([first, vec![state(Completed)]])).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    let task = world.send(request(answers(&asked, "this"))).await.unwrap();
    assert_eq!(history(&task), ["hi", "which?", "this"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_finished_snapshot_ends_an_artifact() {
    let agent = Scripted::new([vec![opens(Working), with_result(Working, "Hel")]]);
    let world = World::new(agent.clone()).await;
    let (steps, ()) = tokio::join!(world.stream(request(says("hi"))), async {
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        *agent.snapshot.lock() = Some(Task { artifacts: vec![artifact("Hello")], ..task(Completed) });
    });
    let flags = steps.unwrap().into_iter().filter_map(|step| match step.update {
        Update::ArtifactUpdate(update) => Some((update.append, update.last_chunk)),
        _ => None,
    });
    assert_eq!(flags.collect::<Vec<_>>(), [(false, false), (true, true)]);
}
