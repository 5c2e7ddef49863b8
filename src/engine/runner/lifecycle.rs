//! How a runner comes to be and goes away: born with its task, or rebuilt from the log when there is work.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::{Birth, Command, Exit, Journal, Runner};
use crate::agents::{Agent, AgentError, Call, Reply};
use crate::engine::live::Post;
use crate::engine::machine::{Ledger, Machine};
use crate::engine::quota::TaskPermits;
use crate::engine::reader::Reader;
use crate::engine::requests::{Request, Verdict};
use crate::engine::{Engine, Hosted, Policy};
use crate::protocol::{AgentCard, Error, ErrorKind, Result, SendMessageRequest};
use crate::store::{self, Append, StoreError};
use crate::task::{FailureKind, TaskId};

/// The pause before a log that could not be read is tried again.
const RETRY: Duration = Duration::from_secs(1);

impl Engine {
    /// Gives a command to the task's runner, starting one if need be. `None` if it went away without a reply.
    pub(in crate::engine) async fn ask<T>(
        &self,
        task: TaskId,
        command: impl FnOnce(oneshot::Sender<T>) -> Command,
    ) -> Result<Option<T>> {
        let (reply, replied) = oneshot::channel();
        if let Some(post) = self.0.live.command(task, command(reply))? {
            // Boxed, so that spawning moves a pointer and not the runner's whole state.
            self.0.runners.spawn(Box::pin(serve(self.clone(), task, post)));
        }
        Ok(replied.await.ok())
    }
}

/// Serves the task's mailbox until it is empty and the task needs nothing.
async fn serve(engine: Engine, task: TaskId, mut post: Post) {
    let mut must_resume = false;
    while must_resume || !engine.0.live.retire(task, &post.mailbox) {
        let runner = match post.mailbox.try_recv().ok() {
            Some(Command::Stop) => return,
            Some(Command::Abandon) => continue,
            Some(Command::Open(birth, permits, reply)) if !must_resume => {
                let (runner, outcome) = give_birth(&engine, *birth, permits, &post).await;
                let _ = reply.send(outcome);
                runner
            }
            command => Box::pin(revive(&engine, task, &post, command, &mut must_resume)).await,
        };
        let Some(mut runner) = runner else { continue };
        let exit = runner.run(&mut post.mailbox).await;
        if let (Exit::HandedOver, Some(cluster)) = (&exit, engine.store().cluster()) {
            // If this fails, the lease lapses when the node leaves.
            let _ = cluster.release(task).await;
        }
        if runner.stopping_since.is_some() {
            return;
        }
        must_resume = matches!(exit, Exit::Fenced);
        if matches!(exit, Exit::Idle) {
            engine.0.resting.keep(runner.machine.into_ledger());
        }
    }
}

/// Stores the task's first events with its retry key. Nothing else happens unless that succeeds.
async fn give_birth(
    engine: &Engine,
    birth: Birth,
    permits: TaskPermits,
    post: &Post,
) -> (Option<Box<Runner>>, store::Result<()>) {
    let Birth { task, owner, hosted, turn, link, is_reachable, mut headers, claim, webhook } = birth;
    let mut watch = engine.telemetry().watch_task(&owner.agent, None);
    watch.trace_turn(&mut headers);
    let mut machine = Machine::open(hosted, Ledger::new(task, owner), turn, link, headers, is_reachable);
    let mut journal = Journal::new(engine, watch, post.notices.clone(), 0, 0);
    // With no claim the id is not fresh, and a log under it may be that of another attempt.
    let unsent_at = claim.map_or(0, |_| machine.position());
    let append = Append { claim, webhook, ..journal.take_append(&mut machine) };
    let mut runner = Runner::new(engine.clone(), machine, journal);
    runner.permits = Some(permits);
    runner.journal.start(append, Duration::ZERO);
    let outcome = runner.journal.written().await;
    match outcome {
        Ok(()) => engine.0.live.mark_started(task),
        Err(StoreError::Unavailable(_)) => engine.doubt_birth(task, unsent_at),
        Err(StoreError::Fenced | StoreError::Claimed(_)) => {}
    }
    (outcome.is_ok().then_some(runner), outcome)
}

