//! One task's state machine. It does no I/O and reads no clock.
//!
//! Its driver calls [`Machine::handle`] with what happened, then [`Machine::next_action`] until there is none,
//! stores [`Machine::take_events`], and comes back no later than [`Machine::wake_at`]. An action that must not
//! outrun the log is held back until the driver reports the log stored that far.

mod cancel;
mod delivery;
mod doubt;
mod ending;
mod ids;
mod ledger;
mod reconcile;
mod relay;
mod turns;
mod watch;

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use http::HeaderMap;

pub(super) use delivery::{Needs, Opening, Prepared};
pub(super) use ledger::Ledger;
pub(super) use turns::Turns;

use super::Hosted;
use crate::agents::{AgentError, Call};
use crate::protocol::{Result, SendMessageRequest, Struct, Task, Update};
use crate::store::Head;
use crate::task::{Event, Failure, Millis, Position, StatusChange, TaskId, Turn};
use cancel::Canceling;
use delivery::Delivery;
use watch::Watch;

/// How long an overdue task is still read after a restart: its agent may have finished in time.
const LAST_LOOK: Millis = 5_000;

/// The outcome of an [`Action`], or news from the stream.
pub(super) enum Input {
    Prepared(Result<Prepared, AgentError>),
    Sent(Result<Opening, AgentError>),
    Got(Result<Task, AgentError>),
    /// The task that a subscription opened with.
    Subscribed(Result<Task, AgentError>),
    /// `None` when the stream has ended.
    Streamed(Option<Result<Update, AgentError>>),
    Canceled(Result<Task, AgentError>),
    MayOpenTask(bool),
}

/// What the driver is to do. Sending, reading and canceling each have one call in flight at most.
pub(super) enum Action {
    /// Find the agent's ids for the tasks that the message refers to, and see to whatever else it needs.
    Prepare(Arc<Turn>, Needs),
    Send(Box<SendMessageRequest>, Call),
    Get(String, Call),
    Subscribe(String, Call),
    Cancel(String, Option<Struct>, Call),
    /// Find out whether the unanswered message may still get a task that can be canceled.
    AskForTask(Call),
    /// Read the stream that came with the last input, in place of any other.
    Listen,
    /// Let the stream run out unread.
    StopListening,
    /// Drop every call.
    HangUp,
    /// Tell the agent to stop its task, without waiting.
    Stop(String, Call),
    AnswerCancel(Result<()>),
}

pub(super) struct Machine {
    hosted: Arc<Hosted>,
    ledger: Ledger,
    now: Millis,
    /// Applied to the ledger, but not yet handed to the driver.
    events: Vec<Event>,
    failure: Option<Failure>,
    actions: VecDeque<Action>,
    delivery: Delivery,
    watch: Watch,
    canceling: Canceling,
    /// A status that ends the turn, held until the calls that may add to the turn have come back.
    held: Option<StatusChange>,
    /// The gateway has ended the task; the agent is told once the log is stored this far.
    stop_agent_after: Option<Position>,
    /// The turn does not time out before then.
    spared_until: Millis,
    /// The gateway's ids for other tasks of the agent; `None` for those that are not the owner's.
    references: HashMap<String, Option<TaskId>>,
    /// What the client sent along for the agent. It is in no log.
    headers: HeaderMap,
}

impl Machine {
    pub(super) fn new(hosted: Arc<Hosted>, ledger: Ledger, now: Millis) -> Self {
        Self {
            hosted,
            ledger,
            now,
            events: Vec::new(),
            failure: None,
            actions: VecDeque::new(),
            delivery: Delivery::default(),
            watch: Watch::default(),
            canceling: Canceling::default(),
            held: None,
            stop_agent_after: None,
            spared_until: 0,
            references: HashMap::new(),
            headers: HeaderMap::new(),
        }
    }

    /// Takes up a stored task where its log ends. `is_unsent` if its first message is known not to have left.
    pub(super) fn resume(hosted: Arc<Hosted>, ledger: Ledger, now: Millis, is_unsent: bool) -> Self {
        let mut machine = Self::new(hosted, ledger, now);
        if machine.ledger.is_linked() {
            machine.spared_until = now + LAST_LOOK;
        }
        if !machine.ledger.state().is_terminal() && machine.agent_is_still_there() {
            if is_unsent {
                machine.record(Event::Undelivered);
            }
            machine.resume_delivery();
            if machine.ledger.turns.next().is_none_or(|next| next.position > 1) {
                machine.lose_stream("the gateway restarted");
            }
        }
        machine
    }

    pub(super) fn handle(&mut self, input: Input, now: Millis) {
        self.now = now;
        if self.ledger.state().is_terminal() {
            return;
        }
        match input {
            Input::Prepared(outcome) => self.on_prepared(outcome),
            Input::Sent(outcome) => self.on_sent(outcome),
            Input::Got(outcome) => self.on_got(outcome),
            Input::Subscribed(outcome) => self.on_subscribed(outcome),
            Input::Streamed(item) => self.on_streamed(item),
            Input::Canceled(outcome) => self.on_canceled(outcome),
            Input::MayOpenTask(may) => self.on_asked_for_task(may),
        }
    }

