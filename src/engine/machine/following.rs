//! Follows the agent's task: by its stream while there is one, and otherwise by polling.
//!
//! A stream is a hint, and the agent's task is the truth. Once a snapshot has added to the task, the open stream
//! is dropped, because its chunks in flight would be applied twice. Only a subscription that opens with a
//! snapshot of its own can take its place.

use std::time::Duration;

use tokio::time::Instant;

use super::io::Action;
use super::phase::{Phase, Polling, Source, StreamOrigin};
use super::state::Machine;
use super::timers::*;
use crate::agents::{AgentError, Cause};
use crate::protocol::{ErrorKind, Task, Update};
use crate::task::{self, Event, FailureKind, StatusChange, diff};

impl Machine {
    /// Takes the stream that came with the last input.
    pub(super) fn listen(&mut self, origin: StreamOrigin) {
        self.expect_update_within(origin, FIRST_SILENCE);
        self.actions.push_back(Action::Listen);
    }

    /// Starts to poll if nothing follows the task although its agent may move it on.
    pub(super) fn follow_if_needed(&mut self) {
        if !self.can_start_polling() {
            return;
        }
        if self.record.is_linked() {
            self.poll_later(Polling::default());
        } else if self.record.agent_may_continue() {
            self.emit(Event::StoppedWatching);
        }
    }

    /// Reads the agent's task now, in whatever state it is, unless it is being followed anyway.
    pub(super) fn poll_now(&mut self) {
        if self.record.is_linked() && self.can_start_polling() {
            self.set_source(Some(Source::Polling(Polling::default())));
        }
        if let Some(Source::Polling(_)) = self.phase.source() {
            self.start_timer(Timer::Poll, Duration::ZERO);
        }
    }

    /// Goes on without a stream, if the agent has a task to poll.
    pub(super) fn lose_stream(&mut self, cause: &Cause, stream_error: Option<String>) {
        if self.record.is_linked() {
            self.poll_later(Polling { stream_error, ..Polling::default() });
        } else if self.record.state_at_agent().ends_turn() {
            self.set_source(None);
        } else {
            let explain = |cause: &str| {
                format!("the agent's answer broke off, and it has no task to ask about: {cause}")
            };
            self.fail(FailureKind::InDoubt, cause.map(explain));
        }
    }

    pub(super) fn on_streamed(&mut self, item: Option<Result<Update, AgentError>>) {
        let Some(origin) = self.phase.stream() else { return };
        match item {
            Some(Ok(update)) => {
                self.last_news = self.now.instant;
                self.expect_update_within(origin, FIRST_SILENCE);
                if !self.record.is_linked() {
                    let (task_id, context_id) = update.ids();
                    self.link(task_id, context_id, "");
                }
                self.apply_later_update(update);
            }
            Some(Err(AgentError::Invalid(reason))) => self.fail(FailureKind::InvalidResponse, reason),
            Some(Err(AgentError::Failed(error) | AgentError::Refused(error))) if !self.record.is_linked() => {
                self.fail(FailureKind::AgentFailed, error.message);
            }
            Some(Err(AgentError::Failed(error) | AgentError::Refused(error))) => {
                self.last_news = self.now.instant;
                self.lose_stream(&Cause::default(), Some(error.message));
            }
            Some(Err(error)) => {
                self.last_send = self.now.instant;
                self.lose_stream(&error.cause(), None);
            }
            None => self.lose_stream(&"its stream ended before the turn did".into(), None),
        }
    }

    pub(super) fn on_silence(&mut self) {
        let Some(&Source::Streaming { origin, silence }) = self.phase.source() else { return };
        if self.record.is_linked() {
            self.set_source(Some(Source::CheckingStream { origin, silence }));
            self.actions.push_back(Action::Read);
        }
    }

    pub(super) fn on_read(&mut self, result: Result<Task, AgentError>) {
        match self.phase.source().cloned() {
            Some(Source::CheckingStream { origin, silence }) => {
                self.expect_update_within(origin, (silence * 2).min(LONGEST_SILENCE));
                // While the stream is open, a failed read proves nothing.
                if result.is_ok_and(|task| self.apply_snapshot(task)) && self.phase.stream().is_some() {
                    self.poll_later(Polling::default());
                }
            }
            Some(Source::Polling(polling)) => match result {
                Ok(task) => self.on_polled(polling, task),
                Err(error) => self.on_poll_failed(polling, error),
            },
            Some(Source::ReadingResult { status, failing_since }) => {
                self.on_result_read(status, failing_since, result);
            }
            Some(Source::Streaming { .. } | Source::Subscribing | Source::AwaitingAnswer { .. }) | None => {}
        }
    }

    pub(super) fn on_subscribed(&mut self, result: Result<Task, AgentError>) {
        let Some(Source::Subscribing) = self.phase.source() else { return };
        match result {
            // One that opens behind us would go on to repeat what we have.
            Ok(task) if !diff::is_behind(&self.record.task, &task) => {
                self.listen(StreamOrigin::Subscription);
                self.apply_snapshot(task);
            }
            result => {
                let subscription_failed = !result.is_err_and(|error| error.is_not_delivered());
                self.poll_later(Polling { subscription_failed, ..Polling::default() });
            }
        }
    }

