//! Follows the agent's task: by its stream while there is one, else by asking.
//!
//! A stream is a hint, and the agent's task is the truth. A snapshot is never spliced into a live stream, since
//! chunks in flight would be doubled: after one, only a subscription that opens with a Task is trusted.

use super::{Action, Backoff, Machine};
use crate::agents::{AgentError, Cause};
use crate::protocol::{ErrorKind, Task, TaskState, Update};
use crate::task::{Event, FailureKind, Millis};

/// How long a stream may be silent before the task is read, at first and at most.
const FIRST_SILENCE: Millis = 10_000;
const LONGEST_SILENCE: Millis = 120_000;

/// The pause between polls: at first, and at most while the task works, the agent is away, or the task waits.
const FIRST_POLL: Millis = 2;
const WORKING_POLL: Millis = 1_000;
const OUTAGE_POLL: Millis = 3_000;
const WAITING_POLL: Millis = 10_000;

/// How long a task that seems to wait for input is still read, when there is reason to doubt that it does.
const DOUBT: Millis = 600_000;

/// How long reads must go on saying so before a task counts as forgotten, since some agents write theirs late;
/// and before it counts as unreadable, since a proxy answers oddly while its agent restarts.
const LATE_WRITE: Millis = 1_000;
const UNREADABLE: Millis = 5_000;

/// How long the end of a turn waits for an agent that is away, when its result may be only in its task.
const LAST_READ: Millis = 30_000;

/// How long a task may stand still after its agent reported an error, before that error is taken as its end.
const AFTER_ERROR: Millis = 10_000;

#[derive(Default)]
pub(super) struct Watch {
    mode: Mode,
    backoff: Backoff,
    /// This turn's agent has shown that its subscriptions cannot be used.
    must_poll: bool,
    /// This turn has been followed by a subscription.
    pub has_rejoined: bool,
    /// When reads began to fail in a way that may be for good.
    pub failing_since: Option<Millis>,
    /// Until then the task is read even if it waits for input.
    doubt_until: Millis,
    /// The error that ended the stream, and when the task last moved since.
    complaint: Option<(String, Millis)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Off,
    Streaming {
        check_at: Millis,
        silence: Millis,
    },
    /// The stream is silent, and the task is being read.
    Checking {
        silence: Millis,
    },
    Pausing(Millis),
    Getting,
    Subscribing,
}

impl Watch {
    pub(super) fn due(&self) -> Option<Millis> {
        match self.mode {
            Mode::Streaming { check_at: at, .. } | Mode::Pausing(at) => Some(at),
            _ => None,
        }
    }

    pub(super) fn has_stream(&self) -> bool {
        matches!(self.mode, Mode::Streaming { .. } | Mode::Checking { .. })
    }

    pub(super) fn is_off(&self) -> bool {
        self.mode == Mode::Off
    }
}

impl Machine {
    pub(super) fn plan_watch(&mut self) {
        self.watch.mode = match self.watch.mode {
            Mode::Streaming { check_at, silence } if self.now >= check_at => {
                if !self.ledger.is_linked() {
                    return self.expect_news_within(LONGEST_SILENCE);
                }
                Mode::Checking { silence }
            }
            Mode::Pausing(until) if self.now >= until => Mode::Getting,
            _ => return,
        };
        self.actions.push_back(Action::Get(self.ledger.link.task_id.clone(), self.call()));
    }

    /// Takes the stream that came with the last input.
    pub(super) fn listen(&mut self) {
        self.actions.push_back(Action::Listen);
        self.expect_news_within(FIRST_SILENCE);
    }

    pub(super) fn stop_watching(&mut self) {
        self.drop_stream();
        self.watch = Watch::default();
    }

    /// Failed reads still count, or a client that keeps answering would keep a forgotten task waiting for ever.
    pub(super) fn make_way_for_answer(&mut self) {
        self.drop_stream();
        self.watch = Watch { failing_since: self.watch.failing_since, ..Watch::default() };
    }

    /// The turn has ended in input-required: the task costs nothing from here on, unless that is in doubt.
    pub(super) fn rest(&mut self) {
        self.drop_stream();
        self.watch = Watch { doubt_until: self.watch.doubt_until, ..Watch::default() };
        self.poll_again();
    }

