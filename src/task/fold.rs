//! The pure fold from a log to what clients see. Each step costs O(event), never O(task).

use std::collections::HashMap;
use std::sync::Arc;

use super::event::{ArtifactChange, ClientMessage, Event, FIRST_MESSAGE, Position};
use super::time::Millis;
use crate::protocol::*;

/// A task as of one position in its log.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fold {
    position: Position,
    /// All but the history.
    task: Task,
    artifact_index: HashMap<String, usize>,
    history: Vec<HistoryEntry>,
    /// Where the history has this turn's last message that was `Said`, and in how many pieces that came.
    last_said: Option<(usize, usize)>,
    status_message_is_in_history: bool,
    /// Follow-ups that join the history once they are accepted or acknowledged.
    pending_follow_ups: Vec<(Position, Arc<ClientMessage>)>,
}

#[derive(Clone, Debug)]
struct HistoryEntry {
    message: Message,
    is_progress: bool,
}

impl Fold {
    pub(crate) fn position(&self) -> Position {
        self.position
    }

    pub(crate) fn state(&self) -> TaskState {
        self.task.state()
    }

    /// The time of the task's status.
    pub(crate) fn updated(&self) -> Millis {
        self.task.status.as_ref().and_then(|status| status.timestamp).map_or(0, Timestamp::as_millis)
    }

    pub(crate) fn without_history(&self) -> &Task {
        &self.task
    }

    pub(crate) fn artifact(&self, id: &str) -> Option<&Artifact> {
        self.artifact_index.get(id).map(|&index| &self.task.artifacts[index])
    }

    pub(crate) fn history(&self) -> impl Iterator<Item = &Message> {
        self.history.iter().map(|entry| &entry.message)
    }

    /// This turn's last message that was `Said`, with the number of its pieces.
    pub(crate) fn last_said(&self) -> Option<(&Message, usize)> {
        self.last_said.map(|(index, pieces)| (&self.history[index].message, pieces))
    }

    /// This turn's progress reports, the status's included.
    pub(crate) fn progress_reports(&self) -> impl Iterator<Item = &Message> {
        let in_history = self.history[self.turn_start()..].iter().filter(|entry| entry.is_progress);
        let in_status = self.task.status.iter().filter(|status| !status.state().ends_turn());
        in_history.map(|entry| &entry.message).chain(in_status.flat_map(|status| &status.message))
    }

    /// The task, with its latest `history_length` messages.
    pub(crate) fn into_task(self, history_length: usize) -> Task {
        let older = self.history.len().saturating_sub(history_length);
        Task {
            history: self.history.into_iter().skip(older).map(|entry| entry.message).collect(),
            ..self.task
        }
    }

    /// Every message so far, the status's included.
    pub(crate) fn into_conversation(mut self) -> Vec<Message> {
        self.move_status_message_to_history();
        self.into_task(usize::MAX).history
    }

    /// Passes over the log's next event.
    pub(crate) fn skip(&mut self) {
        self.position += 1;
    }

    /// Takes the log's next event.
    pub(crate) fn apply(&mut self, event: &Event) {
        self.position += 1;
        match event {
            Event::Received(sent) if self.position == FIRST_MESSAGE => self.open(sent),
            Event::Received(sent) => self.pending_follow_ups.push((self.position, sent.clone())),
            Event::Acknowledged { received }
            | Event::Accepted { received, .. }
            | Event::Errored { received, .. } => self.add_follow_up_to_history(*received),
            Event::Refused { received, .. } => {
                self.pending_follow_ups.retain(|(position, _)| position != received);
            }
            Event::Replied { received: FIRST_MESSAGE, message, .. } => {
                self.change_artifact(&reply_artifact(message));
            }
            Event::Replied { received, message, .. } => {
                self.add_follow_up_to_history(*received);
                self.add_to_history(Message::clone(message), false);
            }
            Event::Said { message, .. } => self.add_piece(message),
            Event::WholeMessage(message) => {
                let in_status = self.task.status.as_ref().and_then(|status| status.message.as_ref());
                if in_status.is_some_and(|it| it.message_id == message.message_id) {
                    self.move_status_message_to_history();
                }
                let mut history = self.history.iter_mut().map(|entry| &mut entry.message);
                if let Some(known) = history.rfind(|known| known.message_id == message.message_id) {
                    known.clone_from(message);
                }
            }
            Event::ProgressDropped => {
                self.move_status_message_to_history();
                self.history.extract_if(self.turn_start().., |entry| entry.is_progress).for_each(drop);
                self.last_said = None;
            }
            Event::HistoryMessage(message) if message.task_id != self.task.id => {
                self.add_earlier_message(message)
            }
            Event::HistoryMessage(message) => {
                self.move_status_message_to_history();
                self.add_to_history(Message::clone(message), false);
            }
            Event::Metadata(metadata) => self.task.metadata = Some(metadata.clone()),
            Event::Status(change) => {
                self.move_status_message_to_history();
                self.task.status = Some(change.status.clone());
                self.status_message_is_in_history = self.continue_last_report(&change.status);
            }
            Event::Artifact(change) => self.change_artifact(change),
            Event::Dispatched
            | Event::Undelivered
            | Event::Repeated
            | Event::Unanswered
            | Event::Abandoned { .. }
            | Event::Linked(_)
            | Event::InDoubt { .. }
            | Event::CancelRequested { .. }
            | Event::CancelAnswered
            | Event::Skipped(_)
            | Event::StreamClosed
            | Event::Watched
            | Event::StoppedWatching => {}
        }
    }