    /// `stored` is how far the log is durable.
    pub(super) fn next_action(&mut self, now: Millis, stored: Position) -> Option<Action> {
        self.now = now;
        if self.actions.is_empty() {
            self.plan_ending(stored);
            self.plan_cancel(stored);
            if !self.ledger.state().is_terminal() && !self.is_dormant() {
                self.plan_delivery(stored);
                self.plan_watch();
            }
        }
        self.actions.pop_front()
    }

    pub(super) fn wake_at(&self) -> Option<Millis> {
        if self.ledger.state().is_terminal() {
            return None;
        }
        let calls = [self.delivery.due(), self.watch.due()].map(|due| due.filter(|_| !self.is_dormant()));
        [self.deadline(), self.canceling.due()].into_iter().chain(calls).flatten().min()
    }

    /// The new events, the head that they lead to, and the cause if they make the task a dead letter.
    pub(super) fn take_events(&mut self) -> (Vec<Event>, Head, Option<Failure>) {
        (mem::take(&mut self.events), self.ledger.head(), self.failure.take())
    }

    pub(super) fn into_ledger(self) -> Ledger {
        self.ledger
    }

    pub(super) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// The weight of the whole log.
    pub(super) fn weight(&self) -> usize {
        self.ledger.weight
    }

    pub(super) fn position(&self) -> Position {
        self.ledger.position()
    }

    pub(super) fn hosted(&self) -> &Arc<Hosted> {
        &self.hosted
    }

    pub(super) fn head(&self) -> Head {
        self.ledger.head()
    }

    /// Whether nothing will happen until a client asks for something.
    pub(super) fn is_idle(&self) -> bool {
        !self.ledger.is_active() && self.watch.is_off() && self.canceling.is_idle()
    }

    /// Whether a turn is open: its message is with the gateway or the agent, and has not been answered.
    pub(super) fn has_open_turn(&self) -> bool {
        !self.ledger.state().ends_turn() || self.ledger.turns.next().is_some()
    }

    /// When the open turn's message was received.
    pub(super) fn turn_began(&self) -> Option<Millis> {
        self.ledger.turns.latest().filter(|_| self.has_open_turn()).map(|turn| turn.at)
    }

    /// Whether the agent is working on the task, or is just being asked to.
    pub(super) fn occupies_agent(&self) -> bool {
        let is_taken = self.ledger.turns.next().is_none_or(|next| next.position > 1);
        self.delivery.is_under_way() || (is_taken && !self.ledger.state().ends_turn())
    }

    /// Whether stopping now would lose what the agent has yet to say, for want of a way to ask about it.
    pub(super) fn needs_its_call(&self) -> bool {
        self.delivery.is_under_way() || (self.watch.has_stream() && !self.ledger.is_linked())
    }

    /// Whether the sender of the open turn asked to wait for its end.
    pub(super) fn is_awaited(&self) -> bool {
        self.has_open_turn() && self.ledger.turns.latest().is_some_and(|turn| !turn.detached)
    }

    /// Whether the agent cannot be called until the task's owner brings its credentials again.
    pub(super) fn is_dormant(&self) -> bool {
        self.ledger.turns.latest().is_some_and(|turn| turn.needs_credentials)
            && !self.hosted.policy.forward_headers.is_empty()
            && !self.hosted.has_credentials(&self.headers)
    }

    /// Takes the headers of the owner's latest request, unless that would lose its credentials.
    pub(super) fn lend(&mut self, headers: HeaderMap) {
        if self.hosted.has_credentials(&headers)
            || (!headers.is_empty() && !self.hosted.has_credentials(&self.headers))
        {
            self.headers = headers;
        }
    }

    fn record(&mut self, event: Event) {
        self.ledger.apply(&event);
        self.events.push(event);
    }

    /// What goes with calls about the task as a whole.
    pub(super) fn call(&self) -> Call {
        let extensions = self.ledger.turns.latest().map(|turn| turn.extensions.clone()).unwrap_or_default();
        let (caller, endpoint) = (self.ledger.owner.caller.clone(), self.ledger.link.endpoint.clone());
        Call { caller, extensions, endpoint, headers: self.headers.clone(), ..Call::default() }
    }
}

/// Delays that grow by half each time, spread a little so that tasks do not march in step.
#[derive(Default)]
struct Backoff(Millis);

impl Backoff {
    fn next(&mut self, shortest: Millis, longest: Millis) -> Millis {
        self.0 = (self.0 + self.0 / 2).clamp(shortest, longest);
        self.0 - fastrand::i64(0..=self.0 / 4)
    }
}
