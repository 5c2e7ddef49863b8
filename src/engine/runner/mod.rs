//! A task's one writer: the loop that connects its machine to the agent, the store and the clock.

mod calls;
mod journal;
mod lifecycle;
mod prepare;

use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, sleep_until};

use super::live::Mailbox;
use super::machine::{Action, Input, Machine};
use super::{Engine, Hosted};
use crate::protocol::{Error, Message, Result, Struct, Task, Update};
use crate::store::{self, Claim, StoreError, Webhook};
use crate::task::{Millis, Owner, Position, TaskId, Turn};
use calls::{Outcome, Updates};
use journal::Journal;

/// How long a stopping gateway lets a task go on: any task, and one that could not be re-attached.
const GRACE: Millis = 1_000;
const LONG_GRACE: Millis = 5_000;

pub(super) enum Command {
    /// Start a new task.
    Open(Box<Birth>, oneshot::Sender<store::Result<()>>),
    /// Answered once stored, with its position and whether it was there already.
    FollowUp(Arc<Turn>, oneshot::Sender<Result<(Position, bool)>>),
    Cancel(Option<Struct>, oneshot::Sender<Result<()>>),
    /// Make sure that the task is running, if it should be.
    Resume(oneshot::Sender<()>),
    /// The task has been erased.
    Abandon,
    /// The gateway is shutting down.
    Stop,
}

/// What a new task starts from.
#[derive(Clone)]
pub(super) struct Birth {
    pub task: TaskId,
    pub owner: Owner,
    pub hosted: Arc<Hosted>,
    pub turn: Arc<Turn>,
    /// Empty if there is none, or none yet.
    pub agent_context_id: String,
    pub is_reachable: bool,
    pub claim: Option<Claim>,
    pub webhook: Option<Box<Webhook>>,
}

/// Why a runner's loop ended.
enum Exit {
    Idle,
    Stopped,
    /// The stored log is not the one in memory.
    Fenced,
}

type Slot = Option<BoxFuture<'static, Outcome>>;

struct Runner {
    engine: Engine,
    machine: Machine,
    journal: Journal,
    sending: Slot,
    reading: Slot,
    canceling: Slot,
    stream: Option<Updates>,
    /// The stream that came with the last input, until the machine has had its say.
    offered: Option<Updates>,
    admissions: Vec<Admission>,
    cancelers: Vec<oneshot::Sender<Result<()>>>,
    stopping_since: Option<Millis>,
}

/// A follow-up whose client waits for it to be stored.
struct Admission {
    position: Position,
    replayed: bool,
    reply: oneshot::Sender<Result<(Position, bool)>>,
}

impl Runner {
    fn new(engine: Engine, machine: Machine, journal: Journal) -> Self {
        Self {
            engine,
            machine,
            journal,
            sending: None,
            reading: None,
            canceling: None,
            stream: None,
            offered: None,
            admissions: Vec::new(),
            cancelers: Vec::new(),
            stopping_since: None,
        }
    }

    async fn run(&mut self, mailbox: &mut Mailbox) -> Exit {
        let mut timer = pin!(sleep_until(Instant::now()));
        loop {
            // An agent and a store that are always ready must not keep other tasks from running.
            tokio::task::coop::consume_budget().await;
            let now = self.engine.now();
            self.act(now);
            let is_saved = self.journal.stored() == self.machine.position();
            let stop_at = self.stop_at();
            if stop_at.is_some_and(|at| now >= at) {
                self.journal.finish(&mut self.machine).await;
                return Exit::Stopped;
            }
            if is_saved && self.machine.is_idle() && mailbox.is_empty() {
                return if stop_at.is_some() { Exit::Stopped } else { Exit::Idle };
            }
            let wake_at = self.machine.wake_at().into_iter().chain(stop_at).min();
            let has_room = self.journal.has_room(&self.machine);
            let can_write = !self.journal.is_writing() && self.machine.has_events();

            tokio::select! {
                // Whatever is ready goes in before a write starts, so that one write carries it all.
                biased;
                written = self.journal.written(), if self.journal.is_writing() => match written {
                    Ok(()) => self.admit_stored(),
                    Err(error @ StoreError::Unavailable(_)) => self.refuse_unstored(&error.into()),
                    Err(StoreError::Fenced | StoreError::Claimed(_)) => return Exit::Fenced,
                },
                Some(command) = mailbox.recv() => {
                    if let Some(exit) = self.obey(command) {
                        return exit;
                    }
                }
                outcome = finished(&mut self.sending) => self.take(outcome).await,
                outcome = finished(&mut self.canceling) => self.take(outcome).await,
                item = next(&mut self.stream), if has_room => self.take(Input::Streamed(item).into()).await,
                outcome = finished(&mut self.reading), if has_room => self.take(outcome).await,
                () = async {}, if can_write => self.journal.write(&mut self.machine),
                () = wake(timer.as_mut(), &self.engine, wake_at) => {}
            }
        }
    }

