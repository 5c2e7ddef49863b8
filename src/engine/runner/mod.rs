//! A task's one writer: the loop that connects its machine to the agent, the store and the clock.

mod calls;
mod journal;
mod lifecycle;
mod prepare;

use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use http::HeaderMap;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::{Instant, Sleep, sleep_until};

use super::clock::millis;
use super::live::Mailbox;
use super::machine::{Action, Input, Machine};
use super::quota::TaskPermits;
use super::requests::{Receipt, Request, Verdict};
use super::{Engine, Hosted};
use crate::protocol::{Error, Result};
use crate::store::{self, Claim, StoreError, Webhook};
use crate::task::{Link, Millis, Owner, TaskId, Turn};
use calls::{Outcome, Updates};
use journal::Journal;

/// How long a stopping gateway goes on with a turn whose client is waiting, so that short calls finish.
const GRACE: Millis = 3_000;

/// How long the first events of a turn wait for the rest, so that a quick agent's whole answer is one sync.
const LINGER: Millis = 2;

pub(super) enum Command {
    /// Start a new task.
    Open(Box<Birth>, TaskPermits, oneshot::Sender<store::Result<()>>),
    /// Answered once its effect is stored. A request from another node has no headers.
    Request { request: Request, headers: Option<Box<HeaderMap>>, reply: oneshot::Sender<Verdict> },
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
    /// The agent's side of the context: empty if there is none, or none yet.
    pub link: Link,
    pub headers: HeaderMap,
    pub is_reachable: bool,
    pub claim: Option<Claim>,
    pub webhook: Option<Box<Webhook>>,
}

/// Why a runner's loop ended.
enum Exit {
    /// All is stored, and nothing will happen until a client asks for it.
    Idle,
    Erased,
    /// The task is open, and some other runner is to go on with it.
    HandedOver,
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
    /// The command that the runner was started for.
    first_command: Option<Command>,
    /// Follow-ups whose clients wait for them to be stored.
    admissions: Vec<(Receipt, oneshot::Sender<Verdict>)>,
    /// Clients that wait for a cancel, or for the task to change hands.
    waiters: Vec<oneshot::Sender<Verdict>>,
    permits: Option<TaskPermits>,
    place: Option<OwnedSemaphorePermit>,
    linger_until: Millis,
    stopping_since: Option<Millis>,
}

impl Runner {
    fn new(engine: Engine, machine: Machine, journal: Journal) -> Box<Self> {
        Box::new(Self {
            engine,
            machine,
            journal,
            sending: None,
            reading: None,
            canceling: None,
            stream: None,
            offered: None,
            first_command: None,
            admissions: Vec::new(),
            waiters: Vec::new(),
            permits: None,
            place: None,
            linger_until: 0,
            stopping_since: None,
        })
    }

    async fn run(&mut self, mailbox: &mut Mailbox) -> Exit {
        let exit = match self.first_command.take().and_then(|command| self.obey(command)) {
            Some(exit) => exit,
            None => self.work(mailbox).await,
        };
        if matches!(exit, Exit::HandedOver) {
            self.journal.finish(&mut self.machine).await;
        }
        exit
    }

