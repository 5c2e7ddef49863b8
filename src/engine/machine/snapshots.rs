//! Catches up with the agent's task, as a read or a stream has shown it.

use std::collections::HashSet;

use super::phase::Phase;
use super::state::Machine;
use super::timers::{IN_DOUBT_TIMEOUT, OLD_DATED_QUESTION_WAIT, OLD_QUESTION_WAIT, Timer, WATCH};
use crate::protocol::*;
use crate::task::diff::{self, Comparison};
use crate::task::{Event, FailureKind, LatestMessage, StatusChange};

pub(super) const OUTCOME_UNKNOWN: &str =
    "the outcome is unknown: the message may have reached the agent, so it is not sent again";

/// Whether clients' streams show the messages that a snapshot adds to the history.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NewMessages {
    AreStreamed,
    /// They may repeat, under another id, what the agent's stream has said.
    AreOnlyKept,
}

impl Machine {
    /// Returns whether the task had a status or an artifact that we lacked.
    pub(super) fn apply_snapshot(&mut self, mut task: Task) -> bool {
        if self.fail_if_incomplete(&task) {
            return true;
        }
        self.drop_progress_unless_kept(&task);
        let status = task.status.take().unwrap_or_default();
        let is_dated = status.timestamp.is_some();
        let change = self.status_change(status, None);
        let is_same_question =
            change.question_digest.is_some() && change.question_digest == self.record.last_question;
        let lacks_follow_up = is_same_question
            && matches!(&self.record.latest_message, LatestMessage::InDoubt(id)
                if !task.history.iter().any(|message| message.message_id == *id));
        let is_new_status = !lacks_follow_up && self.is_new_status(&change, is_same_question, is_dated);
        let has_new_artifact = self.apply_snapshot_content(task, &change.status, self.new_messages());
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
    pub(super) fn apply_snapshot_content(
        &mut self,
        task: Task,
        next_status: &TaskStatus,
        new_messages: NewMessages,
    ) -> bool {
        self.apply_metadata(task.metadata);
        self.apply_history(task.history, next_status, new_messages);
        let is_final = next_status.state().ends_turn();
        let (ours, origins) = (&self.record.task, &self.record.artifact_origins);
        let changes = diff::artifacts(ours, origins, task.artifacts, is_final, self.stream.has_gap);
        let has_changes = !changes.is_empty();
        changes.into_iter().for_each(|change| self.apply_artifact(change));
        self.enforce_size_limit();
        has_changes
    }

    pub(super) fn apply_history(
        &mut self,
        history: Vec<Message>,
        next_status: &TaskStatus,
        new_messages: NewMessages,
    ) {
        // The status's own message joins the history after that status.
        let is_in_status = |message: &Message| {
            next_status.message.as_ref().is_some_and(|it| {
                it.message_id == message.message_id
                    && matches!(
                        diff::compare(&it.parts, &message.parts),
                        Comparison::Same | Comparison::Behind
                    )
            })
        };
        for message in history.into_iter().filter(|message| !is_in_status(message)) {
            if self.record.task.last_said().is_some_and(|(said, _)| said.message_id == message.message_id) {
                self.complete_last_message(message);
            } else if !self.record.known_messages.contains(&message.message_id) {
                self.apply_history_message(message, new_messages);
            } else if message.role() == Role::Agent && self.record.known_messages.has_grown(&message) {
                self.emit(Event::WholeMessage(self.with_our_ids(message).into()));
            }
        }
    }

    /// For a task that was read.
    pub(super) fn new_messages(&self) -> NewMessages {
        if self.stream.has_content { NewMessages::AreOnlyKept } else { NewMessages::AreStreamed }
    }

    /// An agent that keeps less than it streams cannot supply what a break has lost. Returns whether that is so.
    pub(super) fn fail_if_incomplete(&mut self, task: &Task) -> bool {
        let is_incomplete = self.stream.has_gap
            && self.record.has_open_turn()
            && matches!(task.state(), TaskState::Completed | TaskState::InputRequired)
            && diff::keeps_less_than_streamed(&self.record.task, &self.record.artifact_origins, task);
        if is_incomplete {
            let reason = "the answer is incomplete: its stream broke, and the agent's task does not hold what it streamed";
            self.fail(FailureKind::Incomplete, reason);
        }
        is_incomplete
    }

    /// A direct call would get a history without the progress reports. They stay if they are all the answer there is.
    pub(super) fn drop_progress_unless_kept(&mut self, task: &Task) {
        let record = &self.record;
        let mut reports = record.task.progress_ids().peekable();
        if !task.state().ends_turn() || task.history.is_empty() || reports.peek().is_none() {
            return;
        }
        let kept: HashSet<_> = task.history.iter().map(|message| &*message.message_id).collect();
        let is_answer = |it: &Message| {
            it.role() == Role::Agent
                && it.task_id.is_empty()
                && !it.parts.is_empty()
                && !record.known_messages.contains(&it.message_id)
        };
        let has_answer = record.artifact_origins.has_any_this_turn() || task.history.iter().any(is_answer);
        if has_answer && !kept.contains("") && reports.all(|id| !kept.contains(&*id)) {
            drop(reports);
            self.emit(Event::ProgressDropped);
        }
    }

    fn apply_history_message(&mut self, message: Message, new_messages: NewMessages) {
        let other_task = message.task_id.clone();
        let message = self.with_our_ids(message);
        if !other_task.is_empty() && !self.record.known_messages.contains(&message.message_id) {
            return self.emit(Event::HistoryMessage(Message { task_id: other_task, ..message }.into()));
        }
        // Some agents give the client's messages new ids.
        let is_ours = message.role() == Role::User
            && self.record.task.main_messages().any(|it| it.parts == message.parts);
        if is_ours || message.is_blank() || self.record.known_messages.contains(&message.message_id) {
            return;
        }
        let is_news = message.role() == Role::Agent && !self.record.state().ends_turn();
        self.emit(match new_messages {
            NewMessages::AreStreamed if is_news => Event::Said { at: self.now.wall, message: message.into() },
            _ => Event::HistoryMessage(message.into()),
        });
    }

    /// `whole` is the agent's copy of a message that may have come in pieces.
    fn complete_last_message(&mut self, whole: Message) {
        let whole = self.with_our_ids(whole);
        let Some((ours, _)) = self.record.task.last_said().filter(|(ours, _)| **ours != whole) else {
            return;
        };
        match diff::compare(&ours.parts, &whole.parts) {
            Comparison::Behind => {}
            Comparison::Ahead { rest, .. } => {
                self.emit(Event::Said {
                    at: self.now.wall,
                    message: Message { parts: rest, ..whole }.into(),
                });
            }
            Comparison::Same | Comparison::Different => self.emit(Event::WholeMessage(whole.into())),
        }
    }

    /// Whether a snapshot's status is one that we have not recorded.
    fn is_new_status(&self, change: &StatusChange, is_same_question: bool, is_dated: bool) -> bool {
        let (theirs, record) = (&change.status, &self.record);
        if theirs.state() == record.state() {
            let ours =
                record.task.without_history().status.as_ref().and_then(|status| status.message.as_ref());
            let has_new_message = theirs.message.as_ref().is_some_and(|message| {
                ours.is_none_or(|ours| ours.parts != message.parts && !is_same_question)
                    && (theirs.state().ends_turn() || !record.known_messages.contains(&message.message_id))
            });
            return has_new_message || record.may_show_old_question();
        }
        if record.state() == TaskState::InputRequired
            && !theirs.state().ends_turn()
            && !self.timers.is_running(Timer::Watch)
        {
            // Some agents never store the question that they streamed, and their tasks seem to work for ever.
            return theirs.message.as_ref().is_some_and(|it| !record.known_messages.contains(&it.message_id));
        }
        let may_be_old_question = is_same_question && (is_dated || record.may_show_old_question());
        let wait = if is_dated { OLD_DATED_QUESTION_WAIT } else { OLD_QUESTION_WAIT };
        // While a stream is open, the agent is still at work.
        let agent_may_be_starting = self.phase.stream().is_some() || self.time_since(self.last_send) < wait;
        !(may_be_old_question && agent_may_be_starting)
    }
}
