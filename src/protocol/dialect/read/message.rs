//! A message of any version.

use serde::de::MapAccess;

use super::part::AnyPart;
use super::shape::{self, AsObject, Shape};
use crate::protocol::json::fields::{Fields, Scalar};
use crate::protocol::{Error, Message, Result, Role};

#[derive(Default)]
pub(super) struct AnyMessage<const PROTO: bool> {
    /// All but the parts.
    pub message: Message,
    pub parts: Vec<AsObject<AnyPart<PROTO>>>,
    /// The object's `kind` member.
    pub kind: Option<ObjectKind>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ObjectKind {
    Task,
    Message,
    StatusUpdate,
    ArtifactUpdate,
}

const KINDS: [(&str, ObjectKind); 4] = [
    ("task", ObjectKind::Task),
    ("message", ObjectKind::Message),
    ("statusupdate", ObjectKind::StatusUpdate),
    ("artifactupdate", ObjectKind::ArtifactUpdate),
];

impl<const PROTO: bool> Fields for AnyMessage<PROTO> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "messageId" | "message_id" => shape::id(&mut self.message.message_id, map)?,
            "taskId" | "task_id" => shape::id(&mut self.message.task_id, map)?,
            "contextId" | "context_id" => shape::id(&mut self.message.context_id, map)?,
            "kind" => {
                let named = |Scalar(name)| KINDS.into_iter().find(|(word, _)| shape::spells(&name, word));
                self.kind = map.next_value::<Option<Scalar>>()?.and_then(named).map(|(_, kind)| kind);
            }
            "parts" => {
                let parts: Vec<_> = shape::or_default(map)?;
                if !parts.is_empty() {
                    self.parts = parts;
                }
            }
            "content" | "text" if self.parts.is_empty() => self.read_content(map)?,
            _ => return self.message.read_field(key, map),
        }
        Ok(true)
    }
}

impl<const PROTO: bool> AnyMessage<PROTO> {
    pub(super) fn saying(text: String) -> Self {
        Self { parts: vec![AsObject(AnyPart::text(text))], ..Self::default() }
    }

    /// Reads 0.3 ProtoJSON's list of parts, python-a2a's single part, or bare text.
    pub(super) fn read_content<'de, A: MapAccess<'de>>(&mut self, map: &mut A) -> Result<(), A::Error> {
        self.parts = match map.next_value()? {
            Some(Shape::Many(parts)) => parts,
            Some(Shape::One(part)) => vec![AsObject(part)],
            Some(Shape::Text(text)) => vec![AsObject(AnyPart::text(text))],
            None => Vec::new(),
        };
        Ok(())
    }

    pub(super) fn into_clients_message(self) -> Result<Message> {
        let part = |(index, AsObject(part)): (usize, AsObject<AnyPart<PROTO>>)| match &part.foreign_tag {
            Some(tag) => Err(Error::invalid(
                format!("message.parts[{index}]"),
                format_args!("{tag:?} is not a kind of part: use text, file or data"),
            )),
            None => Ok(part.into_part()),
        };
        Ok(Message {
            parts: self.parts.into_iter().enumerate().map(part).collect::<Result<_>>()?,
            ..self.message
        })
    }

    /// Any role but the user's, such as `assistant` or none, is the agent's.
    pub(super) fn into_agents_message(self) -> Message {
        let role = if self.message.role() == Role::User { Role::User } else { Role::Agent };
        let parts = self.parts.into_iter().map(|AsObject(part)| part.into_agents_part()).collect();
        Message { role: role.into(), parts, ..self.message }
    }
}