    /// What streams and webhooks say about `event`, if anything. Only the task's ids are read from the fold.
    pub(crate) fn update(&self, event: &Event) -> Option<Update> {
        let ids = || (self.task.id.clone(), self.task.context_id.clone());
        let status = |status, metadata| {
            let ((task_id, context_id), status) = (ids(), Some(status));
            Some(Update::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata }))
        };
        let artifact = |ArtifactChange { mut artifact, append, last_chunk, metadata, .. }| {
            if artifact.parts.is_empty() {
                // The Java SDK refuses an artifact without parts.
                artifact.parts.push(Part::text(""));
            }
            let ((task_id, context_id), artifact) = (ids(), Some(artifact));
            let update =
                TaskArtifactUpdateEvent { task_id, context_id, artifact, append, last_chunk, metadata };
            Some(Update::ArtifactUpdate(update))
        };
        match event {
            Event::Status(change) => status(change.status.clone(), change.metadata.clone()),
            // The official SDKs take a message for the end of a stream.
            Event::Said { at, message } => {
                let (message, timestamp) = (Some(Message::clone(message)), Some(Timestamp::from_millis(*at)));
                status(TaskStatus { message, timestamp, ..TaskStatus::new(TaskState::Working) }, None)
            }
            Event::Artifact(change) => artifact(ArtifactChange::clone(change)),
            Event::Replied { received: FIRST_MESSAGE, message, .. } => artifact(reply_artifact(message)),
            _ => None,
        }
    }

    /// A fold that holds only the ids, for a reader that needs nothing but [`Self::update`].
    pub(crate) fn of_ids(id: String, context_id: String) -> Self {
        Self { task: Task { id, context_id, ..Task::default() }, ..Self::default() }
    }

    fn open(&mut self, first: &ClientMessage) {
        self.task.id.clone_from(&first.message.task_id);
        self.task.context_id.clone_from(&first.message.context_id);
        let timestamp = Some(Timestamp::from_millis(first.at));
        self.task.status = Some(TaskStatus { timestamp, ..TaskStatus::new(TaskState::Submitted) });
        self.add_to_history(first.message.clone(), false);
    }

    fn add_follow_up_to_history(&mut self, received: Position) {
        if let Some(index) = self.pending_follow_ups.iter().position(|(position, _)| *position == received) {
            let (_, sent) = self.pending_follow_ups.remove(index);
            self.move_status_message_to_history();
            self.add_to_history(sent.message.clone(), false);
            self.last_said = None;
        }
    }

    /// A status message joins the history when something comes after it, as in the official SDKs.
    fn move_status_message_to_history(&mut self) {
        let Some(status) = &self.task.status else { return };
        let Some(message) = &status.message else { return };
        if !std::mem::replace(&mut self.status_message_is_in_history, true) {
            self.add_to_history(message.clone(), !status.state().ends_turn());
        }
    }

    /// A progress report with the id of the one before is part of the same message. Returns whether it was one.
    fn continue_last_report(&mut self, status: &TaskStatus) -> bool {
        let index = self.history.len().saturating_sub(1);
        let (Some(report), Some(last)) = (&status.message, self.history.last_mut()) else { return false };
        let continues =
            last.is_progress && !status.state().ends_turn() && last.message.message_id == report.message_id;
        if continues && last.message != *report {
            last.message.go_on_with(report);
            let pieces = self.last_said.filter(|(said, _)| *said == index).map_or(1, |(_, pieces)| pieces);
            self.last_said = Some((index, pieces + 1));
        }
        continues
    }

    fn add_to_history(&mut self, message: Message, is_progress: bool) {
        self.history.push(HistoryEntry { message, is_progress });
    }

    /// A message of one of the context's earlier tasks comes before this task's own.
    fn add_earlier_message(&mut self, message: &Message) {
        let index = self.history.partition_point(|entry| entry.message.task_id != self.task.id);
        self.history.insert(index, HistoryEntry { message: message.clone(), is_progress: false });
        self.last_said.iter_mut().for_each(|(index, _)| *index += 1);
    }

    fn add_piece(&mut self, piece: &Message) {
        match &mut self.last_said {
            Some((index, pieces)) if self.history[*index].message.message_id == piece.message_id => {
                self.history[*index].message.add_piece(piece);
                *pieces += 1;
            }
            _ => {
                self.move_status_message_to_history();
                self.last_said = Some((self.history.len(), 1));
                self.add_to_history(piece.clone(), true);
            }
        }
    }

    /// Where the history goes on after the client's last message.
    fn turn_start(&self) -> usize {
        self.history.iter().rposition(|entry| entry.message.role() == Role::User).map_or(0, |index| index + 1)
    }

    fn change_artifact(&mut self, change: &ArtifactChange) {
        let new = &change.artifact;
        let Some(&index) = self.artifact_index.get(&new.artifact_id) else {
            self.artifact_index.insert(new.artifact_id.clone(), self.task.artifacts.len());
            return self.task.artifacts.push(new.clone());
        };
        let old = &mut self.task.artifacts[index];
        if !change.append {
            return old.clone_from(new);
        }
        match change.joins && (new.name.is_empty() || new.name == old.name) {
            true => join_parts(&mut old.parts, &new.parts),
            false => old.parts.extend_from_slice(&new.parts),
        }
        for (old, new) in [(&mut old.name, &new.name), (&mut old.description, &new.description)] {
            if !new.is_empty() {
                old.clone_from(new);
            }
        }
        if !new.extensions.is_empty() {
            old.extensions.clone_from(&new.extensions);
        }
        merge_metadata(&mut old.metadata, new.metadata.as_ref());
    }
}

/// A bare reply to a task's first message is that task's result.
fn reply_artifact(message: &Message) -> ArtifactChange {
    let artifact = Artifact {
        metadata: message.metadata.clone(),
        extensions: message.extensions.clone(),
        ..Artifact::named("reply", message.parts.clone())
    };
    ArtifactChange { artifact, last_chunk: true, ..ArtifactChange::default() }
}
