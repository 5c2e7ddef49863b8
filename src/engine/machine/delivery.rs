//! Gets clients' messages to the agent: one at a time, in order, and never twice.

use std::sync::Arc;

use http::HeaderMap;

use super::turns::Stage;
use super::{Action, Backoff, Ledger, Machine};
use crate::agents::{AgentError, Call};
use crate::engine::clock::millis;
use crate::engine::{Hosted, unavailable};
use crate::protocol::*;
use crate::task::{Event, FailureKind, Link, Millis, Position, TaskId, Turn};

/// The bounds on the pause before an undelivered message is tried again.
const FIRST_PAUSE: Millis = 100;
const LONGEST_PAUSE: Millis = 5_000;

/// Follow-ups that may wait for one task's agent.
const QUEUE: usize = 100;

/// What must happen before a message can leave.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::engine) struct Needs {
    /// An earlier task has to learn what the agent calls the context.
    pub context: bool,
    /// The agent was away, and has to be found again.
    pub probe: bool,
    /// The agent takes only so many turns at once.
    pub place: bool,
}

/// The agent's ids for those in a message.
#[derive(Default)]
pub(in crate::engine) struct Prepared {
    pub context: Option<Link>,
    pub references: Vec<(TaskId, String)>,
}

/// How an agent's answer to a message begins.
pub(in crate::engine) struct Opening {
    /// A `Message` here is the whole answer.
    pub first: Update,
    /// After a bare reply to a follow-up: the agent's task, if it could be read.
    pub task: Option<Box<Task>>,
    pub extensions: Vec<String>,
    /// Where the message went.
    pub endpoint: String,
}

#[derive(Default)]
pub(super) struct Delivery {
    step: Step,
    backoff: Backoff,
    /// The agent was away, so check for it first: a crash while the message is out would leave it in doubt.
    must_probe: bool,
}

#[derive(Default)]
enum Step {
    #[default]
    Idle,
    Pausing(Millis),
    Preparing,
    /// The message leaves once the log is stored this far.
    Committing(Position, Vec<String>),
    Sending,
}

impl Delivery {
    pub(super) fn due(&self) -> Option<Millis> {
        match self.step {
            Step::Pausing(until) => Some(until),
            _ => None,
        }
    }

    pub(super) fn is_sending(&self) -> bool {
        matches!(self.step, Step::Sending)
    }

    pub(super) fn is_under_way(&self) -> bool {
        matches!(self.step, Step::Committing(..) | Step::Sending)
    }
}

impl Machine {
    /// A new task. Its first events are ready to be stored; no action follows until they are.
    pub(in crate::engine) fn open(
        hosted: Arc<Hosted>,
        ledger: Ledger,
        turn: Arc<Turn>,
        context: Link,
        headers: HeaderMap,
        is_reachable: bool,
    ) -> Self {
        let mut machine = Self::new(hosted, ledger, turn.at);
        machine.record(Event::Received(turn));
        machine.headers = headers;
        machine.join_context(context);
        machine.delivery.must_probe = !is_reachable;
        machine.plan_delivery(0);
        machine
    }

    /// Queues a follow-up. Returns where it was received, and whether that was by an earlier attempt.
    pub(in crate::engine) fn follow_up(&mut self, turn: Arc<Turn>) -> Result<(Position, bool)> {
        let window = self.hosted.policy.retry_window;
        let is_over = self.ledger.state().is_terminal();
        if let Some(first) = self.ledger.turns.repeated_by(&turn, &self.ledger.owner, is_over, window) {
            return Ok((first, true));
        }
        if is_over {
            return Err(task_has_ended(self.ledger.state()));
        }
        if self.ledger.turns.unsettled().count() >= QUEUE {
            return Err(unavailable("too many messages wait for this task's agent; try again"));
        }
        self.check_size().map_err(|reason| Error::new(ErrorKind::TooLarge, reason))?;
        self.record(Event::Received(turn));
        Ok((self.ledger.position(), false))
    }

    /// Takes back a follow-up whose client was told that it could not be stored.
    pub(in crate::engine) fn withdraw(&mut self, turn: Position, error: Error) {
        if self.ledger.turns.next().is_some_and(|next| next.position == turn) {
            self.delivery = Delivery::default();
        }
        if self.ledger.turns.unsettled().any(|entry| entry.position == turn) {
            self.record(Event::Refused { turn, error: Box::new(error) });
        }
    }

