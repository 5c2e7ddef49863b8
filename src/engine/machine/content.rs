//! Turns the agent's updates into events, with the gateway's ids in place of the agent's.

use super::io::Action;
use super::phase::{Phase, Source, StreamOrigin};
use super::state::Machine;
use super::timers::{IN_DOUBT_TIMEOUT, OLD_DATED_QUESTION_WAIT, OLD_QUESTION_WAIT, Timer, WATCH};
use crate::agents::normalize;
use crate::protocol::*;
use crate::task::{ArtifactChange, Event, FailureKind, LatestMessage, Link, StatusChange, diff};

/// The most that a task's log may weigh. It bounds a runner's memory when an agent never stops.
const TASK_SIZE: usize = 128 << 20;

pub(super) const OUTCOME_UNKNOWN: &str =
    "the outcome is unknown: the message may have reached the agent, so it is not sent again";

impl Machine {
    /// Notes the agent's ids; an empty one says nothing. Returns whether the agent has moved to another task.
    pub(super) fn link(&mut self, task_id: &str, context_id: &str, endpoint: &str) -> bool {
        let known = &self.record.link;
        let first_of =
            |ids: &[&str]| ids.iter().copied().find(|id| !id.is_empty()).unwrap_or_default().to_owned();
        let link = Link {
            task_id: first_of(&[task_id, &known.task_id]),
            // An agent that names no context is told the gateway's from now on.
            context_id: first_of(&[context_id, &known.context_id, self.record.context_id()]),
            endpoint: first_of(&[endpoint, &known.endpoint]),
        };
        let is_another_task = link.task_id != known.task_id;
        if link != *known {
            self.emit(Event::Linked(link));
        }
        is_another_task
    }

    pub(super) fn apply_update(&mut self, update: Update) {
        match update {
            Update::Task(task) => _ = self.apply_snapshot(task),
            // Once a stream has begun with a task, a message can only be a progress report.
            Update::Message(message) => {
                let state = Some(self.record.state()).filter(|state| *state == TaskState::AuthRequired);
                let message = Some(message).filter(|message| !message.parts.is_empty());
                let status = TaskStatus { message, ..TaskStatus::new(state.unwrap_or(TaskState::Working)) };
                self.take_status(self.status_change(status, None));
            }
            Update::StatusUpdate(update) => {
                self.apply_streamed_status(
                    self.status_change(update.status.unwrap_or_default(), update.metadata),
                );
            }
            Update::ArtifactUpdate(TaskArtifactUpdateEvent {
                artifact,
                append,
                last_chunk,
                metadata,
                ..
            }) => {
                if let Some(artifact) = artifact {
                    let is_from_snapshot = false;
                    self.apply_artifact(ArtifactChange {
                        artifact,
                        append,
                        last_chunk,
                        metadata,
                        is_from_snapshot,
                    });
                }
            }
        }
        self.enforce_size_limit();
    }

    /// An update that is not its stream's first. A task there may be no more than a way to say "completed".
    pub(super) fn apply_later_update(&mut self, update: Update) {
        match update {
            Update::Task(mut task) if task.state() == TaskState::Completed => {
                let change = self.status_change(task.status.take().unwrap_or_default(), None);
                self.apply_snapshot_content(task, &change.status);
                if !matches!(self.phase, Phase::Ended) {
                    self.apply_streamed_status(change);
                }
            }
            update => self.apply_update(update),
        }
    }

    /// Catches up with the agent's task. Returns whether that had a status or an artifact that we lacked.
    pub(super) fn apply_snapshot(&mut self, mut task: Task) -> bool {
        let status = task.status.take().unwrap_or_default();
        let is_dated = status.timestamp.is_some();
        let change = self.status_change(status, None);
        let is_same_question =
            change.question_digest.is_some() && change.question_digest == self.record.last_question;
        let lacks_follow_up = is_same_question
            && matches!(&self.record.latest_message, LatestMessage::InDoubt(id)
                if !task.history.iter().any(|message| message.message_id == *id));
        let is_new_status = !lacks_follow_up && self.is_new_status(&change, is_same_question, is_dated);
        let has_new_artifact = self.apply_snapshot_content(task, &change.status);
        if lacks_follow_up && !has_new_artifact && self.time_since(self.last_send) >= IN_DOUBT_TIMEOUT {
            // Asking again would look like the agent's reply to a message that it may never have seen.
            self.fail(
                FailureKind::InDoubt,
                format!("{OUTCOME_UNKNOWN}: the agent's task shows no sign of it"),
            );
        } else if is_new_status && !matches!(self.phase, Phase::Ended) {
            if is_same_question && self.record.may_show_old_question() {
                // The agent may only be slow to start.
                self.start_timer(Timer::Watch, WATCH);
            }
            self.take_status(change);
        }
        if is_new_status || has_new_artifact {
            self.last_news = self.now.instant;
        }
        is_new_status || has_new_artifact
    }

