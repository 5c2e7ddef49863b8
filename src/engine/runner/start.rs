//! How a runner starts and ends: with its new task, or from the task's log whenever there is work.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::outcome_slot::WakeOn;
use super::removed::{find_agent, stand_in};
use super::state::{Exit, Runner};
use crate::engine::command::{Command, NewTask, Requester, RunnerReply, TaskRequest};
use crate::engine::handle::Engine;
use crate::engine::live::RunnerChannels;
use crate::engine::machine::{Input, NextWrite};
use crate::engine::reader::LogReader;
use crate::protocol::{Error, ErrorKind, Result};
use crate::quota::TurnPermit;
use crate::store::{self, StoreError};
use crate::task::{FIRST_MESSAGE, FailureKind, TaskId, TaskRecord};

/// The pause before a log that could not be read is tried again.
const LOAD_RETRY_PAUSE: Duration = Duration::from_secs(1);

/// How many unconfirmed tasks are remembered. Past it, such a task waits for a retry or a restart.
const UNCONFIRMED_LIMIT: usize = 10_000;

/// Gives a command to the task's runner, starting one if need be. `None` if that ended without a reply.
pub async fn ask<T>(
    engine: &Engine,
    task: TaskId,
    command: impl FnOnce(oneshot::Sender<T>) -> Command,
) -> Result<Option<T>> {
    let (client, reply) = oneshot::channel();
    if let Some(channels) = engine.live.send(task, command(client))? {
        // Boxed, so that spawning moves a pointer and not the runner's whole state.
        let serving = serve_mailbox(engine.clone(), task, channels);
        engine.runners.spawn(Box::pin(serving.instrument(tracing::debug_span!("runner", %task))));
    }
    Ok(reply.await.ok())
}

/// Runs until the mailbox is empty and the task needs nothing.
async fn serve_mailbox(engine: Engine, task: TaskId, mut channels: RunnerChannels) {
    // Set while the task may be open although it has no runner.
    let mut must_load = false;
    while must_load || !engine.live.remove_runner(task, &channels.mailbox) {
        let (runner, command) = match channels.mailbox.try_recv().ok() {
            // The next runner finds out by itself that the gateway is stopping.
            Some(Command::Stop | Command::Erased) => continue,
            Some(Command::Create(new, permit, client)) => {
                let (runner, result) = match must_load {
                    true => (None, Err(StoreError::Fenced)),
                    false => create(&engine, *new, permit, &channels).await,
                };
                let _ = client.send(result);
                (runner, None)
            }
            command => match Box::pin(load(&engine, task, &channels)).await {
                Ok(Some(runner)) => (Some(runner), command),
                not_loaded => {
                    let is_resume = matches!(&command, Some(Command::Request(it, _)) if matches!(it.0, TaskRequest::Resume));
                    let is_temporary =
                        not_loaded.as_ref().is_err_and(|error| error.kind == ErrorKind::Unavailable);
                    must_load = (must_load || is_resume)
                        && is_temporary
                        && !engine.stages.handing_over.is_cancelled();
                    let reply = not_loaded
                        .map_or_else(|error| RunnerReply::Done(Err(error)), |_| RunnerReply::Elsewhere);
                    match command {
                        Some(Command::Request(_, client)) => _ = client.send(reply),
                        _ if must_load => tokio::time::sleep(LOAD_RETRY_PAUSE).await,
                        _ => {}
                    }
                    continue;
                }
            },
        };
        let Some(mut runner) = runner else { continue };
        let exit = match command.and_then(|command| runner.on_command(command)) {
            Some(exit) => exit,
            None => runner.run(&mut channels.mailbox).await,
        };
        if let Exit::HandedOver = exit {
            runner.flush().await;
            if let Some(cluster) = engine.store().cluster() {
                // If this fails, the lease lapses when the node leaves.
                let _ = cluster.release(task).await;
            }
        }
        must_load = matches!(exit, Exit::Fenced) && !engine.stages.drain_over.is_cancelled();
        if let Exit::Idle = exit {
            engine.parked.keep(runner.machine.into_record());
        }
    }
}

