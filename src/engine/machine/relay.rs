//! Turns what the agent says into events, with the gateway's ids and clock.

use super::{Machine, reconcile};
use crate::protocol::*;
use crate::task::{ArtifactChange, Event, FailureKind, Millis, StatusChange};

/// How long after a follow-up a status that looks like the old question is taken for the old question.
/// With the same timestamp too, that is all but certain, so the wait is longer.
const OLD_QUESTION: Millis = 3_000;
const OLD_DATED_QUESTION: Millis = 8_000;

/// The most that a task's log may weigh. It bounds a runner's memory when an agent never stops.
const TASK_SIZE: usize = 128 << 20;

impl Machine {
    pub(super) fn relay(&mut self, update: Update) {
        match update {
            Update::Task(task) => {
                self.relay_snapshot(task);
            }
            // A stream that has begun with a task has no place for a message but in a status.
            Update::Message(message) => {
                let state = Some(self.ledger.state()).filter(|state| *state == TaskState::AuthRequired);
                let status = TaskStatus::new(state.unwrap_or(TaskState::Working));
                let change = self.status_change(TaskStatus { message: Some(message), ..status }, None);
                self.take_status(change);
            }
            Update::StatusUpdate(update) => {
                let change = self.status_change(update.status.unwrap_or_default(), update.metadata);
                self.relay_status(change);
            }
            Update::ArtifactUpdate(update) => {
                let TaskArtifactUpdateEvent { artifact, append, last_chunk, metadata, .. } = update;
                if let Some(artifact) = artifact {
                    self.relay_artifact(ArtifactChange {
                        artifact,
                        append,
                        last_chunk,
                        metadata,
                        is_read: false,
                    });
                }
            }
        }
        if let Err(reason) = self.check_size() {
            self.fail(FailureKind::InvalidResponse, reason);
        }
    }

    /// An update that is not the stream's first. A task there may be no more than a way to say "completed".
    pub(super) fn relay_later(&mut self, update: Update) {
        match update {
            Update::Task(mut task) if task.state() == TaskState::Completed => {
                let change = self.status_change(task.status.take().unwrap_or_default(), None);
                self.relay_contents(task, &change.status);
                if !self.ledger.state().is_terminal() {
                    self.relay_status(change);
                }
            }
            update => self.relay(update),
        }
    }

    fn relay_status(&mut self, change: StatusChange) {
        let promises_result =
            matches!(change.status.state(), TaskState::Completed | TaskState::InputRequired);
        // Some agents stream only statuses, and keep the result in their task. And a subscription may have
        // missed what came just as it opened.
        let may_lack_result = self.ledger.written.in_this_turn.is_empty() || self.watch.has_rejoined;
        if promises_result && may_lack_result && self.ledger.is_linked() {
            self.held = Some(change);
            self.drop_stream();
            self.check_once();
        } else {
            self.take_status(change);
        }
    }

    /// Catches up with the agent's task. Returns whether that had a status or an artifact that we lacked.
    pub(super) fn relay_snapshot(&mut self, mut task: Task) -> bool {
        let status = task.status.take().unwrap_or_default();
        let is_dated = status.timestamp.is_some();
        let change = self.status_change(status, None);
        let lacks_answer = self.lacks_answer(&task, &change);
        let is_news = !lacks_answer && self.is_news(&change, is_dated);
        let has_grown = self.relay_contents(task, &change.status);
        if lacks_answer {
            self.wait_for_sign_of_answer();
        } else if is_news && !self.ledger.state().is_terminal() {
            if change.mark.is_some() && change.mark == self.ledger.question && self.ledger.awaits_status {
                self.keep_an_eye();
            }
            self.take_status(change);
        }
        is_news || has_grown
    }

    /// Catches up with all but the status, which is to be `coming`. Returns whether an artifact changed.
    pub(super) fn relay_contents(&mut self, task: Task, coming: &TaskStatus) -> bool {
        self.relay_metadata(task.metadata);
        for message in task.history {
            // The status's own message joins the history after that status.
            let is_coming = coming.message.as_ref().is_some_and(|own| own.message_id == message.message_id);
            if !is_coming && !self.ledger.message_ids.contains(&message.message_id) {
                self.note(message);
            }
        }
        let changes = reconcile::artifacts(
            &self.ledger.task,
            &self.ledger.written,
            task.artifacts,
            coming.state().ends_turn(),
        );
        let has_grown = !changes.is_empty();
        changes.into_iter().for_each(|change| self.relay_artifact(change));
        if let Err(reason) = self.check_size() {
            self.fail(FailureKind::InvalidResponse, reason);
        }
        has_grown
    }

