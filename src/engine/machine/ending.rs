//! Records statuses, and sees to all that goes with the end of a turn or of the task.

use super::delivery::task_has_ended;
use super::turns::Stage;
use super::{Action, Delivery, Machine};
use crate::agents::Cause;
use crate::engine::clock::millis;
use crate::protocol::{Error, ErrorKind, Part, TaskState, TaskStatus, Timestamp};
use crate::task::{Event, Failure, FailureKind, Millis, Position, StatusChange};

impl Machine {
    /// Records a status of the agent's.
    pub(super) fn take_status(&mut self, change: StatusChange) {
        if change.status.state().is_terminal() && self.delivery.is_sending() {
            // Only the answer to the follow-up in flight can tell whether that came too late.
            self.drop_stream();
            self.held = Some(change);
            return;
        }
        if change.status.state() == TaskState::Failed {
            let parts = change.status.message.iter().flat_map(|message| &message.parts);
            let said = parts.filter_map(Part::as_text).find(|text| !text.is_empty());
            self.mark_failed(
                FailureKind::AgentFailed,
                said.unwrap_or("the agent's task failed, with no reason given"),
            );
        }
        self.record_status(change);
    }

    /// Ends the task on the gateway's own word, and stops the agent's work on it.
    pub(super) fn finish(&mut self, status: TaskStatus) {
        if self.ledger.state().is_terminal() {
            return;
        }
        let is_forgotten = self.failure.as_ref().is_some_and(|failure| {
            matches!(failure.kind, FailureKind::Forgotten | FailureKind::AgentRemoved)
        });
        self.actions.clear();
        self.actions.push_back(Action::HangUp);
        self.record_own_status(status);
        // Only once the end is stored: a node that has lost the task must not stop its new holder's work.
        self.stop_agent_after = (self.ledger.is_linked() && !is_forgotten).then(|| self.ledger.position());
    }

    pub(in crate::engine) fn fail(&mut self, kind: FailureKind, cause: impl Into<Cause>) {
        if self.ledger.state().is_terminal() {
            return;
        }
        let cause = cause.into();
        self.mark_failed(kind, &cause.to_string());
        self.finish(TaskStatus::saying(TaskState::Failed, cause.for_callers()));
    }

    /// Stops work on a task that has been erased.
    pub(in crate::engine) fn abandon(&mut self) {
        self.finish(TaskStatus::new(TaskState::Canceled));
        self.stop_agent_after = self.stop_agent_after.map(|_| 0);
    }

    /// When the agent's time for this turn is up.
    pub(super) fn deadline(&self) -> Option<Millis> {
        let since =
            if self.is_waiting_for_auth() { self.ledger.updated() } else { self.ledger.working_since };
        let is_timed =
            self.ledger.agent_may_act() || (self.ledger.turns.next().is_some() && self.ledger.is_active());
        is_timed.then(|| (since + millis(self.hosted.policy.timeout)).max(self.spared_until))
    }

    pub(super) fn plan_ending(&mut self, stored: Position) {
        if self.stop_agent_after.take_if(|position| stored >= *position).is_some() {
            self.actions.push_back(Action::Stop(self.ledger.link.task_id.clone(), self.call()));
        }
        let is_overdue = self.deadline().is_some_and(|deadline| self.now >= deadline);
        let is_quiet = self.watch.is_off() && !self.delivery.is_sending();
        if let Some(change) = self.held.take_if(|_| is_quiet || is_overdue) {
            if self.delivery.is_sending() {
                self.accept(Vec::new());
                self.actions.push_back(Action::HangUp);
            }
            self.take_status(change);
        } else if is_overdue && self.is_waiting_for_auth() {
            self.stop_watching();
            self.record(Event::Parked);
        } else if is_overdue {
            let timeout = self.hosted.policy.timeout;
            let is_unsent = self
                .ledger
                .turns
                .next()
                .is_some_and(|next| next.position == 1 && next.stage == Stage::Queued);
            let what = if is_unsent { "could not be reached" } else { "did not finish the turn" };
            self.fail(FailureKind::TimedOut, format!("the agent {what} within the timeout of {timeout:?}"));
        }
    }

    pub(super) fn record_own_status(&mut self, mut status: TaskStatus) {
        status.message = status.message.map(|message| self.localize(message));
        self.record_status(StatusChange { status, ..StatusChange::default() });
    }

    fn record_status(&mut self, mut change: StatusChange) {
        let state = change.status.state();
        if state.is_terminal() {
            self.settle_every_turn(state);
            self.held = None;
        }
        // Never before the last one, or a task could come up twice while a client pages.
        change.status.timestamp = Some(Timestamp::from_millis(self.now.max(self.ledger.updated())));
        self.record(Event::Status(Box::new(change)));
        if state.is_terminal() {
            self.stop_watching();
        } else if state == TaskState::InputRequired {
            self.rest();
        }
    }

    /// No client is left waiting: a message that may have arrived is part of the task, and the rest are refused.
    fn settle_every_turn(&mut self, state: TaskState) {
        let has_left = self.delivery.is_sending() || !self.delivery.is_under_way();
        self.delivery = Delivery::default();
        while let Some(next) = self.ledger.turns.next() {
            let turn = next.position;
            self.record(if turn == 1 || (next.stage == Stage::Dispatched && has_left) {
                Event::Accepted { turn, extensions: Vec::new() }
            } else {
                Event::Refused { turn, error: Box::new(task_has_ended(state)) }
            });
        }
    }

    /// A dead letter is for a failure that someone may hold a task for, not one that was answered with an error.
    fn mark_failed(&mut self, kind: FailureKind, reason: &str) {
        if self.ledger.turns.latest().is_some() || self.ledger.is_listed {
            // Cut to the length of an error, since the agent's words may be long.
            self.failure = Some(Failure { kind, reason: Error::new(ErrorKind::Internal, reason).message });
        }
    }

    fn is_waiting_for_auth(&self) -> bool {
        self.ledger.state() == TaskState::AuthRequired && self.ledger.turns.next().is_none()
    }
}
