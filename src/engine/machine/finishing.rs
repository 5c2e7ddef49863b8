//! A stream's final status is recorded last, after what the stream and the agent's task still have to add.

use std::time::Duration;

use tokio::time::Instant;

use super::io::Action;
use super::phase::{Phase, Source, StreamOrigin};
use super::snapshots::NewMessages;
use super::state::Machine;
use super::timers::*;
use crate::agents::{AgentError, Cause};
use crate::protocol::*;
use crate::task::{Skipped, StatusChange, diff};

/// A task that has streamed more is not read again for what its stream may have left out.
const LARGEST_EXTRA_READ: usize = 16 << 20;

/// After a turn this long, one more read costs too little to go without what only the agent's task may have.
const LONG_TURN: Duration = Duration::from_millis(200);

impl Machine {
    pub(super) fn hold_status(&mut self, origin: StreamOrigin, status: StatusChange) {
        self.set_source(Some(Source::Finishing { origin, status: status.into() }));
        self.start_timer(Timer::WaitLimit, LATE_CONTENT_WAIT);
    }

    /// Takes a status that has come after the `held` one. Returns it if the stream goes on with it.
    pub(super) fn on_late_status(
        &mut self,
        origin: StreamOrigin,
        held: StatusChange,
        late: StatusChange,
    ) -> Option<StatusChange> {
        let (state, is_repeated) = (held.status.state(), late.status.state() == held.status.state());
        if is_repeated && held.status.message.is_none() {
            let metadata = late.metadata.clone().or(held.metadata);
            self.hold_status(origin, StatusChange { metadata, ..late });
        } else if state.is_interrupted() && !is_repeated {
            self.finish_turn(held, true);
            if self.phase.stream().is_some() {
                return Some(late);
            }
            self.start_timer(Timer::Watch, WATCH);
        } else if !is_repeated
            || late.status.message.as_ref().is_some_and(|it| Some(it) != held.status.message.as_ref())
        {
            let mut content = Vec::new();
            json::write(&mut content, &late.status);
            self.skip(Skipped::new("a status after the final one", &content));
        }
        None
    }

    /// The stream has ended after the `held` status, perhaps with an error.
    pub(super) fn on_stream_finished(&mut self, mut held: StatusChange, error: Option<AgentError>) {
        if let Some(error @ (AgentError::Failed(_) | AgentError::Refused(_))) = error
            && !self.explain_failure(&mut held.status, &error.cause())
        {
            self.skip(Skipped::new("an error after the final status", error.to_string().as_bytes()));
        }
        self.finish_turn(held, false);
    }

    pub(super) fn on_wait_limit(&mut self) {
        match self.phase.source().cloned() {
            Some(Source::Finishing { status, .. }) => {
                if status.status.state().is_terminal() {
                    self.skip(Skipped::new(
                        "the rest of a stream that stayed open after its final status",
                        b"",
                    ));
                }
                self.finish_turn(*status, true);
            }
            Some(Source::ReadingExtras { status }) => self.take_status(*status),
            Some(Source::Refreshing) => self.set_source(None),
            _ => {}
        }
    }

    /// Gives a failed status that has no words those of the error that came with it. Returns whether it did.
    pub(super) fn explain_failure(&self, status: &mut TaskStatus, error: &Cause) -> bool {
        let lacks_reason = status.state() == TaskState::Failed && status.message.is_none();
        if lacks_reason {
            status.message = Some(self.own_message(error, None));
        }
        lacks_reason
    }

