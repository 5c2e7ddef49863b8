//! A task's status in any version, or as hand-written agents put it.

use serde::de::MapAccess;

use super::message::AnyMessage;
use super::shape::{self, Shape};
use crate::protocol::json::fields::{Fields, Scalar};
use crate::protocol::{Message, TaskState, TaskStatus};

#[derive(Default)]
pub(super) struct AnyStatus<const PROTO: bool>(pub TaskStatus);

impl<const PROTO: bool> Fields for AnyStatus<PROTO> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "state" => {
                let state = map.next_value::<Option<Scalar>>()?.map(|Scalar(name)| nearest_state(&name));
                self.0.set_state(state.unwrap_or_default());
            }
            "message" | "update" => self.0.message = read_status_message::<PROTO, A>(map)?,
            _ => return self.0.read_field(key, map),
        }
        Ok(true)
    }
}

/// Reads a status, or the bare name of its state.
pub(super) fn read<'de, const PROTO: bool, A: MapAccess<'de>>(
    map: &mut A,
) -> Result<Option<TaskStatus>, A::Error> {
    Ok(match map.next_value::<Option<Shape<AnyStatus<PROTO>>>>()? {
        Some(Shape::One(AnyStatus(status))) => Some(status),
        Some(Shape::Text(name)) => Some(TaskStatus::new(nearest_state(&name))),
        Some(Shape::Many(_)) | None => None,
    })
}

/// A status message, which may also be `{"error": …}`.
#[derive(Default)]
struct StatusMessage<const PROTO: bool>(AnyMessage<PROTO>);

impl<const PROTO: bool> Fields for StatusMessage<PROTO> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "error" | "message" if self.0.parts.is_empty() => self.0.read_content(map).map(|()| true),
            _ => self.0.read_field(key, map),
        }
    }
}

fn read_status_message<'de, const PROTO: bool, A: MapAccess<'de>>(
    map: &mut A,
) -> Result<Option<Message>, A::Error> {
    let message = match map.next_value::<Option<Shape<StatusMessage<PROTO>>>>()? {
        Some(Shape::One(StatusMessage(message))) => message,
        Some(Shape::Text(text)) if !text.is_empty() => AnyMessage::saying(text),
        Some(Shape::Many(messages)) => {
            let parts = messages.into_iter().flat_map(|words| words.0.0.parts).collect();
            AnyMessage { parts, ..AnyMessage::default() }
        }
        _ => return Ok(None),
    };
    Ok(Some(message.into_agents_message()).filter(|message| !message.is_blank()))
}

const STATE_SPELLINGS: [(TaskState, &[&str]); 9] = [
    (TaskState::Working, &["working"]),
    (TaskState::Completed, &["completed", "complete", "succeeded", "success", "done"]),
    (TaskState::Submitted, &["submitted", "pending", "queued"]),
    (TaskState::InputRequired, &["inputrequired"]),
    (TaskState::Failed, &["failed", "failure", "error"]),
    (TaskState::Canceled, &["canceled", "cancelled"]),
    (TaskState::Rejected, &["rejected"]),
    (TaskState::AuthRequired, &["authrequired"]),
    (TaskState::Unspecified, &["unknown", "unspecified"]),
];

/// A name that we do not know must not end the task, so it counts as working.
pub(super) fn nearest_state(name: &str) -> TaskState {
    const PREFIX: &str = "TASK_STATE_";
    let has_prefix = name.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX));
    let name = if has_prefix { &name[PREFIX.len()..] } else { name };
    let named = STATE_SPELLINGS.iter().find(|(_, words)| words.iter().any(|word| shape::spells(name, word)));
    let numbered = || TaskState::try_from(name.parse::<i32>().ok()?).ok();
    named.map(|(state, _)| *state).or_else(numbered).unwrap_or(TaskState::Working)
}
