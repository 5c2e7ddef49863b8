//! The machine's data, and what its driver may ask of it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::io::Action;
use super::phase::{Canceling, Delivery, Phase, Source, StreamFacts};
use super::timers::{Timer, Timers};
use crate::agents::Policy;
use crate::engine::clock::Now;
use crate::protocol::{Part, TaskState};
use crate::store::{Append, Head, Increment, RowEncoder};
use crate::task::{Event, Failure, Link, Session, TaskId, TaskRecord};

/// Decides everything that happens to one task. It does no I/O, reads no clock and has no hidden randomness, so
/// the same inputs always give the same events and actions.
///
/// # States
///
/// ```text
///                   not delivered, or unknown and idempotent
///                 ┌──────────────────────────────┐
///                 ▼                              │
///  message ──► Queued ───────► Storing ──────► Sending ──────────────────────────────┐
///                 ▲    released        stored    │ first update      refused, failed │
///                 │                              ▼                   or a lone reply │
///                 │  ┌─ Following ────────────────────────────────────────────────┐  │
///                 │  │  CheckingStream ◄── silent ── Streaming ◄─── Subscribing   │  │
///       follow-up │  │                               │      │            ▲        │  │
///                 │  │                  final status ▼      ▼ lost       │        │  │
///                 │  │  ReadingResult ◄──────── Finishing  Polling ──────┘        │  │
///                 │  │  ReadingExtras                                             │  │
///                 │  │  AwaitingAnswer                     Refreshing             │  │
///                 │  └──────────┬────────────────────────────────┬────────────────┘  │
///                 │             │ input-required                 │ terminal state    │
///                 │             ▼                                ▼                   │
///                 └───── WaitingForInput                       Ended ◄───────────────┘
/// ```
///
/// A follow-up to a task that is still working passes through `Queued`, `Storing` and `Sending` inside
/// `Following`. A follow-up that is refused returns the task to where it was. A task that waits for input is `Refreshing` while a
/// client's request has it read, and `Polling` while it has a webhook. A time-out, a cancel or a failure
/// leads from any state to `Ended`.
///
/// # Driving it
///
/// 1. Make it with [`new`](Self::new), and give it `Input::Created` or `Input::Resumed`.
/// 2. After every [`handle`](Self::handle), carry out each [`next_action`](Self::next_action). The result of an
///    action comes back as an input.
/// 3. Store each [`take_write`](Self::take_write) in order, and report it with `Input::Stored`. A message is
///    sent only after that, which is what keeps a crash from sending it twice.
/// 4. At [`next_deadline`](Self::next_deadline), give it each [`due_timer`](Self::due_timer).
/// 5. Once it [`is_idle`](Self::is_idle) and everything is stored, drop it. The log holds all that it knew.
pub struct Machine {
    pub(super) policy: Arc<Policy>,
    pub(super) record: TaskRecord,
    pub(super) phase: Phase,
    pub(super) stream: StreamFacts,
    pub(super) canceling: Canceling,
    pub(super) timers: Timers,
    pub(super) random: fastrand::Rng,
    /// The time of the input that is being handled.
    pub(super) now: Now,
    /// When the agent last told us something new. Polls grow further apart from then on.
    pub(super) last_news: Instant,
    /// When the agent was given the latest message, or when we lost sight of what it did with it.
    pub(super) last_send: Instant,
    pub(super) actions: VecDeque<Action>,
    pub(super) unstored: Unstored,
    pub(super) encoder: RowEncoder,
}

/// What goes into the next append.
#[derive(Default)]
pub(super) struct Unstored {
    /// They are already applied to the record.
    events: Vec<Event>,
    /// Whether any of them is more than a piece of the answer or a progress report of a task that is working.
    may_change_head: bool,
    pub dead_letter: Option<Failure>,
    pub supersedes: Option<TaskId>,
}

/// What is to be stored next.
#[derive(Clone)]
pub enum NextWrite {
    Append(Box<Append>),
    /// With its events, for the task's readers.
    Increment(Arc<Increment>, Arc<[Event]>),
}