    /// Catches up with all but the status, which is going to be `next_status`. Returns whether an artifact changed.
    pub(super) fn apply_snapshot_content(&mut self, task: Task, next_status: &TaskStatus) -> bool {
        self.apply_metadata(task.metadata);
        for message in task.history {
            // The status's own message joins the history after that status.
            let is_in_status =
                next_status.message.as_ref().is_some_and(|it| it.message_id == message.message_id);
            if !is_in_status && !self.record.message_ids.contains(&message.message_id) {
                self.apply_history_message(message);
            }
        }
        let is_final = next_status.state().ends_turn();
        let changes =
            diff::artifacts(&self.record.task, &self.record.artifact_origins, task.artifacts, is_final);
        let has_changes = !changes.is_empty();
        changes.into_iter().for_each(|change| self.apply_artifact(change));
        self.enforce_size_limit();
        has_changes
    }

    pub(super) fn apply_metadata(&mut self, metadata: Option<Struct>) {
        if let Some(metadata) =
            metadata.filter(|new| self.record.task.without_history().metadata.as_ref() != Some(new))
        {
            self.emit(Event::Metadata(metadata));
        }
    }

    /// An agent's message as clients see it.
    pub(super) fn with_our_ids(&self, mut message: Message) -> Message {
        message.task_id.clone_from(&self.record.task.without_history().id);
        message.context_id = self.record.context_id().to_owned();
        if message.message_id.is_empty() {
            // By content, so that reading the task again does not make it a new message.
            let content = prost::Message::encode_to_vec(&message);
            message.message_id = self.record.owner.uuid_for("message", &content).to_string();
        }
        message
    }

    pub(super) fn check_size(&self) -> Result<(), String> {
        match self.record.weight > TASK_SIZE {
            true => Err(format!("the task has grown past the limit of {} MiB", TASK_SIZE >> 20)),
            false => Ok(()),
        }
    }

    fn enforce_size_limit(&mut self) {
        if let Err(reason) = self.check_size() {
            self.fail(FailureKind::InvalidResponse, reason);
        }
    }

    /// Holds back a status that ends the turn if the result may be only in the agent's task.
    fn apply_streamed_status(&mut self, change: StatusChange) {
        let promises_result =
            matches!(change.status.state(), TaskState::Completed | TaskState::InputRequired);
        let may_lack_result = !self.record.artifact_origins.has_any_this_turn()
            || self.phase.stream() == Some(StreamOrigin::Subscription);
        if promises_result && may_lack_result && self.record.is_linked() {
            self.set_source(Some(Source::ReadingResult { status: change.into(), failing_since: None }));
            self.actions.push_back(Action::Read);
        } else {
            self.take_status(change);
        }
    }

    fn apply_history_message(&mut self, message: Message) {
        let message = self.with_our_ids(message);
        // Some agents give the client's messages new ids.
        let is_ours =
            message.role() == Role::User && self.record.task.history().any(|it| it.parts == message.parts);
        if !is_ours && !message.parts.is_empty() && !self.record.message_ids.contains(&message.message_id) {
            self.emit(Event::HistoryMessage(Box::new(message)));
        }
    }

    fn apply_artifact(&mut self, mut change: ArtifactChange) {
        if matches!(self.phase, Phase::Ended) {
            return;
        }
        let task = &self.record.task;
        if change.artifact.artifact_id.is_empty() {
            let known = &task.without_history().artifacts;
            let extended = known.last().filter(|_| change.append).map(|last| last.artifact_id.clone());
            change.artifact.artifact_id = extended.unwrap_or_else(|| normalize::artifact_id_at(known.len()));
        }
        diff::shorten(task, &mut change);
        let extended = task.artifact(&change.artifact.artifact_id).filter(|_| change.append);
        change.append = extended.is_some();
        match self.policy.schemas.check_chunk(extended, &change.artifact) {
            Ok(()) => self.emit(Event::Artifact(Box::new(change))),
            Err(reason) => self.fail(FailureKind::SchemaViolation, reason),
        }
    }

    fn status_change(&self, mut status: TaskStatus, metadata: Option<Struct>) -> StatusChange {
        // A task never goes back to submitted.
        if status.state() == TaskState::Submitted && self.record.state() != TaskState::Submitted {
            status.set_state(TaskState::Working);
        }
        status.message = status.message.map(|message| self.with_our_ids(message));
        let question_digest = status.state().is_interrupted().then(|| diff::question_digest(&status));
        StatusChange { status, metadata, question_digest }
    }

    /// Whether a snapshot's status is one that we have not recorded.
    fn is_new_status(&self, change: &StatusChange, is_same_question: bool, is_dated: bool) -> bool {
        let (theirs, record) = (&change.status, &self.record);
        if theirs.state() == record.state() {
            let ours =
                record.task.without_history().status.as_ref().and_then(|status| status.message.as_ref());
            let has_new_message = theirs.message.as_ref().is_some_and(|message| {
                ours.is_none_or(|ours| ours.parts != message.parts && !is_same_question)
                    && (theirs.state().ends_turn() || !record.message_ids.contains(&message.message_id))
            });
            return has_new_message || record.may_show_old_question();
        }
        let may_be_old_question = is_same_question && (is_dated || record.may_show_old_question());
        let wait = if is_dated { OLD_DATED_QUESTION_WAIT } else { OLD_QUESTION_WAIT };
        // While a stream is open, the agent is still at work.
        let agent_may_be_starting = self.phase.stream().is_some() || self.time_since(self.last_send) < wait;
        !(may_be_old_question && agent_may_be_starting)
    }
}
