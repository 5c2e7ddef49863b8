//! An agent's result: a task, a message or an event, wrapped or flat, with or without `kind`.

use std::mem::take;

use serde::de::MapAccess;

use super::artifact::{self, AnyArtifact, ArtifactIds};
use super::message::{AnyMessage, ObjectKind};
use super::shape::{self, AsObject, Shape};
use super::status::{self, nearest_state};
use crate::protocol::json::fields::{self, Fields, Scalar};
use crate::protocol::*;

pub(crate) fn update(dialect: Dialect, text: &str, ids: &mut ArtifactIds) -> Result<Option<Update>> {
    fn read<const PROTO: bool>(text: &str, ids: &mut ArtifactIds) -> Result<Option<Update>> {
        let result = json::read::<Option<AsObject<Box<AnyResult<PROTO>>>>>(text)?;
        Ok(result.and_then(|AsObject(result)| result.into_update(None, ids)))
    }
    if dialect == Dialect::V03Proto { read::<true>(text, ids) } else { read::<false>(text, ids) }
}

/// The same for the `result` of a JSON-RPC response, in one pass over the whole of it.
pub(crate) fn json_rpc_update(text: &str, ids: &mut ArtifactIds) -> Result<Option<Update>> {
    #[derive(serde::Deserialize)]
    struct Envelope {
        result: Option<AsObject<Box<AnyResult<false>>>>,
    }
    Ok(json::read::<Envelope>(text)?.result.and_then(|AsObject(result)| result.into_update(None, ids)))
}

/// The members of all four kinds.
#[derive(Default)]
struct AnyResult<const PROTO: bool> {
    /// A message's members, among them `kind`, `taskId`, `contextId` and `metadata`.
    common: AnyMessage<PROTO>,
    wrapped: Option<(ObjectKind, Box<Self>)>,
    /// A `message` member that is plain text. It does not count as an answer by itself, since errors look the same.
    note: Option<String>,
    id: String,
    status: Option<TaskStatus>,
    has_final: bool,
    artifacts: Vec<AsObject<AnyArtifact<PROTO>>>,
    history: Vec<AsObject<AnyMessage<PROTO>>>,
    artifact: Option<AnyArtifact<PROTO>>,
    append: bool,
    last_chunk: bool,
}

impl<const PROTO: bool> Fields for AnyResult<PROTO> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "task" => self.read_wrapped(ObjectKind::Task, map)?,
            "message" | "msg" => self.read_wrapped(ObjectKind::Message, map)?,
            "statusUpdate" | "status_update" => self.read_wrapped(ObjectKind::StatusUpdate, map)?,
            "artifactUpdate" | "artifact_update" => self.read_wrapped(ObjectKind::ArtifactUpdate, map)?,
            "id" => shape::id(&mut self.id, map)?,
            "sessionId" | "session_id" if self.common.message.context_id.is_empty() => {
                shape::id(&mut self.common.message.context_id, map)?;
            }
            "status" => self.status = status::read::<PROTO, A>(map)?.or(self.status.take()),
            "state" if self.status.is_none() => {
                let state = map.next_value::<Option<Scalar>>()?.map(|Scalar(name)| nearest_state(&name));
                self.status = state.map(TaskStatus::new);
            }
            "final" => self.has_final = fields::read_scalar::<bool, A>(map)?.is_some(),
            "artifacts" => self.artifacts = shape::or_default(map)?,
            "history" => self.history = shape::or_default(map)?,
            "artifact" => self.artifact = shape::object(map)?,
            "append" => self.append = fields::read_scalar(map)?.unwrap_or_default(),
            "lastChunk" | "last_chunk" => self.last_chunk = fields::read_scalar(map)?.unwrap_or_default(),
            _ => return self.common.read_field(key, map),
        }
        Ok(true)
    }
}

impl<const PROTO: bool> AnyResult<PROTO> {
    fn read_wrapped<'de, A: MapAccess<'de>>(
        &mut self,
        kind: ObjectKind,
        map: &mut A,
    ) -> Result<(), A::Error> {
        match map.next_value()? {
            // A message beside a task or an event only comments on it.
            Some(Shape::One(inner)) if kind != ObjectKind::Message || self.wrapped.is_none() => {
                self.wrapped = Some((kind, inner));
            }
            Some(Shape::Text(text)) if kind == ObjectKind::Message && !text.is_empty() => {
                self.note = Some(text);
            }
            _ => {}
        }
        Ok(())
    }

    fn into_update(
        mut self: Box<Self>,
        wrapper: Option<ObjectKind>,
        ids: &mut ArtifactIds,
    ) -> Option<Update> {
        let has_id = !self.id.is_empty() || !self.common.message.task_id.is_empty();
        let is_flat = (has_id && self.status.is_some()) || !self.artifacts.is_empty();
        let beside = match self.wrapped.take() {
            Some((ObjectKind::Message, message)) if is_flat => Some(message.common),
            Some((kind, inner)) => return inner.into_update(Some(kind), ids),
            None => self.note.take().map(AnyMessage::saying),
        };
        let kind = wrapper.or(self.common.kind).or_else(|| self.kind_by_shape())?;
        let mut message = self.common.into_agents_message();
        if kind == ObjectKind::Message {
            return Some(Update::Message(message));
        }
        let task_id = Some(take(&mut message.task_id)).filter(|id| !id.is_empty()).unwrap_or(self.id);
        let (context_id, metadata) = (take(&mut message.context_id), message.metadata.take());
        let mut status = self.status;
        if let Some(status) = status.as_mut().filter(|it| it.message.is_none() && self.artifacts.is_empty()) {
            // An agent's message beside a status becomes the status message. A user's is only an echo of the
            // request.
            let mut words = beside.map(AnyMessage::into_agents_message).into_iter().chain([message]);
            status.message = words.find(|it| it.role() == Role::Agent && !it.parts.is_empty());
        }
        Some(match kind {
            ObjectKind::StatusUpdate => {
                Update::StatusUpdate(TaskStatusUpdateEvent { task_id, context_id, status, metadata })
            }
            ObjectKind::ArtifactUpdate => {
                let mut artifact = self.artifact?;
                artifact.append |= self.append;
                let (append, last_chunk) = (artifact.append, artifact.last_chunk || self.last_chunk);
                let artifact = Some(artifact.into_artifact(ids));
                let event =
                    TaskArtifactUpdateEvent { task_id, context_id, artifact, append, last_chunk, metadata };
                Update::ArtifactUpdate(event)
            }
            ObjectKind::Task | ObjectKind::Message => {
                let history = self.history.into_iter().map(|AsObject(it)| it.into_agents_message()).collect();
                let artifacts = artifact::joined(self.artifacts);
                Update::Task(Task { id: task_id, context_id, status, artifacts, history, metadata })
            }
        })
    }

    fn kind_by_shape(&self) -> Option<ObjectKind> {
        let has_parts = !self.common.parts.is_empty();
        let is_event = self.has_final || (self.id.is_empty() && !self.common.message.task_id.is_empty());
        if self.artifact.is_some() {
            Some(ObjectKind::ArtifactUpdate)
        } else if !self.artifacts.is_empty() {
            Some(ObjectKind::Task)
        } else if self.status.is_none() || (has_parts && self.id.is_empty() && !is_event) {
            (has_parts || !self.common.message.message_id.is_empty()).then_some(ObjectKind::Message)
        } else {
            Some(if is_event { ObjectKind::StatusUpdate } else { ObjectKind::Task })
        }
    }
}