    pub(super) fn relay_metadata(&mut self, metadata: Option<Struct>) {
        if let Some(metadata) =
            metadata.filter(|new| self.ledger.task.outline().metadata.as_ref() != Some(new))
        {
            self.record(Event::Metadata(metadata));
        }
    }

    /// Whether a follow-up has been taken, and the agent has yet to move on from its question.
    pub(super) fn repeats_question(&self) -> bool {
        self.ledger.awaits_status && self.ledger.question.is_some()
    }

    pub(super) fn check_size(&self) -> Result<(), String> {
        if self.ledger.weight > TASK_SIZE {
            return Err(format!("the task has grown past the limit of {} MiB", TASK_SIZE >> 20));
        }
        Ok(())
    }

    fn note(&mut self, message: Message) {
        let message = self.localize(message);
        // Some agents give the client's messages new ids.
        let is_ours =
            message.role() == Role::User && self.ledger.task.history().any(|m| m.parts == message.parts);
        if !is_ours && !message.parts.is_empty() && !self.ledger.message_ids.contains(&message.message_id) {
            self.record(Event::Noted(Box::new(message)));
        }
    }

    fn relay_artifact(&mut self, mut change: ArtifactChange) {
        if self.ledger.state().is_terminal() {
            return;
        }
        let artifact = &mut change.artifact;
        artifact.parts.retain(|part| part.content.is_some());
        if artifact.artifact_id.is_empty() {
            let known = &self.ledger.task.outline().artifacts;
            let extended = known.last().filter(|_| change.append).map(|last| last.artifact_id.clone());
            artifact.artifact_id = extended.unwrap_or_else(|| reconcile::unnamed_artifact(known.len()));
        }
        reconcile::shorten(&self.ledger.task, &mut change);
        let artifact = &change.artifact;
        let extended = self.ledger.task.artifact(&artifact.artifact_id).filter(|_| change.append);
        change.append = extended.is_some();

        let schemas = &self.hosted.policy.schemas;
        let verdict = match extended {
            Some(old) if artifact.name.is_empty() || artifact.name == old.name => {
                schemas.check(&old.name, &artifact.parts)
            }
            // A chunk that names the artifact brings the earlier parts under that name's schema.
            Some(old) => {
                schemas.check(&artifact.name, &old.parts).and(schemas.check(&artifact.name, &artifact.parts))
            }
            None => schemas.check(&artifact.name, &artifact.parts),
        };
        match verdict {
            Ok(()) => self.record(Event::Artifact(Box::new(change))),
            Err(reason) => self.fail(FailureKind::SchemaViolation, reason),
        }
    }

    fn status_change(&self, status: TaskStatus, metadata: Option<Struct>) -> StatusChange {
        let state = match status.state() {
            // An unknown state never ends a task, and a task never goes back to submitted.
            TaskState::Unspecified => TaskState::Working,
            TaskState::Submitted if self.ledger.state() != TaskState::Submitted => TaskState::Working,
            state => state,
        };
        let message = status.message.map(|message| self.localize(message)).filter(|m| !m.parts.is_empty());
        let status = TaskStatus { state: state.into(), message, timestamp: status.timestamp };
        StatusChange { mark: state.is_interrupted().then(|| reconcile::mark(&status)), status, metadata }
    }

    /// Whether a snapshot's status is one that we have not recorded.
    fn is_news(&self, change: &StatusChange, is_dated: bool) -> bool {
        let (theirs, ledger) = (&change.status, &self.ledger);
        let ours = ledger.task.outline().status.as_ref();
        let says_more = theirs.message.as_ref().is_some_and(|message| {
            let is_same =
                ours.and_then(|ours| ours.message.as_ref()).is_some_and(|m| m.parts == message.parts);
            !is_same && (theirs.state().ends_turn() || !ledger.message_ids.contains(&message.message_id))
        });
        if theirs.state() == ledger.state() {
            return says_more || self.repeats_question();
        }
        if change.mark.is_none() || change.mark != ledger.question {
            return true;
        }
        // It looks like the previous turn's question. While a stream is open, the agent is still at work.
        let wait = if is_dated { OLD_DATED_QUESTION } else { OLD_QUESTION };
        let may_be_old = is_dated || ledger.awaits_status;
        !(may_be_old && (self.watch.has_stream() || self.now < ledger.working_since + wait))
    }
}