    fn act(&mut self, now: Millis) {
        while let Some(action) = self.machine.next_action(now, self.journal.stored()) {
            let agent = || self.machine.hosted().agent.clone();
            match action {
                Action::Prepare { turn, find_context, probe } => {
                    let (engine, head) = (self.engine.clone(), self.machine.head());
                    self.sending =
                        Some(prepare::prepare(engine, agent(), head, turn, find_context, probe).boxed());
                }
                Action::Send(request, call) => {
                    self.sending = Some(calls::send(agent(), *request, call).boxed())
                }
                Action::Get(id, call) => self.reading = Some(calls::get(agent(), id, call).boxed()),
                Action::Subscribe(id, call) => {
                    self.reading = Some(calls::subscribe(agent(), id, call).boxed())
                }
                Action::Cancel(id, metadata, call) => {
                    self.canceling = Some(calls::cancel(agent(), id, metadata, call).boxed());
                }
                Action::Listen => self.stream = self.offered.take(),
                Action::StopListening => self.stream.take().into_iter().for_each(calls::drain),
                Action::HangUp(at_agent) => {
                    if let Some((id, call)) = at_agent {
                        tokio::spawn(calls::cancel(agent(), id, None, call));
                    }
                    (self.sending, self.reading, self.canceling, self.stream) = (None, None, None, None);
                }
                Action::AnswerCancel(answer) => self.answer_cancelers(&answer),
            }
        }
        self.offered = None;
    }

    fn obey(&mut self, command: Command) -> Option<Exit> {
        match command {
            Command::Open(_, reply) => drop(reply.send(Err(StoreError::Fenced))),
            Command::FollowUp(turn, reply) => match self.machine.follow_up(turn) {
                Ok((position, replayed)) => {
                    self.admissions.push(Admission { position, replayed, reply });
                    self.admit_stored();
                }
                Err(error) => drop(reply.send(Err(error))),
            },
            Command::Cancel(metadata, reply) => {
                self.machine.cancel(metadata, self.engine.now());
                self.cancelers.push(reply);
            }
            Command::Resume(reply) => drop(reply),
            Command::Abandon => {
                self.machine.abandon();
                self.act(self.engine.now());
                self.refuse_unstored(&Error::task_not_found());
                return Some(Exit::Idle);
            }
            Command::Stop => self.stopping_since = Some(self.engine.now()),
        }
        None
    }

    /// Hands the outcome of a call to the machine, with the gateway's ids for the tasks that it refers to.
    async fn take(&mut self, Outcome { input, stream }: Outcome) {
        for id in self.machine.unknown_references(messages(&input)) {
            let head = self.machine.head();
            if let Ok(task) = self.engine.store().linked_task(&head.owner, &head.context_id, &id).await {
                self.machine.learn_reference(id, task);
            }
        }
        self.offered = stream;
        self.machine.handle(input, self.engine.now());
    }

    fn admit_stored(&mut self) {
        let stored = self.journal.stored();
        for Admission { position, replayed, reply } in
            self.admissions.extract_if(.., |a| a.position <= stored)
        {
            let _ = reply.send(Ok((position, replayed)));
        }
    }

    /// The task itself waits for the store to come back, but its clients' requests do not.
    fn refuse_unstored(&mut self, error: &Error) {
        for admission in self.admissions.drain(..) {
            self.machine.withdraw(admission.position, error.clone());
            let _ = admission.reply.send(Err(error.clone()));
        }
        self.answer_cancelers(&Err(error.clone()));
    }

    fn answer_cancelers(&mut self, answer: &Result<()>) {
        for reply in self.cancelers.drain(..) {
            let _ = reply.send(answer.clone());
        }
    }

    fn stop_at(&self) -> Option<Millis> {
        Some(self.stopping_since? + if self.machine.needs_its_call() { LONG_GRACE } else { GRACE })
    }
}

/// The outcome of the slot's call, which empties the slot. Never, if it is empty.
async fn finished(slot: &mut Slot) -> Outcome {
    let Some(call) = slot else { return std::future::pending().await };
    let outcome = call.await;
    *slot = None;
    outcome
}

async fn next(stream: &mut Option<Updates>) -> Option<calls::Item> {
    let Some(updates) = stream else { return std::future::pending().await };
    let item = updates.next().await;
    if !matches!(item, Some(Ok(_))) {
        *stream = None;
    }
    item
}

async fn wake(mut timer: Pin<&mut Sleep>, engine: &Engine, at: Option<Millis>) {
    let Some(at) = at else { return std::future::pending().await };
    let at = engine.0.clock.instant(at);
    if timer.deadline() != at {
        timer.as_mut().reset(at);
    }
    timer.await;
}

/// Every message of the agent's in an input.
fn messages(input: &Input) -> impl Iterator<Item = &Message> {
    let (update, task) = match input {
        Input::Sent(Ok(opening)) => (Some(&opening.first), opening.task.as_ref()),
        Input::Streamed(Some(Ok(update))) => (Some(update), None),
        Input::Got(Ok(task)) | Input::Subscribed(Ok(task)) | Input::Canceled(Ok(task)) => (None, Some(task)),
        _ => (None, None),
    };
    let (lone, task): (_, Option<&Task>) = match update {
        Some(Update::Message(message)) => (Some(message), task),
        Some(Update::StatusUpdate(update)) => (update.status.as_ref().and_then(|s| s.message.as_ref()), task),
        Some(Update::Task(task)) => (None, Some(task)),
        Some(Update::ArtifactUpdate(_)) | None => (None, task),
    };
    let of_task = task.into_iter().flat_map(|task| {
        task.history.iter().chain(task.status.as_ref().and_then(|status| status.message.as_ref()))
    });
    lone.into_iter().chain(of_task)
}
