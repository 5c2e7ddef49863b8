//! How a runner comes to be and goes away: born with its task, or rebuilt from the log when there is work.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::{Birth, Command, Exit, Journal, Runner};
use crate::agents::{Agent, AgentError, Call, Reply};
use crate::engine::live::{Notice, Post};
use crate::engine::machine::{Ledger, Machine};
use crate::engine::reader::Reader;
use crate::engine::{Engine, Hosted, Policy, shutting_down, unavailable};
use crate::protocol::{AgentCard, Error, ErrorKind, Result, SendMessageRequest};
use crate::store::{self, Append, StoreError};
use crate::task::{FailureKind, TaskId};

/// The pause before a log that could not be read is tried again.
const RETRY: Duration = Duration::from_secs(1);

impl Engine {
    /// Gives a command to the task's runner, starting one if need be, and waits for its reply.
    pub(in crate::engine) async fn ask<T>(
        &self,
        task: TaskId,
        command: impl FnOnce(oneshot::Sender<T>) -> Command,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        if let Some(post) = self.0.live.command(task, command(reply))? {
            // Boxed, so that spawning moves a pointer and not the runner's whole state.
            self.0.runners.spawn(Box::pin(serve(self.clone(), task, post)));
        }
        replied.await.map_err(|_| match self.0.stopping.is_cancelled() {
            true => shutting_down(),
            false => unavailable("the task could not be stored or read just now; try again"),
        })
    }

    /// Sees to it that an open task has a runner.
    pub(in crate::engine) async fn resume(&self, task: TaskId) {
        let _ = self.ask(task, Command::Resume).await;
    }
}

/// Serves the task's mailbox until it is empty and the task needs nothing.
async fn serve(engine: Engine, task: TaskId, mut post: Post) {
    let mut must_resume = false;
    while must_resume || !engine.0.live.retire(task, &post.mailbox) {
        let mut runner = match post.mailbox.try_recv().ok() {
            Some(Command::Stop) => return,
            Some(Command::Abandon) => continue,
            Some(Command::Open(birth, reply)) if !must_resume => {
                let (runner, outcome) = give_birth(&engine, *birth, &post).await;
                let _ = reply.send(outcome);
                let Some(runner) = runner else { continue };
                runner
            }
            command => match load(&engine, task, &post).await {
                Ok(mut runner) => {
                    command.and_then(|command| runner.obey(command));
                    runner
                }
                Err(error) => {
                    must_resume = error.kind != ErrorKind::TaskNotFound
                        && (must_resume || matches!(command, Some(Command::Resume(_))));
                    command.into_iter().for_each(|command| refuse(command, &error));
                    if must_resume {
                        tokio::time::sleep(RETRY).await;
                    }
                    continue;
                }
            },
        };
        must_resume = match runner.run(&mut post.mailbox).await {
            Exit::Idle => false,
            Exit::Fenced => runner.stopping_since.is_none(),
            Exit::Stopped => return,
        };
    }
}

/// Stores the task's first events with its retry key. Nothing else happens unless that succeeds.
async fn give_birth(engine: &Engine, birth: Birth, post: &Post) -> (Option<Runner>, store::Result<()>) {
    let Birth { task, owner, hosted, turn, agent_context_id, is_reachable, claim, webhook } = birth;
    let mut machine = Machine::open(hosted, Ledger::new(task, owner), turn, agent_context_id, is_reachable);
    let mut journal = Journal::new(engine.store().clone(), post.notices.clone(), 0, 0);
    let append = Append { claim, webhook, ..journal.take_append(&mut machine) };
    journal.start(append, Duration::ZERO);
    let outcome = journal.written().await;
    (outcome.is_ok().then(|| Runner::new(engine.clone(), machine, journal)), outcome)
}

async fn load(engine: &Engine, task: TaskId, post: &Post) -> Result<Runner> {
    let head = engine.store().head(task).await?.ok_or_else(Error::task_not_found)?;
    let (mut reader, mut ledger) = (Reader::stored(engine, task), Ledger::new(task, head.owner.clone()));
    while ledger.position() < head.position {
        ledger.apply(reader.next().await?);
    }
    // An append that was reported as failed may have gone through, with no reader told.
    let _ = post.notices.send(Notice::Stored { after: head.position, events: Arc::default() });

    let machine = match engine.hosted(&head.owner.agent) {
        Ok(hosted) => Machine::resume(hosted.clone(), ledger, engine.now()),
        Err(_) => {
            let hosted =
                Hosted { name: head.owner.agent, agent: Arc::new(Removed), policy: Policy::default() };
            let mut machine = Machine::resume(Arc::new(hosted), ledger, engine.now());
            machine.fail(FailureKind::AgentRemoved, REMOVED);
            machine
        }
    };
    let journal = Journal::new(engine.store().clone(), post.notices.clone(), head.position, machine.weight());
    Ok(Runner::new(engine.clone(), machine, journal))
}

fn refuse(command: Command, error: &Error) {
    match command {
        Command::Open(_, reply) => drop(reply.send(Err(StoreError::Fenced))),
        Command::FollowUp(_, reply) => drop(reply.send(Err(error.clone()))),
        Command::Cancel(_, reply) => drop(reply.send(Err(error.clone()))),
        Command::Resume(_) | Command::Abandon | Command::Stop => {}
    }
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