    pub(super) fn keep_an_eye(&mut self) {
        self.watch.doubt_until = self.now + DOUBT;
    }

    /// Reads the task now, in whatever state it is, unless a stream is telling anyway.
    pub(super) fn check_once(&mut self) {
        if self.ledger.is_linked() && !self.watch.has_stream() {
            self.watch.mode = Mode::Pausing(self.now);
        }
    }

    pub(super) fn lose_stream_unless_watched(&mut self) {
        if self.watch.is_off() {
            self.lose_stream("the connection was closed");
        }
    }

    /// Goes on without a stream.
    pub(super) fn lose_stream(&mut self, cause: impl Into<Cause>) {
        self.drop_stream();
        if self.ledger.is_linked() {
            self.poll_again();
        } else if !self.ledger.state().ends_turn() {
            let explain = |cause: &str| {
                format!("the agent's answer broke off, and it has no task to ask about: {cause}")
            };
            self.fail(FailureKind::InDoubt, cause.into().map(explain));
        } else if self.ledger.agent_may_act() {
            self.record(Event::Parked);
        }
    }

    pub(super) fn on_streamed(&mut self, item: Option<Result<Update, AgentError>>) {
        if !self.watch.has_stream() {
            return;
        }
        match item {
            Some(Ok(update)) => {
                // This also voids a check in flight.
                self.expect_news_within(FIRST_SILENCE);
                if !self.ledger.is_linked() {
                    let (task_id, context_id) = update.ids();
                    self.link(task_id, context_id, "");
                }
                self.relay_later(update);
            }
            Some(Err(AgentError::Invalid(reason))) => self.fail(FailureKind::InvalidResponse, reason),
            Some(Err(AgentError::Refused(error))) if !self.ledger.is_linked() => {
                self.fail(FailureKind::AgentFailed, error.message);
            }
            Some(Err(error)) => {
                if let AgentError::Refused(error) = &error {
                    self.watch.complaint = Some((error.message.clone(), self.now));
                }
                self.lose_stream(error.cause());
            }
            None => self.lose_stream("its stream ended before the turn did"),
        }
    }

    pub(super) fn on_got(&mut self, outcome: Result<Task, AgentError>) {
        match (self.watch.mode, outcome) {
            (Mode::Checking { silence }, outcome) => {
                self.expect_news_within((silence * 2).min(LONGEST_SILENCE));
                // While the stream lives, a failed read proves nothing.
                if outcome.is_ok_and(|task| self.relay_snapshot(task)) && self.watch.has_stream() {
                    self.lose_stream("its stream fell behind its task");
                }
            }
            (Mode::Getting, outcome) if self.held.is_some() => self.on_last_read(outcome),
            (Mode::Getting, Ok(task)) => self.on_polled(task),
            (Mode::Getting, Err(error)) => self.on_poll_failed(error),
            _ => {}
        }
    }

    pub(super) fn on_subscribed(&mut self, outcome: Result<Task, AgentError>) {
        if self.watch.mode != Mode::Subscribing {
            return;
        }
        match outcome {
            // One that opens behind us would go on to repeat what we have.
            Ok(task) if !super::reconcile::lags(&self.ledger.task, &task) => {
                self.listen();
                self.watch.has_rejoined = true;
                if self.relay_snapshot(task) {
                    self.watch.backoff = Backoff::default();
                }
            }
            outcome => {
                self.watch.must_poll = !matches!(outcome, Err(AgentError::Undelivered { .. }));
                self.poll_again();
            }
        }
    }

    /// The read that a held status waits for. It is repeated while it is likely to go better.
    fn on_last_read(&mut self, outcome: Result<Task, AgentError>) {
        let patience = match &outcome {
            Ok(task) if !task.state().ends_turn() => LATE_WRITE,
            Err(AgentError::Undelivered { .. }) => LAST_READ,
            Err(AgentError::Broken(_)) => UNREADABLE,
            _ => 0,
        };
        if !self.has_failed_for(patience) {
            return self.pause(WORKING_POLL);
        }
        (self.watch.mode, self.watch.failing_since) = (Mode::Off, None);
        if let (Ok(task), Some(held)) = (outcome, &self.held) {
            self.relay_contents(task, &held.status.clone());
        }
    }