    pub(super) fn resume_delivery(&mut self) {
        match self.ledger.turns.next().map(|next| next.stage) {
            Some(Stage::Dispatched) => self.in_doubt(&"the gateway restarted".into()),
            Some(_) => self.delivery.must_probe = true,
            None => {}
        }
    }

    pub(super) fn plan_delivery(&mut self, stored: Position) {
        let Some(next) = self.ledger.turns.next() else { return };
        let (turn, is_first) = (next.turn.clone(), next.position == 1);
        match &mut self.delivery.step {
            Step::Pausing(until) if self.now < *until => {}
            // An agent without tasks can take a follow-up only between turns.
            Step::Idle if !(is_first || self.ledger.is_linked() || self.ledger.state().is_interrupted()) => {}
            Step::Idle if self.held.is_some() => {}
            Step::Idle | Step::Pausing(_) => {
                let needs = Needs {
                    context: !turn.opens_context && self.ledger.link.context_id.is_empty(),
                    probe: self.delivery.must_probe,
                    place: self.hosted.policy.concurrency.is_some() && !self.occupies_agent(),
                };
                if needs != Needs::default() || !turn.message.reference_task_ids.is_empty() {
                    self.delivery.step = Step::Preparing;
                    self.actions.push_back(Action::Prepare(turn, needs));
                } else {
                    self.dispatch(Prepared::default());
                }
            }
            Step::Committing(position, references) if stored >= *position => {
                let references = std::mem::take(references);
                self.send(&turn, is_first, references);
            }
            Step::Preparing | Step::Committing(..) | Step::Sending => {}
        }
    }

    pub(super) fn on_prepared(&mut self, outcome: Result<Prepared, AgentError>) {
        if !matches!(self.delivery.step, Step::Preparing) {
            return;
        }
        match outcome {
            Ok(prepared) => self.dispatch(prepared),
            Err(error @ AgentError::Credentials(_)) => self.refuse(error),
            Err(error) => self.postpone(error),
        }
    }

    pub(super) fn on_sent(&mut self, outcome: Result<Opening, AgentError>) {
        match outcome {
            Ok(Opening { first: Update::Message(message), task, extensions, endpoint }) => {
                self.link("", &message.context_id, &endpoint);
                self.on_bare_reply(message, task.map(|task| *task), extensions);
            }
            Ok(Opening { first, extensions, endpoint, .. }) => self.on_taken(first, extensions, &endpoint),
            Err(error @ AgentError::Undelivered { .. }) => {
                self.record(Event::Undelivered);
                self.postpone(error);
            }
            Err(error @ (AgentError::Refused(_) | AgentError::Credentials(_))) => self.refuse(error),
            Err(AgentError::Broken(cause)) => self.in_doubt(&cause),
            Err(AgentError::Invalid(reason)) => self.fail(FailureKind::InvalidResponse, reason),
        }
    }

    /// Marks the message as gone before it goes, so that a crash cannot lead to a second copy.
    fn dispatch(&mut self, prepared: Prepared) {
        self.join_context(prepared.context.unwrap_or_default());
        self.record(Event::Dispatched);
        self.references
            .extend(prepared.references.iter().map(|(ours, theirs)| (theirs.clone(), Some(*ours))));
        let references = prepared.references.into_iter().map(|(_, theirs)| theirs).collect();
        self.delivery.step = Step::Committing(self.ledger.position(), references);
    }

    fn send(&mut self, turn: &Turn, is_first: bool, reference_task_ids: Vec<String>) {
        let is_between_turns = self.ledger.state().is_interrupted();
        if is_between_turns {
            self.make_way_for_answer();
        }
        let Link { mut task_id, context_id, .. } = self.ledger.link.clone();
        let mut call = Call { extensions: turn.extensions.clone(), ..self.call() };
        call.context_id =
            if context_id.is_empty() { self.ledger.context_id() } else { &context_id }.to_owned();
        if !is_first && !self.hosted.agent.keeps_tasks() && !self.ledger.is_linked() {
            task_id.clone_from(&turn.message.task_id);
            call.history = self.ledger.task.clone().into_conversation();
        }
        let configuration = SendMessageConfiguration {
            accepted_output_modes: turn.output_modes.clone(),
            // A working task is already being followed, and a second stream would repeat its events.
            return_immediately: !is_first && !is_between_turns,
            ..Default::default()
        };
        let request = SendMessageRequest {
            message: Some(Message { task_id, context_id, reference_task_ids, ..turn.message.clone() }),
            configuration: Some(configuration),
            metadata: turn.metadata.clone(),
            tenant: String::new(),
        };
        self.delivery.step = Step::Sending;
        self.actions.push_back(Action::Send(Box::new(request), call));
    }

