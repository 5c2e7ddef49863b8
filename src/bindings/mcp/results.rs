//! A task or an error as a tool's result.
//!
//! Some clients show a model only the text in `content`, and others only `structuredContent`. So each has the answer,
//! the ids and the next step.

use std::fmt::Write;

use base64_simd::STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::model::{CallToolResult, ContentBlock, ProtocolVersion, Resource, ResourceContents};
use rmcp::{RoleServer, service::RequestContext};
use serde_json::{Value, json};

use super::mcp_request::McpRequest;
use super::tools;
use crate::bindings::bridge::text::{TurnText, file_name, is_file};
use crate::files::link_to;
use crate::protocol::{Content, Error, MessageOutcome, Part, Task, TaskState, text::shortened};
use crate::task::TaskId;

/// Data larger than this is left out of `structuredContent`, and is only in the text. Parsed into a tree, it would
/// take many times its size.
const STRUCTURED_DATA: usize = 256 << 10;

/// The Python client drops an event of over 1 MiB, and with it the task's id. This leaves room for the envelope.
const PYTHON_EVENT_SIZE: usize = 1_000_000;

/// How much is shown of an answer that exceeds that limit.
const PREVIEW: usize = 2000;

pub(super) struct ToolResult<'a> {
    agent: &'a str,
    task: &'a Task,
    version: ProtocolVersion,
}

impl<'a> ToolResult<'a> {
    pub(super) fn new(request: &RequestContext<RoleServer>, agent: &'a str, task: &'a Task) -> Self {
        Self { agent, task, version: request.protocol_version().unwrap_or_default() }
    }

    pub(super) fn of_call(&self) -> CallToolResult {
        let state = self.task.state();
        self.write(state.is_terminal() && state != TaskState::Completed)
    }

    /// The result of a call that has reported progress, whose reply is therefore an SSE event.
    pub(super) fn of_streamed_call(&self, mcp_request: &McpRequest) -> CallToolResult {
        let whole = self.of_call();
        if !mcp_request.is_from_python()
            || serde_json::to_vec(&whole).is_ok_and(|json| json.len() <= PYTHON_EVENT_SIZE)
        {
            return whole;
        }
        let (Task { id, context_id, .. }, state) = (self.task, state_name(self.task.state()));
        let text = shortened(&TurnText::of_task(self.task), PREVIEW);
        let step = "This is only the start of a large answer. Call get_task with this task_id for all of it.";
        let facts = format!("state: {state}\ntask_id: {id}\ncontext_id: {context_id}\n{step}");
        let structured =
            json!({"task_id": id, "context_id": context_id, "state": state, "text": text, "next_step": step});
        result([text, facts].map(ContentBlock::text).into(), structured, whole.is_error == Some(true))
    }

    pub(super) fn of_cancel(&self) -> CallToolResult {
        self.write(false)
    }

    fn write(&self, is_error: bool) -> CallToolResult {
        let Task { id, context_id, .. } = self.task;
        let (turn, state) = (TurnText::read(self.task), state_name(self.task.state()));
        let of_reports = turn.parts_of_reports().to_vec();
        let (text, parts) = (turn.into_whole(), self.parts().chain(&of_reports).collect::<Vec<_>>());
        let mut content = Vec::from_iter((!text.is_empty()).then(|| ContentBlock::text(&text)));
        let mut facts = format!("state: {state}\ntask_id: {id}\ncontext_id: {context_id}");
        let mut structured = json!({"task_id": id, "context_id": context_id, "state": state});
        structured["text"] = text.into();

        let mut files = Vec::new();
        for file in parts.iter().filter(|part| is_file(part)) {
            content.extend(self.block(file, files.len()));
            let mut described = json!({"name": file_name(file), "media_type": media_type(file)});
            _ = write!(facts, "\nfile: {:?}", file_name(file));
            if let Some(url) = link_to(file) {
                _ = write!(facts, " at {url}");
                described["url"] = url.into();
            }
            if let Some(text) = text_in(file) {
                described["text"] = text.into();
            }
            files.push(described);
        }
        for (name, list) in
            [("files", files), ("data", data_in(&parts))].into_iter().filter(|(_, list)| !list.is_empty())
        {
            structured[name] = list.into();
        }
        if let Some(step) = self.next_step() {
            _ = write!(facts, "\n{step}");
            structured["next_step"] = step.into();
        }
        content.push(ContentBlock::text(facts));
        result(content, structured, is_error)
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        let of_status = self.task.status.iter().flat_map(|status| &status.message).flat_map(|it| &it.parts);
        self.task.artifacts.iter().flat_map(|artifact| &artifact.parts).chain(of_status)
    }