/// Loads the task and gives it `command`, or answers that in its place. `must_resume` says afterwards whether
/// the task may be open, yet could not be loaded.
async fn revive(
    engine: &Engine,
    task: TaskId,
    post: &Post,
    command: Option<Command>,
    must_resume: &mut bool,
) -> Option<Box<Runner>> {
    let verdict = match load(engine, task, post).await {
        Ok(Some(mut runner)) => {
            runner.first_command = command;
            return Some(runner);
        }
        Ok(None) => Verdict::Elsewhere,
        Err(error) => Verdict::Done(Err(error)),
    };
    let is_wanted =
        *must_resume || matches!(command, Some(Command::Request { request: Request::Resume, .. }));
    let is_unread = matches!(&verdict, Verdict::Done(Err(error)) if error.kind != ErrorKind::TaskNotFound);
    *must_resume = is_wanted && is_unread;
    match command {
        Some(Command::Open(_, _, reply)) => drop(reply.send(Err(StoreError::Fenced))),
        Some(Command::Request { reply, .. }) => drop(reply.send(verdict)),
        Some(Command::Abandon | Command::Stop) => {}
        None if *must_resume => tokio::time::sleep(RETRY).await,
        None => {}
    }
    None
}

/// `None` if another node holds the task.
async fn load(engine: &Engine, task: TaskId, post: &Post) -> Result<Option<Box<Runner>>> {
    let stored_head = async || engine.store().head(task).await?.ok_or_else(Error::task_not_found);
    // A task that is not active has no lease to take, and one that another node wakes meanwhile must not be
    // mistaken for ours. So the head comes first; if it goes stale, the first append is fenced.
    let mut head = stored_head().await?;
    if let Some(cluster) = engine.store().cluster().filter(|_| head.active) {
        if !cluster.acquire(task).await? {
            return Ok(None);
        }
        head = stored_head().await?;
    }
    let mut ledger = engine.0.resting.take(&head).unwrap_or_else(|| Ledger::new(task, head.owner.clone()));
    let mut reader = Reader::stored(engine, task);
    while ledger.position() < head.position {
        ledger.apply(reader.next().await?);
    }
    // An append that was reported as failed may have gone through, with no reader told.
    engine.0.live.hint(task, head.position);

    let is_unsent = engine.0.doubtful.lock().remove(&task) == Some(head.position);
    let machine = match engine.hosted(&head.owner.agent) {
        Ok(hosted) => Machine::resume(hosted, ledger, engine.now(), is_unsent),
        Err(_) => {
            let hosted =
                Hosted { name: head.owner.agent, agent: Arc::new(Removed), policy: Policy::default() };
            let mut machine = Machine::new(Arc::new(hosted), ledger, engine.now());
            machine.fail(FailureKind::AgentRemoved, REMOVED);
            machine
        }
    };
    let watch = engine.telemetry().watch_task(&machine.hosted().name, machine.turn_began());
    let journal = Journal::new(engine, watch, post.notices.clone(), head.position, machine.weight());
    Ok(Some(Runner::new(engine.clone(), machine, journal)))
}

const REMOVED: &str = "this task's agent is no longer in the gateway's settings";

/// Stands in for an agent that has left the settings, while its open tasks are failed.
struct Removed;

#[async_trait]
impl Agent for Removed {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Err(Error::new(ErrorKind::AgentNotFound, REMOVED).into())
    }

    async fn send(&self, _: SendMessageRequest, _: Call) -> Result<Reply, AgentError> {
        Err(Error::new(ErrorKind::AgentNotFound, REMOVED).into())
    }
}