    fn has_failed_for(&mut self, duration: Millis) -> bool {
        self.now >= *self.watch.failing_since.get_or_insert(self.now) + duration
    }

    fn on_polled(&mut self, task: Task) {
        self.watch.failing_since = None;
        if self.relay_snapshot(task) {
            // Sooner after news, but a task that has some at every read must not be read without pause.
            let floor = ((self.now - self.ledger.working_since) / 10).min(WORKING_POLL / 4);
            self.watch.backoff = Backoff((self.watch.backoff.0 / 4).max(floor));
            self.watch.complaint = None;
        }
        if self.watch.mode != Mode::Getting {
            return;
        }
        // A subscription would never show that the old question still stands, or that nothing moves.
        let can_subscribe =
            !self.watch.must_poll && !self.repeats_question() && !self.ledger.state().ends_turn();
        match &self.watch.complaint {
            Some((error, since)) if self.now >= since + AFTER_ERROR => {
                self.fail(
                    FailureKind::AgentFailed,
                    format!("the agent reported an error and stopped: {error}"),
                );
            }
            None if can_subscribe => {
                self.watch.mode = Mode::Subscribing;
                self.actions.push_back(Action::Subscribe(self.ledger.link.task_id.clone(), self.call()));
            }
            _ => self.poll_again(),
        }
    }

    fn on_poll_failed(&mut self, error: AgentError) {
        let (patience, kind, reason) = match error {
            AgentError::Refused(error) if error.kind == ErrorKind::TaskNotFound => {
                let reason = "the agent no longer knows this task; it may have restarted";
                (LATE_WRITE, FailureKind::Forgotten, reason.into())
            }
            // A task that waits for its client is not lost for want of a look.
            _ if self.ledger.state().is_interrupted() => return self.poll_again(),
            AgentError::Refused(error) if error.kind != ErrorKind::Internal => (
                UNREADABLE,
                FailureKind::Forgotten,
                format!("the agent cannot be asked about this task: {error}").into(),
            ),
            // The caller's token has expired. Its next request brings a new one.
            AgentError::Credentials(_) if self.hosted.has_credentials(&self.headers) => {
                self.headers.clear();
                return self.pause(OUTAGE_POLL);
            }
            AgentError::Credentials(reason) => (UNREADABLE, FailureKind::Credentials, reason),
            AgentError::Invalid(reason) => (UNREADABLE, FailureKind::InvalidResponse, reason),
            AgentError::Refused(_) | AgentError::Undelivered { .. } | AgentError::Broken(_) => {
                self.watch.failing_since = None;
                return self.pause(OUTAGE_POLL);
            }
        };
        if self.has_failed_for(patience) { self.fail(kind, reason) } else { self.pause(WORKING_POLL) }
    }

    fn poll_again(&mut self) {
        match self.ledger.state() {
            _ if !self.ledger.is_linked() => self.watch.mode = Mode::Off,
            TaskState::Submitted | TaskState::Working => self.pause(WORKING_POLL),
            state
                if state.is_interrupted()
                    && (self.ledger.agent_may_act() || self.now < self.watch.doubt_until) =>
            {
                self.watch.backoff.0 = self.watch.backoff.0.max(WORKING_POLL / 10);
                self.pause(WAITING_POLL);
            }
            _ => self.watch.mode = Mode::Off,
        }
    }

    fn pause(&mut self, longest: Millis) {
        self.watch.mode = Mode::Pausing(self.now + self.watch.backoff.next(FIRST_POLL, longest));
    }

    fn expect_news_within(&mut self, silence: Millis) {
        self.watch.mode = Mode::Streaming { check_at: self.now + silence, silence };
    }

    pub(super) fn drop_stream(&mut self) {
        if self.watch.has_stream() {
            self.actions.push_back(Action::StopListening);
        }
        self.watch.mode = Mode::Off;
    }
}