    /// A file as MCP content. `None` for a link if the client's revision has no type for links.
    fn block(&self, file: &Part, index: usize) -> Option<ContentBlock> {
        let media_type = media_type(file);
        let bytes = match file.content.as_ref()? {
            Content::Raw(bytes) => bytes,
            Content::Url(url) if self.version >= ProtocolVersion::V_2025_06_18 => {
                return Some(ContentBlock::resource_link(
                    Resource::new(url, file_name(file)).with_mime_type(media_type),
                ));
            }
            _ => return None,
        };
        if media_type.starts_with("image/") {
            return Some(ContentBlock::image(STANDARD.encode_to_string(bytes), media_type));
        }
        if media_type.starts_with("audio/") && self.version >= ProtocolVersion::V_2025_03_26 {
            return Some(ContentBlock::audio(STANDARD.encode_to_string(bytes), media_type));
        }
        const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
        let uri = format!("a2a://{}/{index}/{}", self.task.id, utf8_percent_encode(file_name(file), ESCAPED));
        let resource = match text_in(file) {
            Some(text) => ResourceContents::text(text, uri),
            None => ResourceContents::blob(STANDARD.encode_to_string(bytes), uri),
        };
        Some(ContentBlock::resource(resource.with_mime_type(media_type)))
    }

    fn next_step(&self) -> Option<String> {
        let tool = || tools::name_for(self.agent);
        match self.task.state() {
            state if state.is_terminal() => None,
            TaskState::InputRequired => Some(format!(
                "The agent has a question. To answer, call {} with the answer as message, and this task_id.",
                tool()
            )),
            TaskState::AuthRequired => Some(format!(
                "The agent needs its user to sign in. After that call get_task, or call {} with this task_id if it asked for a reply.",
                tool()
            )),
            _ => Some(STILL_WORKING.to_owned()),
        }
    }
}

const STILL_WORKING: &str =
    "The task goes on. Call get_task with this task_id, and do not send the message again.";

/// The result of a call that failed. Its `task` may still be running.
pub(super) fn of_error(error: &Error, task: Option<&TaskId>) -> CallToolResult {
    let task = task.filter(|_| error.outcome.is_none_or(|outcome| outcome == MessageOutcome::Unknown));
    let (reason, id) = (error.kind.codes().reason, task.map(TaskId::to_string).unwrap_or_default());
    let mut structured =
        json!({"task_id": id, "context_id": "", "state": "error", "text": error.message, "error": reason});
    let mut text = format!("{}\nerror: {reason}", error.message);
    if let Some(outcome) = error.outcome {
        _ = write!(text, "\noutcome: {}", outcome.name());
        structured["outcome"] = outcome.name().into();
    }
    if task.is_some() {
        let step = "The message may have run. Call get_task with this task_id before you send it again.";
        _ = write!(text, "\ntask_id: {id}\n{step}");
        structured["next_step"] = step.into();
    }
    result(vec![ContentBlock::text(text)], structured, true)
}

fn result(content: Vec<ContentBlock>, structured: Value, is_error: bool) -> CallToolResult {
    let mut result = CallToolResult::success(content);
    (result.structured_content, result.is_error) = (Some(structured), Some(is_error));
    result
}

/// Such as `input_required`.
fn state_name(state: TaskState) -> String {
    state.as_str_name().trim_start_matches("TASK_STATE_").to_ascii_lowercase()
}

fn data_in(parts: &[&Part]) -> Vec<Value> {
    let texts = || {
        parts.iter().filter_map(|part| match &part.content {
            Some(Content::Data(data)) => Some(data.as_str()),
            _ => None,
        })
    };
    let fits = texts().map(str::len).sum::<usize>() <= STRUCTURED_DATA;
    texts().filter(|_| fits).map(serde_json::from_str).collect::<Result<_, _>>().unwrap_or_default()
}

/// `None` unless it is a text file that came with its bytes.
fn text_in(file: &Part) -> Option<&str> {
    let Some(Content::Raw(bytes)) = &file.content else { return None };
    let is_text = file.media_type.starts_with("text/") || file.media_type.ends_with("json");
    str::from_utf8(bytes).ok().filter(|_| is_text)
}

fn media_type(file: &Part) -> &str {
    if file.media_type.is_empty() { "application/octet-stream" } else { &file.media_type }
}