    /// The agent has made the message part of a task.
    fn on_taken(&mut self, mut first: Update, extensions: Vec<String>, endpoint: &str) {
        let (task_id, context_id) = first.ids();
        let is_same_task = !self.link(task_id, context_id, endpoint);
        if is_same_task && (self.watch.has_stream() || self.held.is_some()) {
            // The stream goes on telling the story. It may end the old turn before the agent turns to this one.
            self.accept(extensions);
            return self.keep_an_eye();
        }
        if let Update::Task(task) = &mut first {
            self.relay_metadata(task.metadata.take());
        }
        self.held = None;
        self.accept(extensions);
        self.listen();
        self.relay(first);
    }

    fn on_bare_reply(&mut self, message: Message, task: Option<Task>, extensions: Vec<String>) {
        let Some(turn) = self.settle() else { return };

        let mut message = Box::new(self.localize(message));
        if turn == 1 {
            // Its client knows of no task.
            message.task_id.clear();
        }
        self.record(Event::Replied { turn, at: self.now, message, extensions });
        if turn == 1 {
            return self.finish(TaskStatus::new(TaskState::Completed));
        }
        if self.ledger.is_linked() && !self.watch.has_stream() {
            match task {
                Some(task) => self.relay(Update::Task(task)),
                None => self.keep_an_eye(),
            }
            self.lose_stream("the agent answered with a message");
        }
    }

    /// Records the next message as part of the task. A task that was waiting for it is working again.
    pub(super) fn accept(&mut self, extensions: Vec<String>) {
        let Some(turn) = self.settle() else { return };
        if self.ledger.state().is_interrupted() {
            self.watch.failing_since = None;
            self.record_own_status(TaskStatus::new(TaskState::Working));
        }
        self.record(Event::Accepted { turn, extensions });
    }

    /// The message never arrived. A client that holds the new task can leave it queued; any other is told.
    fn postpone(&mut self, error: AgentError) {
        if !self.ledger.turns.next().is_some_and(|next| next.position == 1 && next.turn.detached) {
            return self.refuse(error);
        }
        let asked = error.into_error().retry_after.map_or(0, millis);
        let pause = self.delivery.backoff.next(FIRST_PAUSE, LONGEST_PAUSE).max(asked);
        self.delivery.step = Step::Pausing(self.now + pause);
        self.delivery.must_probe = true;
    }

    /// The message had no effect. A refused follow-up leaves its task as it was.
    fn refuse(&mut self, cause: AgentError) {
        let Some(turn) = self.settle() else { return };
        let error = cause.clone().into_error();
        let (kind, reason) = (error.kind, error.message.clone());
        self.record(Event::Refused { turn, error: Box::new(error) });
        if turn > 1 {
            use ErrorKind::{InvalidParams, TaskNotFound, UnsupportedOperation};
            if matches!(kind, TaskNotFound | UnsupportedOperation | InvalidParams) {
                // The agent's task may have ended or vanished while ours was parked.
                self.check_once();
            }
            self.lose_stream_unless_watched();
        } else {
            match cause {
                AgentError::Credentials(cause) => self.fail(FailureKind::Credentials, cause),
                AgentError::Refused(_) => self.finish(TaskStatus::saying(TaskState::Rejected, reason)),
                _ => self.finish(TaskStatus::saying(TaskState::Failed, reason)),
            }
        }
    }

    /// Ends the delivery of the next message, and returns its position.
    fn settle(&mut self) -> Option<Position> {
        self.delivery = Delivery::default();
        self.ledger.turns.next().map(|next| next.position)
    }
}

pub(super) fn task_has_ended(state: TaskState) -> Error {
    let advice = "send the message without taskId to start a new task in the same context";
    Error::new(
        ErrorKind::UnsupportedOperation,
        format!("the task has ended as {}; {advice}", state.as_str_name()),
    )
}
