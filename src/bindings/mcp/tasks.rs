//! MCP's tasks extension. An MCP task is the gateway's task, under the same id.

use rmcp::model::{self, CreateTaskResult, DetailedTask, GetTaskResult, TaskPayload, UpdateTaskParams};
use rmcp::{RoleServer, service::RequestContext};

use super::mcp_request::McpRequest;
use super::progress::status_text;
use super::questions::{self, Question, UserReply};
use super::results::ToolResult;
use crate::protocol::{ErrorKind, Result, Task, TaskState, Timestamp};
use crate::task::TaskId;

const POLL_INTERVAL_MS: u64 = 1000;

pub(super) fn are_supported(request: &RequestContext<RoleServer>) -> bool {
    request.meta.client_capabilities().is_some_and(|it| it.supports_tasks())
}

pub(super) fn created(task: &Task) -> CreateTaskResult {
    CreateTaskResult::new(outline(task))
}

pub(super) async fn get(request: &RequestContext<RoleServer>, id: &str) -> Result<GetTaskResult> {
    let mcp_request = McpRequest::of(request);
    let agent = mcp_request.agent_of(id).await?;
    let task = mcp_request.bridge.get(&agent, id).await?;
    let payload = match (task.state(), Question::of(&task)) {
        (_, Some(question)) if questions::can_be_asked(request) => {
            TaskPayload::InputRequired { input_requests: question.requests(&task) }
        }
        (TaskState::Canceled, _) => TaskPayload::Cancelled,
        // AUTH_REQUIRED counts as working, since the agent continues by itself once its user has signed in.
        (TaskState::Unspecified | TaskState::Submitted | TaskState::Working | TaskState::AuthRequired, _) => {
            TaskPayload::Working
        }
        // MCP's `failed` is only for protocol errors.
        (TaskState::Completed | TaskState::Failed | TaskState::Rejected | TaskState::InputRequired, _) => {
            let result = serde_json::json!(ToolResult::new(request, &agent, &task).of_call());
            TaskPayload::Completed { result: model::object(result) }
        }
    };
    Ok(GetTaskResult::new(DetailedTask::new(outline(&task), payload)))
}

/// Replies to anything but the open question are ignored, as the extension prescribes.
pub(super) async fn update(mcp_request: &McpRequest, params: UpdateTaskParams) -> Result<()> {
    let (bridge, agent) = (&mcp_request.bridge, mcp_request.agent_of(&params.task_id).await?);
    let Some(question) = Question::of(&bridge.get(&agent, &params.task_id).await?) else { return Ok(()) };
    match question.reply_in(&params.input_responses)? {
        // Cancel the task, or its client would poll forever.
        UserReply::Declined | UserReply::Dismissed => cancel(mcp_request, &params.task_id).await,
        reply => question.answer(bridge, &agent, reply).await,
    }
}

/// Cancels a task. The extension requires success even if the task has already ended.
pub(super) async fn cancel(mcp_request: &McpRequest, id: &str) -> Result<()> {
    match mcp_request.bridge.cancel(&mcp_request.agent_of(id).await?, id).await {
        Err(error) if error.kind != ErrorKind::TaskNotCancelable => Err(error),
        _ => Ok(()),
    }
}

fn outline(task: &Task) -> model::Task {
    let created = TaskId::parse(&task.id).map_or(0, TaskId::time);
    let updated =
        task.status.as_ref().and_then(|status| status.timestamp).map_or(created, Timestamp::as_millis);
    let time = |millis| jiff::Timestamp::from_millisecond(millis).unwrap_or_default().to_string();
    let mut outline = model::Task::new(&task.id, model::TaskStatus::Working, time(created), time(updated));
    outline.status_message = task.status.as_ref().and_then(status_text);
    outline.with_poll_interval_ms(POLL_INTERVAL_MS)
}
