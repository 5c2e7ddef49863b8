//! The tools' arguments.

use rmcp::model::JsonObject;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::bindings::bridge::input;
use crate::protocol::{Content, Error, Message, Part, Result, Role, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForAgent {
    message: String,
    data: Option<serde_json::Value>,
    files: Option<Vec<FileArgument>>,
    context_id: Option<String>,
    task_id: Option<String>,
    message_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileArgument {
    name: Option<String>,
    media_type: Option<String>,
    url: Option<String>,
    text: Option<String>,
    base64: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForTask {
    pub task_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForSearch {
    pub query: Option<String>,
}

pub(super) fn read<T: DeserializeOwned>(arguments: Option<JsonObject>) -> Result<T> {
    serde_path_to_error::deserialize(serde_json::Value::Object(arguments.unwrap_or_default())).map_err(
        |error| {
            let path = error.path().to_string();
            Error::invalid(if path == "." { "arguments" } else { &path }, error.inner())
        },
    )
}

/// Rewrites an error about an A2A field so that it names the tool's argument instead.
pub(super) fn with_argument_name(error: Error) -> Error {
    let name = match error.field.as_deref() {
        Some("message.contextId") => "context_id",
        Some("message.taskId" | "id") => "task_id",
        Some("message.messageId") => "message_id",
        _ => return error,
    };
    let message = error.message.replacen(error.field.as_deref().unwrap_or_default(), name, 1);
    Error { message, field: Some(name.to_owned()), ..error }
}

impl ForAgent {
    /// Whether the call opens a task that its client could not find again, having given neither a task id nor a
    /// message id.
    pub(super) fn is_only_way_to_task(&self) -> bool {
        [&self.task_id, &self.message_id].iter().all(|id| id.as_deref().is_none_or(str::is_empty))
    }

    pub(super) fn into_message(self) -> Result<Message> {
        let mut parts = Vec::from_iter(given(Some(self.message)).map(Part::text));
        if let Some(data) = self.data {
            parts.push(
                Content::Data(Value::new(&data).map_err(|error| Error::invalid("data", error))?).into(),
            );
        }
        for (index, file) in self.files.into_iter().flatten().enumerate() {
            parts.push(file.into_part(&format!("files[{index}]"))?);
        }
        if parts.is_empty() {
            return Err(Error::invalid("message", "is empty, and there is no data and no file"));
        }
        let message = Message::new(Role::User, parts);
        Ok(Message {
            message_id: given(self.message_id).unwrap_or(message.message_id),
            context_id: self.context_id.unwrap_or_default(),
            task_id: self.task_id.unwrap_or_default(),
            ..message
        })
    }
}

impl FileArgument {
    fn into_part(self, field: &str) -> Result<Part> {
        let (url, base64) = (given(self.url), given(self.base64));
        // Empty text means an empty file, unless another source is given.
        let text = self.text.filter(|text| !text.is_empty() || (url.is_none() && base64.is_none()));
        let (file, usual_type) = match (url, text, base64) {
            (Some(url), None, None) => (input::file_at(&format!("{field}.url"), &url)?, ""),
            (None, Some(text), None) => (Content::Raw(text.into()).into(), "text/plain"),
            (None, None, Some(base64)) => (input::file_of_base64(&format!("{field}.base64"), &base64)?, ""),
            _ => return Err(Error::invalid(field, "needs exactly one of url, text and base64")),
        };
        let file = input::named(file, self.name.unwrap_or_default());
        let media_type = given(self.media_type).or(given(Some(file.media_type)));
        Ok(Part { media_type: media_type.unwrap_or_else(|| usual_type.to_owned()), ..file })
    }
}

/// Models often give an empty string for an argument that they mean to leave out.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