    /// The read is repeated while it is likely to go better, and then this returns the source to go on with.
    /// After that the held status is recorded regardless.
    pub(super) fn on_result_read(
        &mut self,
        mut status: StatusChange,
        mut failing_since: Option<Instant>,
        result: Result<Task, AgentError>,
    ) -> Option<Source> {
        let grace = match &result {
            Ok(task) if !task.state().ends_turn() => TASK_NOT_FOUND_GRACE,
            Err(error) if error.is_not_delivered() => RESULT_READ_TIMEOUT,
            Err(AgentError::Broken(_)) => UNREADABLE_GRACE,
            _ => Duration::ZERO,
        };
        if !self.has_failed_for(&mut failing_since, grace) {
            return Some(Source::ReadingResult { status: status.into(), failing_since });
        }
        if let Some(mut task) = result.ok().filter(|task| !self.fail_if_incomplete(task)) {
            if status.status.state() == TaskState::Completed && task.state() == TaskState::Failed {
                // The task is the truth. Its reason may be only in its history, where a stream would not show it.
                let mut failed = task.status.take().unwrap_or_default();
                if let Some(said) = task.history.last().filter(|it| it.role() == Role::Agent) {
                    let words: String = said.parts.iter().filter_map(Part::as_text).collect();
                    self.explain_failure(&mut failed, &words.into());
                }
                status = self.status_change(failed, None);
            }
            self.drop_progress_unless_kept(&task);
            self.apply_snapshot_content(task, &status.status, self.new_messages());
        }
        if !matches!(self.phase, Phase::Ended) {
            self.take_status(status);
        }
        None
    }

    /// What was streamed stays as it is, whatever the agent has stored.
    pub(super) fn on_extras_read(&mut self, status: StatusChange, result: Result<Task, AgentError>) {
        if let Ok(mut task) = result {
            self.drop_progress_unless_kept(&task);
            let (ours, artifacts) = (&self.record.task, std::mem::take(&mut task.artifacts));
            let mut changes = diff::artifacts(ours, &self.record.artifact_origins, artifacts, true, false);
            changes.retain(|change| diff::only_adds(ours, change));
            changes.into_iter().for_each(|change| self.apply_artifact(change));
            if !matches!(self.phase, Phase::Ended) {
                self.apply_snapshot_content(task, &status.status, NewMessages::AreOnlyKept);
            }
        }
        if !matches!(self.phase, Phase::Ended) {
            self.take_status(status);
        }
    }

    pub(super) fn has_failed_for(&self, failing_since: &mut Option<Instant>, grace: Duration) -> bool {
        self.time_since(*failing_since.get_or_insert(self.now.instant)) >= grace
    }

    /// Reads the agent's task first, if that may have more than the stream had. That is so if the stream had no
    /// artifact or was a subscription, if it had chunks, progress reports or metadata that the task may complete, or
    /// if the turn took [`LONG_TURN`].
    fn finish_turn(&mut self, mut status: StatusChange, is_stream_open: bool) {
        let (state, origin) = (status.status.state(), self.phase.stream());
        let has_result =
            self.record.is_linked() && matches!(state, TaskState::Completed | TaskState::InputRequired);
        let may_lack_result =
            !self.record.artifact_origins.has_any_this_turn() || origin == Some(StreamOrigin::Subscription);
        let may_have_extras = self.record.is_linked()
            && state != TaskState::AuthRequired
            && (self.stream.suggests_extras || self.time_since(self.last_send) >= LONG_TURN);
        if has_result && may_lack_result {
            self.set_source(Some(Source::ReadingResult { status: status.into(), failing_since: None }));
            self.actions.push_back(Action::Read);
        } else if may_have_extras && self.record.log_size.with_files() <= LARGEST_EXTRA_READ {
            self.set_source(Some(Source::ReadingExtras { status: status.into() }));
            self.start_timer(Timer::WaitLimit, OPTIONAL_READ_TIMEOUT);
            self.actions.push_back(Action::Read);
        } else {
            if state == TaskState::AuthRequired {
                status.stays_open = is_stream_open;
                match origin.filter(|_| is_stream_open) {
                    Some(origin) => self.expect_update_within(origin, FIRST_SILENCE),
                    None => self.set_source(None),
                }
            }
            self.take_status(status);
        }
    }

    pub(super) fn expect_update_within(&mut self, origin: StreamOrigin, silence: Duration) {
        self.set_source(Some(Source::Streaming { origin, silence }));
        self.start_timer(Timer::Silence, silence);
    }
}