    fn on_polled(&mut self, mut polling: Polling, task: Task) {
        polling.failing_since = None;
        if self.apply_snapshot(task) {
            polling.stream_error = None;
        }
        let Some(Source::Polling(_)) = self.phase.source() else { return };
        // A subscription would never show that the old question still stands, or that nothing moves.
        let can_subscribe = !polling.subscription_failed
            && !self.record.may_show_old_question()
            && !self.record.state().ends_turn();
        match &polling.stream_error {
            Some(error) if self.time_since(self.last_news) >= STREAM_ERROR_GRACE => {
                self.fail(
                    FailureKind::AgentFailed,
                    format!("the agent reported an error and stopped: {error}"),
                );
            }
            None if can_subscribe => {
                self.set_source(Some(Source::Subscribing));
                self.actions.push_back(Action::Subscribe);
            }
            _ => self.poll_later(polling),
        }
    }

    fn on_poll_failed(&mut self, mut polling: Polling, error: AgentError) {
        let is_waiting = self.record.state().is_interrupted();
        let (grace, kind, reason) = match error {
            AgentError::Refused(error) if error.kind == ErrorKind::TaskNotFound => {
                if is_waiting {
                    // The agent has had since its question to store the task.
                    let waited = task::elapsed(self.record.task.updated(), self.now.wall);
                    polling.failing_since = self.now.instant.checked_sub(waited.min(TASK_NOT_FOUND_GRACE));
                }
                let reason = "the agent no longer knows this task; it may have restarted";
                (TASK_NOT_FOUND_GRACE, FailureKind::Forgotten, reason.into())
            }
            // A task that waits for its client is not given up because it cannot be read.
            _ if is_waiting => return self.poll_later(polling),
            AgentError::Refused(error) => {
                let reason = format!("the agent cannot be asked about this task: {error}");
                (UNREADABLE_GRACE, FailureKind::Forgotten, reason.into())
            }
            AgentError::Credentials(reason) => (UNREADABLE_GRACE, FailureKind::Credentials, reason),
            AgentError::Invalid(reason) => (UNREADABLE_GRACE, FailureKind::InvalidResponse, reason),
            AgentError::Undelivered { .. }
            | AgentError::Throttled { .. }
            | AgentError::Failed(_)
            | AgentError::Broken(_) => {
                return self.pause(Source::Polling(Polling { failing_since: None, ..polling }), OUTAGE_POLL);
            }
        };
        if self.has_failed_for(&mut polling.failing_since, grace) {
            self.fail(kind, reason);
        } else {
            self.pause(Source::Polling(polling), WORKING_POLL);
        }
    }

    /// The read is repeated while it is likely to go better. After that the held status is recorded regardless.
    fn on_result_read(
        &mut self,
        status: Box<StatusChange>,
        mut failing_since: Option<Instant>,
        result: Result<Task, AgentError>,
    ) {
        let grace = match &result {
            Ok(task) if !task.state().ends_turn() => TASK_NOT_FOUND_GRACE,
            Err(error) if error.is_not_delivered() => RESULT_READ_TIMEOUT,
            Err(AgentError::Broken(_)) => UNREADABLE_GRACE,
            _ => Duration::ZERO,
        };
        if !self.has_failed_for(&mut failing_since, grace) {
            return self.pause(Source::ReadingResult { status, failing_since }, WORKING_POLL);
        }
        if let Ok(task) = result {
            self.apply_snapshot_content(task, &status.status);
        }
        if !matches!(self.phase, Phase::Ended) {
            self.take_status(*status);
        }
    }

    /// No poll may start while the message that opens a turn is out, or while a client has been told that it is.
    fn can_start_polling(&self) -> bool {
        match self.phase {
            Phase::WaitingForInput | Phase::Delivering(_) => {
                !self.phase.is_sending()
                    && !self.record.messages.next_is_first()
                    && self.record.state() == self.record.state_at_agent()
            }
            Phase::Following { .. } | Phase::Ended => false,
        }
    }

    /// Schedules the next poll, unless the task waits for input and there is no reason to watch it.
    fn poll_later(&mut self, polling: Polling) {
        if !self.record.state().is_interrupted() {
            self.pause(Source::Polling(polling), WORKING_POLL);
        } else if self.record.agent_may_continue() || self.timers.is_running(Timer::Watch) {
            self.pause(Source::Polling(polling), WAITING_POLL);
        } else {
            self.set_source(None);
        }
    }

    /// Reads come quickly after news and then further apart. A long turn that always has news is not read
    /// without pause.
    fn pause(&mut self, source: Source, (shortest, longest): (Duration, Duration)) {
        let turn_so_far = task::elapsed(self.record.working_since, self.now.wall);
        let pause = (self.time_since(self.last_news) / 2).max((turn_so_far / 10).min(WORKING_POLL.1 / 4));
        let jitter = 1.0 - self.random.f64() / 4.0;
        self.set_source(Some(source));
        self.start_timer(Timer::Poll, pause.clamp(shortest, longest).mul_f64(jitter));
    }

    fn has_failed_for(&self, failing_since: &mut Option<Instant>, grace: Duration) -> bool {
        self.time_since(*failing_since.get_or_insert(self.now.instant)) >= grace
    }

    fn expect_update_within(&mut self, origin: StreamOrigin, silence: Duration) {
        self.set_source(Some(Source::Streaming { origin, silence }));
        self.start_timer(Timer::Silence, silence);
    }
}
