//! Tasks and their events.

use serde::ser::SerializeMap;

use super::{Form, LegacyObject, Optional};
use crate::protocol::*;

impl LegacyObject for TaskStatus {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        let state = match self.state() {
            TaskState::Unspecified => "unknown",
            TaskState::Submitted => "submitted",
            TaskState::Working => "working",
            TaskState::Completed => "completed",
            TaskState::Canceled => "canceled",
            TaskState::Rejected if !form.is_v01() => "rejected",
            TaskState::Failed | TaskState::Rejected => "failed",
            TaskState::AuthRequired if !form.is_v01() => "auth-required",
            TaskState::InputRequired | TaskState::AuthRequired => "input-required",
        };
        map.serialize_entry("state", state)?;
        map.optional("message", self.message.as_ref().map(|message| form.of(message)))?;
        map.optional("timestamp", self.timestamp)
    }
}

fn write_status<M: SerializeMap>(
    map: &mut M,
    form: Form,
    status: Option<&TaskStatus>,
) -> Result<(), M::Error> {
    map.serialize_entry("status", &form.of(status.unwrap_or(&TaskStatus::default())))
}

impl LegacyObject for Task {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        form.write_kind(map, "task")?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry(if form.is_v01() { "sessionId" } else { "contextId" }, &self.context_id)?;
        write_status(map, form, self.status.as_ref())?;
        map.optional("artifacts", (!self.artifacts.is_empty()).then(|| form.of(&self.artifacts[..])))?;
        map.optional("history", (!self.history.is_empty()).then(|| form.of(&self.history[..])))?;
        map.optional("metadata", self.metadata.as_ref())
    }
}

fn write_ids<M: SerializeMap>(map: &mut M, form: Form, task: &str, context: &str) -> Result<(), M::Error> {
    if form.is_v01() {
        return map.serialize_entry("id", task);
    }
    map.serialize_entry("taskId", task)?;
    map.serialize_entry("contextId", context)
}

impl LegacyObject for TaskStatusUpdateEvent {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        form.write_kind(map, "status-update")?;
        write_ids(map, form, &self.task_id, &self.context_id)?;
        write_status(map, form, self.status.as_ref())?;
        map.serialize_entry("final", &(self.is_final() && !form.stays_open))?;
        map.optional("metadata", self.metadata.as_ref())
    }
}

impl LegacyObject for TaskArtifactUpdateEvent {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        form.write_kind(map, "artifact-update")?;
        write_ids(map, form, &self.task_id, &self.context_id)?;
        if form.is_v01() {
            map.serialize_entry("artifact", &form.of(&Chunk(self)))?;
        } else {
            map.optional("artifact", self.artifact.as_ref().map(|artifact| form.of(artifact)))?;
            write_chunk_flags(map, self)?;
        }
        map.optional("metadata", self.metadata.as_ref())
    }
}

/// An artifact with its event's flags inside, as in 0.1.
struct Chunk<'a>(&'a TaskArtifactUpdateEvent);

impl LegacyObject for Chunk<'_> {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        self.0.artifact.iter().try_for_each(|artifact| artifact.write(map, form))?;
        write_chunk_flags(map, self.0)
    }
}

fn write_chunk_flags<M: SerializeMap>(map: &mut M, event: &TaskArtifactUpdateEvent) -> Result<(), M::Error> {
    map.serialize_entry("append", &event.append)?;
    map.serialize_entry("lastChunk", &event.last_chunk)
}

impl LegacyObject for Update {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        match self {
            Self::Task(task) => task.write(map, form),
            Self::Message(message) => message.write(map, form),
            Self::StatusUpdate(event) => event.write(map, form),
            Self::ArtifactUpdate(event) => event.write(map, form),
        }
    }
}