/// Stores the task's first events together with its retry key. Nothing else happens unless that succeeds.
async fn create(
    engine: &Engine,
    new: NewTask,
    permit: TurnPermit,
    channels: &RunnerChannels,
) -> (Option<Box<Runner>>, store::Result<()>) {
    let NewTask { id, owner, hosted, message, link, context, requester, claim, tree_limit, webhook } = new;
    let mut runner = Runner::new(engine, hosted, TaskRecord::new(id, owner), channels.notices.clone());
    if let Requester::Local { mut headers, memory } = requester {
        runner.writer.telemetry.trace_turn(&message, &mut headers);
        runner.headers.add_message(FIRST_MESSAGE, headers);
        runner.resources.memory.extend(memory);
    }
    (runner.resources.permit, runner.known_context) = (Some(permit), context);
    runner.handle(Input::Created(message, link));
    if webhook.is_some() {
        runner.handle(Input::Watch);
    }
    // A message that need not wait has its attempt in the same append, which saves a sync.
    if let Some(released) = runner.calls.message.result().now_or_never() {
        runner.on_call_result(released).await;
    }
    let NextWrite::Append(mut append) = runner.machine.take_write(runner.notes.session()) else {
        unreachable!("a task's first message is no increment");
    };
    (append.claim, append.tree_limit, append.webhook) = (Some(claim), tree_limit, webhook);
    let end = append.head.position;
    runner.writer.write(NextWrite::Append(append), runner.machine.record());
    let result = runner.writer.written(WakeOn::AnyOutcome).await;
    match result {
        Ok(()) => {
            engine.live.note_created(id);
            runner.handle(Input::Stored(end));
        }
        Err(StoreError::Unavailable(_)) => {
            let mut unconfirmed = engine.unconfirmed.lock();
            if unconfirmed.len() < UNCONFIRMED_LIMIT {
                unconfirmed.insert(id, end);
                engine.has_unconfirmed.notify_one();
            }
        }
        Err(_) => {}
    }
    (result.is_ok().then_some(runner), result)
}

/// `None` if another node holds the task.
async fn load(engine: &Engine, task: TaskId, channels: &RunnerChannels) -> Result<Option<Box<Runner>>> {
    let stored_head = async || engine.store().head(task).await?.ok_or_else(Error::task_not_found);
    // A task that is not active has no lease to take, and one that another node wakes meanwhile must not be
    // mistaken for ours. So the head comes first. If it goes stale, the first append is fenced.
    let mut head = stored_head().await?;
    if let Some(cluster) = engine.store().cluster().filter(|_| head.active) {
        if !cluster.acquire(task).await? {
            return Ok(None);
        }
        head = stored_head().await?;
    }
    let mut record = engine.parked.take(&head).unwrap_or_else(|| TaskRecord::new(task, head.owner.clone()));
    let mut reader =
        LogReader::stored(engine, task, engine.storage().budget.reservation_for_work(&head.owner.caller));
    while record.position() < head.position {
        record.apply(reader.next().await?);
    }
    // An append that was reported as failed may have gone through, with no listener told.
    engine.live.note_log_end(task, head.position);

    let (hosted, gone) = match find_agent(engine, &record).await? {
        Ok(hosted) => (hosted, None),
        Err(reason) => (stand_in(head.owner.agent), Some(reason)),
    };
    let mut runner = Runner::new(engine, hosted, record, channels.notices.clone());
    let record = runner.machine.record();
    if let Some(message) = record.messages.latest().filter(|it| it.trace.is_some() && record.has_open_turn())
    {
        runner.writer.telemetry.trace_turn(message, &mut Default::default());
    }
    let was_never_sent = engine.unconfirmed.lock().remove(&task) == Some(head.position);
    runner.machine.handle(engine.both_clocks(), Input::Resumed { was_never_sent });
    if let Some(reason) = gone {
        runner.machine.handle(engine.both_clocks(), Input::Fail(FailureKind::AgentRemoved, reason.into()));
    }
    if let Some(next) = runner.record().messages.next() {
        // Nothing is known of the agent yet, and there may be a whole backlog of such messages.
        runner.queue.require_probe(runner.destination(&next.sent));
    }
    runner.perform_all(&mut None);
    Ok(Some(runner))
}
