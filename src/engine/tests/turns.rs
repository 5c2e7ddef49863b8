//! Turns, retries and cancels, row by row of the failure table.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use tokio::time::sleep;

use super::agent::{Job, Model};
use super::scripted::*;
use super::world::*;
use crate::agents::{AgentError, Policy};
use crate::protocol::{TaskState::*, *};

fn turned_away() -> AgentError {
    AgentError::Undelivered { reason: "429".into(), retry_after: None }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_had_no_effect_is_an_error_and_its_retry_is_fresh() {
    let refusal = Error::new(ErrorKind::ContentTypeNotSupported, "no");
    for (fault, kind) in [
        (turned_away(), ErrorKind::Unavailable),
        (refusal.into(), ErrorKind::ContentTypeNotSupported),
        (AgentError::Credentials("401".into()), ErrorKind::Internal),
    ] {
        let (world, message) =
            (World::new(Scripted::new([vec![Line::Fail(fault)], done()])).await, says("hi"));
        assert_eq!(world.send(request(message.clone())).await.unwrap_err().kind, kind);
        assert_eq!(world.send(request(message)).await.unwrap().state(), Completed);
        let listed = world.engine().list_tasks(&caller(""), Default::default()).await.unwrap();
        assert_eq!(listed.total_size, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_detached_client_finds_the_outcome_in_its_task() {
    for (fault, ending, why) in [
        (turned_away(), Completed, ""),
        (Error::invalid("parts", "too dull").into(), Rejected, "parts: too dull"),
        (AgentError::Credentials("it said 401".into()), Failed, "it said 401"),
    ] {
        let world = World::new(Scripted::new([vec![Line::Fail(fault)], done()])).await;
        let task = world.send(detached(says("hi"))).await.unwrap();
        assert_eq!(task.state(), Submitted);
        let task = world.settled(&task.id).await;
        assert_eq!((task.state(), &*reason(&task)), (ending, why));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_in_doubt_fails_and_its_retry_joins_the_failure() {
    let agent = Scripted::new([vec![Line::Fail(AgentError::Broken("reset".into()))]]);
    let (world, message) = (World::new(agent.clone()).await, says("hi"));
    let task = world.send(request(message.clone())).await.unwrap();
    assert!(task.state() == Failed && reason(&task).contains("not sent again"));
    assert_eq!(world.send_as("", request(message)).await.unwrap(), (Update::Task(task), true));
    assert_eq!(agent.requests.lock().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_retry_joins_only_the_same_words_and_only_within_its_window() {
    let policy = Policy { retry_window: Duration::from_secs(60), ..Policy::default() };
    let world = World::with(Scripted::new([done(), done(), done()]), Arc::default(), policy).await;
    let message = says("hi");
    let steps = world.stream(request(message.clone())).await.unwrap();
    sleep(Duration::from_secs(59)).await;
    assert_eq!(world.stream(request(message.clone())).await.unwrap(), steps);

    let other_words = Message { parts: vec![Part::text("ho")], ..message.clone() };
    assert!(!world.send_as("", request(other_words)).await.unwrap().1);
    sleep(Duration::from_secs(2)).await;
    assert!(!world.send_as("", request(message.clone())).await.unwrap().1);
    assert!(world.send_as("", request(message)).await.unwrap().1);
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_is_replayed_even_after_its_task_has_ended() {
    let agent = Scripted::new([asks(), vec![say(artifact("ok")), state(Completed)]]);
    let world = World::new(agent.clone()).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    let answer = answers(&asked, "this");
    let task = world.send(request(answer.clone())).await.unwrap();
    assert_eq!(history(&task), ["hi", "which?", "this"]);
    assert_eq!((&*agent.message(1).task_id, &*agent.message(1).context_id), ("theirs", "their-context"));

    world.restart().await;
    let answer = Message { metadata: Some(Struct::default()), ..answer };
    assert_eq!(world.send_as("", request(answer)).await.unwrap(), (Update::Task(task), true));
    let late = world.send(request(answers(&asked, "and this"))).await.unwrap_err();
    assert_eq!(late.kind, ErrorKind::UnsupportedOperation);
}

#[tokio::test(start_paused = true)]
async fn a_turn_of_a_long_conversation_reads_only_its_own_events() {
    let turn = |number: usize| {
        // Long enough to make the task a large one from about the tenth turn on.
        let question = TaskStatus::saying(InputRequired, number.to_string().repeat(5000));
        vec![opens(Working), say(artifact(&number.to_string())), say(question)]
    };
    let world = World::new(Scripted::new((0..=40).map(turn))).await;
    let mut task = world.send(request(says("hi"))).await.unwrap();
    let mut replies = Vec::new();
    for number in 1..=40 {
        if number == 20 {
            world.restart().await;
        }
        sleep(Duration::from_secs(1)).await;
        world.faults.events_read.store(0, Relaxed);
        let answer = answers(&task, "go on");
        task = world.send(request(answer.clone())).await.unwrap();
        let read = world.faults.events_read.load(Relaxed);
        assert!(read < 40 || number == 20, "turn {number} read {read} events");
        assert_eq!((task.history.len(), &task), (2 * number + 1, &world.get(&task.id).await.unwrap()));
        replies.push((answer, task.clone()));
    }
    let (answer, reply) = replies.swap_remove(30);
    assert_eq!(world.send(request(answer)).await.unwrap(), reply, "a retry gets its own turn");
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_that_is_not_delivered_leaves_the_task_waiting_or_stays_queued() {
    let not_delivered = || vec![Line::Fail(turned_away())];
    let world = World::new(Scripted::new([asks(), not_delivered(), not_delivered(), done()])).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    let answer = answers(&asked, "this");
    let error = world.send(request(answer.clone())).await.unwrap_err();
    assert_eq!((error.kind, error.outcome), (ErrorKind::Unavailable, Some(MessageOutcome::NotDelivered)));
    assert_eq!(world.get(&asked.id).await.unwrap(), asked);
    assert_eq!(world.send(detached(answer)).await.unwrap().state(), Working);
    assert_eq!(world.settled(&asked.id).await.state(), Completed);
}

#[tokio::test(start_paused = true)]
async fn a_message_to_a_working_task_reaches_the_agent_and_doubles_no_chunk() {
    let model = Model::default();
    let (world, job) =
        (World::new(Arc::new(model.clone())).await, Job { chunks: 9, pause_ms: 50, ..Job::default() });
    let task = world.send(detached(job.message())).await.unwrap();
    let (one, two) = tokio::join!(world.send(request(answers(&task, "one"))), async {
        sleep(Duration::from_millis(200)).await;
        world.send(request(answers(&task, "two"))).await
    });
    assert_eq!(one, two);
    let task = one.unwrap();
    assert_eq!(
        (result(&task), &history(&task)[1..]),
        (job.result(), &["one".to_owned(), "two".to_owned()][..])
    );
    assert_eq!(model.state.lock().arrivals.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_bare_reply_is_a_message_or_for_a_detached_client_an_artifact() {
    let world = World::new(Arc::new(Model::default())).await;
    let job = Job { chunks: 2, is_bare: true, ..Job::default() };
    let message = job.message();
    let (reply, _) = world.send_as("", request(message.clone())).await.unwrap();
    assert!(
        matches!(&reply, Update::Message(reply) if text(&reply.parts) == "0;1;" && reply.task_id.is_empty())
    );
    assert_eq!(world.send_as("", request(message)).await.unwrap(), (reply, true));

    let task = world.settled(&world.send(detached(job.message())).await.unwrap().id).await;
    assert_eq!((task.state(), result(&task)), (Completed, job.result()));
}

#[tokio::test(start_paused = true)]
async fn after_a_bare_reply_to_a_follow_up_the_agents_task_gives_the_state() {
    let reply = Update::Message(Message::new(Role::Agent, vec![Part::text("thanks")]));
    let world = World::new(Scripted::new([asks(), vec![Line::Become(task(Completed)), say(reply)]])).await;
    let asked = world.send(request(says("hi"))).await.unwrap();
    let (reply, _) = world.send_as("", request(answers(&asked, "this"))).await.unwrap();
    assert!(matches!(reply, Update::Message(_)));
    let task = world.get(&asked.id).await.unwrap();
    assert_eq!(task.state(), Completed);
    assert_eq!(history(&task), ["hi", "which?", "this", "thanks"]);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_waits_for_authentication_is_watched_until_the_agent_goes_on() {
    let agent =
        Scripted::new([vec![Line::Become(task(AuthRequired)), opens(Submitted), state(AuthRequired)]]);
    let world = World::new(agent.clone()).await;
    let waiting = world.send(request(says("hi"))).await.unwrap();
    assert_eq!(waiting.state(), AuthRequired);
    let subscription = SubscribeToTaskRequest { id: waiting.id, ..Default::default() };
    let steps = world.engine().subscribe(&caller(""), subscription).await.unwrap();
    sleep(Duration::from_secs(600)).await;
    *agent.snapshot.lock() = Some(task(Completed));
    let states: Vec<_> = steps.map_ok(|step| step.update.state().unwrap()).try_collect().await.unwrap();
    assert_eq!(states, [AuthRequired, Completed]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_waits_for_the_agents_id_and_brings_back_its_refusal() {
    let agent = Scripted::new([vec![
        Line::Pause(3),
        opens(Working),
        Line::Pause(3),
        say(artifact("ok")),
        state(Completed),
    ]]);
    let world = World::new(agent.clone()).await;
    let task = world.send(detached(says("hi"))).await.unwrap();
    let refusal = world.cancel(&task.id).await.unwrap_err();
    assert!(refusal.kind == ErrorKind::TaskNotCancelable && refusal.message.contains("too busy"));
    assert_eq!(*agent.cancels.lock(), ["theirs"]);
    assert_eq!(world.settled(&task.id).await.state(), Completed);
}

#[tokio::test(start_paused = true)]
async fn the_gateway_itself_cancels_an_unsent_message_or_a_call_to_an_agent_without_tasks() {
    let model = Model::default();
    model.state.lock().is_down = true;
    let world = World::new(Arc::new(model.clone())).await;
    let task = world.send(detached(Job::default().message())).await.unwrap();
    assert_eq!(world.cancel(&task.id).await.unwrap().state(), Canceled);
    model.state.lock().is_down = false;
    sleep(Duration::from_secs(60)).await;
    assert_eq!(model.state.lock().arrivals, []);

    let world = World::new(Scripted::without_tasks([vec![Line::Pause(60), state(Completed)]])).await;
    let task = world.send(detached(says("hi"))).await.unwrap();
    assert_eq!(world.cancel(&task.id).await.unwrap().state(), Canceled);
    assert_eq!(world.cancel(&task.id).await.unwrap_err().kind, ErrorKind::TaskNotCancelable);
}

#[tokio::test(start_paused = true)]
async fn a_stalled_reader_holds_nobody_back_and_loses_nothing() {
    let world = World::new(Arc::new(Model::default())).await;
    let job = Job { chunks: 500, pause_ms: 10, ..Job::default() };
    let mut steps = world.engine().send_streaming(&caller(""), request(job.message())).await.unwrap().value;
    let opening = steps.next().await.unwrap().unwrap();
    assert_eq!(result(&world.settled(opening.update.ids().0).await), job.result());
    let chunks = steps.map_ok(|step| match step.update {
        Update::ArtifactUpdate(update) => text(&update.artifact.unwrap().parts),
        _ => String::new(),
    });
    assert_eq!(chunks.try_collect::<String>().await.unwrap(), job.result());
}
