//! Follows the agent's task: by its stream while there is one, and otherwise by polling.
//!
//! A stream is a hint, and the agent's task is the truth. Once a snapshot has added to the task, the open stream
//! is dropped, because its chunks in flight would be applied twice. Only a subscription that opens with a
//! snapshot of its own can take its place.

use std::time::Duration;

use super::io::Action;
use super::phase::{Phase, Polling, Source, StreamOrigin};
use super::snapshots::NewMessages;
use super::state::Machine;
use super::timers::*;
use crate::agents::{AgentError, Cause};
use crate::protocol::{ErrorKind, Task, TaskState, TaskStatusUpdateEvent, Update};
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
        if let Some(Source::Polling(polling)) = self.phase.source() {
            self.phase.set_source(Some(Source::Polling(Polling { follows_a_call: true, ..polling.clone() })));
            self.start_timer(Timer::Poll, Duration::ZERO);
        }
    }

    pub(super) fn on_refresh(&mut self) {
        if matches!(self.phase, Phase::WaitingForInput) && self.record.is_linked() {
            self.set_source(Some(Source::Refreshing));
            self.start_timer(Timer::WaitLimit, RESULT_READ_TIMEOUT);
            self.actions.push_back(Action::Read);
        }
    }

    pub(super) fn on_watch(&mut self) {
        if !self.record.is_watched() {
            self.emit(Event::Watched);
            if !self.record.has_open_turn() {
                self.start_timer(Timer::Turn, self.policy.timeout);
            }
        }
    }

    /// Goes on without a stream, if the agent has a task to poll.
    pub(super) fn lose_stream(&mut self, cause: &Cause, stream_error: Option<Cause>) {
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
        let error = match item.transpose() {
            Ok(Some(update)) => return self.on_update(origin, update),
            Ok(None) => None,
            Err(AgentError::Invalid(reason)) if self.phase.held_status().is_none() => {
                return self.fail(FailureKind::InvalidResponse, reason);
            }
            Err(error) => Some(error),
        };
        if let Some(held) = self.phase.held_status() {
            return self.on_stream_finished(held.clone(), error);
        }
        self.stream.has_gap = true;
        match error {
            Some(error @ (AgentError::Failed(_) | AgentError::Refused(_))) if !self.record.is_linked() => {
                self.fail(FailureKind::AgentFailed, error.cause());
            }
            Some(error @ (AgentError::Failed(_) | AgentError::Refused(_))) => {
                self.last_news = self.now.instant;
                self.lose_stream(&Cause::default(), Some(error.cause()));
            }
            Some(error) => {
                self.last_send = self.now.instant;
                self.lose_stream(&error.cause(), None);
            }
            None => self.lose_stream(&"its stream ended before the turn did".into(), None),
        }
    }

    /// Takes an update of the open stream. Its opening task is not one of these, but a snapshot.
    pub(super) fn on_update(&mut self, origin: StreamOrigin, update: Update) {
        self.last_news = self.now.instant;
        if self.phase.held_status().is_some() {
            self.start_timer(Timer::WaitLimit, LATE_CONTENT_WAIT);
        } else {
            self.expect_update_within(origin, FIRST_SILENCE);
        }
        if !self.record.is_linked() {
            let (task_id, context_id) = update.ids();
            self.link(task_id, context_id, "");
        }
        match update {
            Update::Task(task) => self.on_streamed_task(origin, task),
            Update::Message(message) => {
                (self.stream.has_content, self.stream.suggests_extras) = (true, true);
                self.apply_message(message);
            }
            Update::ArtifactUpdate(chunk) => {
                self.stream.has_content = true;
                self.stream.suggests_extras |= chunk.append || chunk.metadata.is_some();
                self.apply_chunk(chunk);
            }
            Update::StatusUpdate(TaskStatusUpdateEvent { status, metadata, .. }) => {
                self.on_streamed_status(origin, self.status_change(status.unwrap_or_default(), metadata));
            }
        }
        self.enforce_size_limit();
    }

    /// A task that ends the turn in the middle of a stream may be no more than a way to say so.
    fn on_streamed_task(&mut self, origin: StreamOrigin, mut task: Task) {
        if task.state() != TaskState::Completed && self.phase.held_status().is_none() {
            self.apply_snapshot(task);
            return;
        }
        let change = self.status_change(task.status.take().unwrap_or_default(), None);
        self.apply_snapshot_content(task, &change.status, NewMessages::AreStreamed);
        if !matches!(self.phase, Phase::Ended) {
            self.on_streamed_status(origin, change);
        }
    }

    fn on_streamed_status(&mut self, origin: StreamOrigin, change: StatusChange) {
        let is_report = change.status.message.is_some() && !change.status.state().ends_turn();
        self.stream.has_content |= change.status.message.is_some();
        self.stream.suggests_extras |= is_report || change.metadata.is_some();
        let change = match self.phase.held_status() {
            Some(held) => self.on_late_status(origin, held.clone(), change),
            None => Some(change),
        };
        match change {
            Some(change) if change.status.state().ends_turn() => self.hold_status(origin, change),
            Some(change) => self.take_status(change),
            None => {}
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
                let Ok(task) = result else { return };
                if task.state().ends_turn() && self.record.has_open_turn() {
                    let (ours, origins) = (&self.record.task, &self.record.artifact_origins);
                    if silence == FIRST_SILENCE && diff::keeps_less_than_streamed(ours, origins, &task) {
                        // Only the stream can bring the rest, which may be on its way.
                        return;
                    }
                    self.stream.has_gap = true;
                }
                if self.apply_snapshot(task) && self.phase.stream().is_some() {
                    self.stream.has_gap = true;
                    self.poll_later(Polling::default());
                }
            }
            Some(Source::Polling(polling)) => match result {
                Ok(task) => self.on_polled(polling, task),
                Err(error) => self.on_poll_failed(polling, error),
            },
            Some(Source::ReadingResult { status, failing_since }) => {
                if let Some(source) = self.on_result_read(*status, failing_since, result) {
                    self.pause(source, WORKING_POLL);
                }
            }
            Some(Source::ReadingExtras { status }) => self.on_extras_read(*status, result),
            Some(Source::Refreshing) => {
                self.set_source(None);
                // The client gets the task as we have it if it cannot be read.
                let _ = result.map(|task| self.apply_snapshot(task));
            }
            Some(
                Source::Streaming { .. }
                | Source::Finishing { .. }
                | Source::Subscribing
                | Source::AwaitingAnswer { .. },
            )
            | None => {}
        }
    }

    pub(super) fn on_subscribed(&mut self, result: Result<Task, AgentError>) {
        let Some(Source::Subscribing) = self.phase.source() else { return };
        match result {
            // One that opens behind us would go on to repeat what we have.
            Ok(task) if !diff::is_behind(&self.record.task, &self.record.artifact_origins, &task) => {
                self.listen(StreamOrigin::Subscription);
                self.apply_snapshot(task);
            }
            result => {
                let subscription_failed = !result.is_err_and(|error| error.is_not_delivered());
                self.poll_later(Polling { subscription_failed, ..Polling::default() });
            }
        }
    }

    fn on_polled(&mut self, mut polling: Polling, mut task: Task) {
        polling.failing_since = None;
        if let (Some(error), Some(status)) = (&polling.stream_error, &mut task.status) {
            self.explain_failure(status, error);
        }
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
                    error.map(|error| format!("the agent reported an error and stopped: {error}")),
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
        let is_only_for_webhook = self.record.state() == TaskState::InputRequired && !polling.follows_a_call;
        let (grace, kind, reason) = match error {
            // Some agents have no task to read between turns, and still take a follow-up.
            AgentError::Refused(_) if is_only_for_webhook && self.record.is_watched() => {
                if self.has_failed_for(&mut polling.failing_since, UNREADABLE_GRACE) {
                    self.emit(Event::StoppedWatching);
                    return self.set_source(None);
                }
                return self.poll_later(polling);
            }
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
            AgentError::Blocked(reason) => (Duration::ZERO, FailureKind::Blocked, reason),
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

    /// Reads come quickly after a change and then further apart. A long turn that keeps changing is not read
    /// without pause.
    fn pause(&mut self, source: Source, (shortest, longest): (Duration, Duration)) {
        let turn_so_far = task::elapsed(self.record.working_since, self.now.wall);
        let pause = (self.time_since(self.last_news) / 2).max((turn_so_far / 10).min(WORKING_POLL.1 / 4));
        let jitter = 1.0 - self.random.f64() / 4.0;
        self.set_source(Some(source));
        self.start_timer(Timer::Poll, pause.clamp(shortest, longest).mul_f64(jitter));
    }
}