    async fn work(&mut self, mailbox: &mut Mailbox) -> Exit {
        let mut timer = pin!(sleep_until(Instant::now()));
        loop {
            // An agent and a store that are always ready must not keep other tasks from running.
            tokio::task::coop::consume_budget().await;
            let now = self.engine.now();
            self.act(now);
            let is_saved = self.journal.stored() == self.machine.position();
            let stop_at = self.stop_at();
            if is_saved && self.machine.is_idle() && mailbox.is_empty() {
                return Exit::Idle;
            }
            if stop_at.is_some_and(|at| now >= at) {
                return Exit::HandedOver;
            }
            let has_room = self.journal.has_room(&self.machine);
            let lingers = now < self.linger_until && has_room && self.machine.has_open_turn();
            let can_write = !lingers && !self.journal.is_writing() && self.machine.has_events();
            let wake_at = [self.machine.wake_at(), stop_at, lingers.then_some(self.linger_until)]
                .into_iter()
                .flatten()
                .min();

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
                Action::Prepare(turn, needs) => {
                    let (engine, hosted) = (self.engine.clone(), self.machine.hosted().clone());
                    let (head, call) = (self.machine.head(), self.machine.call());
                    self.sending = Some(prepare::prepare(engine, hosted, head, turn, needs, call).boxed());
                }
                Action::Send(request, call) => {
                    self.sending = Some(calls::send(agent(), *request, call).boxed());
                }
                Action::Get(id, call) => self.reading = Some(calls::get(agent(), id, call).boxed()),
                Action::Subscribe(id, call) => {
                    self.reading = Some(calls::subscribe(agent(), id, call).boxed());
                }
                Action::Cancel(id, metadata, call) => {
                    self.canceling = Some(calls::cancel(agent(), id, metadata, call).boxed());
                }
                Action::AskForTask(call) => {
                    self.canceling = Some(calls::may_open_task(agent(), call).boxed());
                }
                Action::Listen => self.stream = self.offered.take(),
                Action::StopListening => self.stream.take().into_iter().for_each(calls::drain),
                Action::Stop(id, call) => drop(tokio::spawn(calls::cancel(agent(), id, None, call))),
                Action::HangUp => {
                    (self.sending, self.reading, self.canceling, self.stream) = (None, None, None, None);
                }
                Action::AnswerCancel(answer) => self.answer_waiters(&answer),
            }
        }
        self.offered = None;
        // Before the end of a turn is stored, so that a client who sees it finds the room already free.
        self.place.take_if(|_| !self.machine.occupies_agent());
        self.permits.take_if(|_| !self.machine.has_open_turn());
        if self.permits.is_none() && self.machine.has_open_turn() {
            // A turn that was with the agent before a restart has its place there still.
            let gate = self.engine.gate(self.machine.hosted()).filter(|_| self.machine.occupies_agent());
            self.place = self.place.take().or_else(|| gate?.try_acquire_owned().ok());
            self.permits = Some(
                self.engine.0.quotas.count_task(&self.machine.head().owner.caller, self.machine.hosted()),
            );
        }
    }

    fn obey(&mut self, command: Command) -> Option<Exit> {
        match command {
            Command::Open(_, _, reply) => drop(reply.send(Err(StoreError::Fenced))),
            // The asking node has the credentials that this one lacks.
            Command::Request { headers: None, reply, .. } if self.machine.is_dormant() => {
                self.waiters.push(reply);
                return Some(Exit::HandedOver);
            }
            Command::Request { request, headers, reply } => {
                let mut headers = *headers.unwrap_or_default();
                if matches!(request, Request::FollowUp(_)) {
                    self.journal.watch.trace_turn(&mut headers);
                }
                self.machine.lend(headers);
                self.serve(request, reply);
            }
            Command::Abandon => {
                self.machine.abandon();
                self.act(self.engine.now());
                self.refuse_unstored(&Error::task_not_found());
                return Some(Exit::Erased);
            }
            Command::Stop => self.stopping_since = Some(self.engine.now()),
        }
        None
    }

    fn serve(&mut self, request: Request, reply: oneshot::Sender<Verdict>) {
        match request {
            Request::FollowUp(turn) => match self.machine.follow_up(turn) {
                Ok((position, replayed)) => {
                    self.admissions.push((Receipt { position, replayed }, reply));
                    self.admit_stored();
                }
                Err(error) => drop(reply.send(Verdict::Done(Err(error)))),
            },
            Request::Cancel(metadata) => {
                self.machine.cancel(metadata, self.engine.now());
                self.waiters.push(reply);
            }
            Request::Resume => drop(reply.send(Verdict::Done(Ok(Receipt::default())))),
        }
    }

    /// Hands the outcome of a call to the machine, with the gateway's ids for the tasks that it refers to.
    async fn take(&mut self, Outcome { input, stream, place }: Outcome) {
        self.place = place.or(self.place.take());
        for id in self.machine.unknown_references(&input) {
            let head = self.machine.head();
            if let Ok(task) = self.engine.store().linked_task(&head.owner, &head.context_id, &id).await {
                self.machine.learn_reference(id, task);
            }
        }
        self.offered = stream;
        let now = self.engine.now();
        if matches!(input, Input::Sent(Ok(_))) {
            self.linger_until = now + LINGER;
        }
        self.machine.handle(input, now);
    }

    fn admit_stored(&mut self) {
        let stored = self.journal.stored();
        for (receipt, reply) in self.admissions.extract_if(.., |(receipt, _)| receipt.position <= stored) {
            let _ = reply.send(Verdict::Done(Ok(receipt)));
        }
    }

    /// The task itself waits for the store to come back, but its clients' requests do not.
    fn refuse_unstored(&mut self, error: &Error) {
        for (receipt, reply) in self.admissions.drain(..) {
            self.machine.withdraw(receipt.position, error.clone());
            self.waiters.push(reply);
        }
        self.answer_waiters(&Err(error.clone()));
    }

    fn answer_waiters(&mut self, answer: &Result<()>) {
        for reply in self.waiters.drain(..) {
            let _ = reply.send(Verdict::Done(answer.clone().map(|()| Receipt::default())));
        }
    }

    fn stop_at(&self) -> Option<Millis> {
        let (since, drain) = (self.stopping_since?, millis(self.engine.settings().drain));
        Some(match () {
            () if self.machine.needs_its_call() => since + drain,
            () if self.machine.is_awaited() && self.journal.has_readers() => since + drain.min(GRACE),
            () => since,
        })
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