impl Machine {
    /// `seed` is for the jitter in its pauses.
    pub fn new(policy: Arc<Policy>, record: TaskRecord, now: Now, seed: u64) -> Self {
        Self {
            policy,
            phase: if record.state().is_terminal() { Phase::Ended } else { Phase::WaitingForInput },
            encoder: RowEncoder::new(record.position()),
            record,
            stream: StreamFacts::default(),
            canceling: Canceling::No,
            timers: Timers::default(),
            random: fastrand::Rng::with_seed(seed),
            now,
            last_news: now.instant,
            last_send: now.instant,
            actions: VecDeque::new(),
            unstored: Unstored::default(),
        }
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub fn has_unstored_events(&self) -> bool {
        !self.unstored.events.is_empty()
    }

    /// Some load balancers renew their cookie with every reply, so the `session` is stored only with other events.
    pub fn take_write(&mut self, session: Session) -> NextWrite {
        if session != self.record.link.session && !(session.is_empty() && self.record.link.session.is_empty())
        {
            self.emit(Event::Linked(Link { session, ..self.record.link.clone() }));
        }
        let Unstored { mut events, may_change_head, dead_letter: failure, supersedes } =
            mem::take(&mut self.unstored);
        let run = self.encoder.records(&mut events);
        if !may_change_head
            && failure.is_none()
            && supersedes.is_none()
            && self.encoder.take_as_increment(&run)
        {
            let has_status = events.iter().any(|event| matches!(event, Event::Status(_)));
            let updated = has_status.then(|| self.record.task.updated());
            return NextWrite::Increment(
                Increment { task: self.record.id, events: run, updated }.into(),
                events.into(),
            );
        }
        let row = self.encoder.row(&run, &self.record.task, !self.record.has_open_turn());
        let cascades = events.iter().any(Event::cascades);
        let append = Append::new(Head::from(&self.record), events.into(), row);
        NextWrite::Append(Append { failure, supersedes, cascades, ..append }.into())
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.timers.next_deadline()
    }

    pub fn due_timer(&self, now: Instant) -> Option<Timer> {
        self.timers.due(now)
    }

    /// It includes the events that are not stored yet.
    pub fn record(&self) -> &TaskRecord {
        &self.record
    }

    pub fn into_record(self) -> TaskRecord {
        self.record
    }

    /// Whether nothing will happen until a client asks for something.
    pub fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::WaitingForInput | Phase::Ended)
            && !self.record.is_active()
            && !self.timers.is_running(Timer::CancelReply)
    }

    pub fn is_refreshing(&self) -> bool {
        matches!(self.phase.source(), Some(Source::Refreshing))
    }

    /// Whether the agent is working on the task, or is just being asked to.
    pub fn occupies_agent(&self) -> bool {
        let is_taken = self.phase.source().is_some() && !self.record.state_at_agent().ends_turn();
        is_taken || matches!(self.phase.delivery(), Some(Delivery::Storing { .. } | Delivery::Sending))
    }

    /// Whether stopping now would lose what the agent has yet to say, with no way to ask for it later.
    pub fn needs_its_connection(&self) -> bool {
        matches!(self.phase.delivery(), Some(Delivery::Storing { .. } | Delivery::Sending))
            || (self.phase.stream().is_some() && !self.record.is_linked())
    }

    pub fn has_stream(&self) -> bool {
        self.phase.stream().is_some()
    }

    /// Whether the agent has ended the turn, and only the last of its content is still being read.
    pub fn is_ending_turn(&self) -> bool {
        self.phase.held_status().is_some()
    }

    pub(super) fn emit(&mut self, event: Event) {
        let was_working = self.record.state() == TaskState::Working;
        self.record.apply(&event);
        let is_content = matches!(event, Event::Artifact(_) | Event::Said { .. } | Event::Status(_))
            && event.parts().iter().map(Part::as_stored_file).all(|file| file.is_none());
        self.unstored.may_change_head |=
            !(is_content && was_working && self.record.state() == TaskState::Working);
        self.unstored.events.push(event);
    }

    /// A delay too long for the clock never ends.
    pub(super) fn start_timer(&mut self, timer: Timer, delay: Duration) {
        self.timers.set(timer, self.now.instant.checked_add(delay));
    }

    pub(super) fn time_since(&self, then: Instant) -> Duration {
        self.now.instant - then
    }

    /// Changes how the task is followed, and ends the calls and timers that belonged to the old way.
    pub(super) fn set_source(&mut self, source: Option<Source>) {
        let had_stream = self.phase.stream().is_some();
        if !matches!(self.phase.source(), None | Some(Source::Streaming { .. })) {
            self.actions.push_back(Action::DropRead);
        }
        self.timers.stop(Timer::Silence);
        self.timers.stop(Timer::WaitLimit);
        self.timers.stop(Timer::Poll);
        self.phase.set_source(source);
        if had_stream && self.phase.stream().is_none() {
            self.actions.push_back(Action::StopListening);
        }
    }
}
