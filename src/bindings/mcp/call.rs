//! One call of a tool: it sends, waits for a while, and answers with the task as it then stands.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResponse, ProtocolVersion};
use rmcp::{ErrorData, RoleServer, service::RequestContext};
use tokio::time::{Instant, sleep, sleep_until};

use super::arguments::{self, ForAgent, ForSearch, ForTask};
use super::mcp_request::McpRequest;
use super::progress::ProgressReporter;
use super::questions::{self, Question, UserReply};
use super::results::{self, ToolResult};
use super::tasks;
use super::tools::{self, Tool};
use crate::bindings::bridge::{Bridge, BridgedMessage};
use crate::bindings::directory::Query;
use crate::engine::StoredIn;
use crate::protocol::{Error, ErrorKind, Message, Result, Task, TaskState, TaskStatus, Update};
use crate::store::NoticeListener;
use crate::task::{self, TaskId};

/// How long after an older client has closed its stream its `notifications/cancelled` still counts.
const LATE_CANCEL_GRACE: Duration = Duration::from_secs(10);

pub(super) struct ToolCall<'a> {
    request: &'a RequestContext<RoleServer>,
    mcp_request: &'a McpRequest,
    bridge: &'a Bridge,
    deadline: Instant,
    cancel: Option<NoticeListener>,
    progress: ProgressReporter<'a>,
    /// The task that the call is about, once it is known to exist.
    task: StoredIn,
}

/// Why a call stops waiting.
#[derive(Clone, Copy, PartialEq)]
enum Interruption {
    /// Its time is up, or there is nothing more to wait for.
    WaitOver,
    /// By `notifications/cancelled`.
    Canceled,
    StreamClosed,
}

/// Which interruptions cancel the call's task.
#[derive(Clone, Copy, PartialEq)]
enum CanceledBy {
    Nothing,
    Notification,
    NotificationOrClosing,
}

impl<'a> ToolCall<'a> {
    pub(super) fn new(request: &'a RequestContext<RoleServer>) -> Self {
        let mcp_request = McpRequest::of(request);
        Self {
            request,
            mcp_request,
            bridge: &mcp_request.bridge,
            deadline: Instant::now() + mcp_request.wait,
            cancel: mcp_request.listen_for_cancel(&request.id),
            progress: ProgressReporter::new(request),
            task: StoredIn::default(),
        }
    }

    /// Runs the tool. Errors that a model can fix or should see are returned as tool results, not as protocol
    /// errors.
    pub(super) async fn run(self, mut params: CallToolRequestParams) -> Result<CallToolResponse, ErrorData> {
        let invalid = |message: String| ErrorData::invalid_params(message, None);
        let unknown =
            || invalid(Error::invalid("name", format_args!("there is no tool {:?}", params.name)).message);
        let tool = Tool::named(self.mcp_request, &params.name).ok_or_else(unknown)?;
        let question = match params.request_state.take() {
            Some(state) => {
                Some(Question::open(self.bridge, &state).await.map_err(|error| invalid(error.message))?)
            }
            None => None,
        };
        let response = self.respond(tool, params, question).await;
        Ok(response.unwrap_or_else(|error| {
            results::of_error(&arguments::with_argument_name(error), self.task.get()).into()
        }))
    }

    /// If there is a `question`, this call repeats an earlier one and carries the user's reply.
    async fn respond(
        &self,
        tool: Tool,
        params: CallToolRequestParams,
        question: Option<Question>,
    ) -> Result<CallToolResponse> {
        let reply = question
            .map(|it| Ok::<_, Error>((it.reply_in(&params.input_responses.unwrap_or_default())?, it)))
            .transpose()?;
        let may_ask = !matches!(reply, Some((UserReply::Declined | UserReply::Dismissed, _)));
        let (agent, task) = match &tool {
            Tool::FindAgents => {
                let query = arguments::read::<ForSearch>(params.arguments)?.query.unwrap_or_default();
                return Ok(tools::find_agents(self.mcp_request, &Query::read("query", &query)?).await.into());
            }
            Tool::CancelTask => {
                let ForTask { task_id } = arguments::read(params.arguments)?;
                let agent = self.mcp_request.agent_of(&task_id).await?;
                let task = self.bridge.cancel(&agent, &task_id).await?;
                return Ok(ToolResult::new(self.request, &agent, &task).of_cancel().into());
            }
            Tool::GetTask => {
                let ForTask { task_id } = arguments::read(params.arguments)?;
                let agent = self.mcp_request.agent_of(&task_id).await?;
                if let Some((reply, question)) = reply {
                    question.answer(self.bridge, &agent, reply).await?;
                }
                let task = self.wait(&agent, &task_id, CanceledBy::Nothing).await?;
                (agent, task)
            }
            Tool::Agent(agent) => {
                (agent.clone(), self.ask(agent, arguments::read(params.arguments)?, reply).await?)
            }
        };
        if may_ask
            && let Some(question) = Question::of(&task).filter(|_| questions::can_be_asked(self.request))
        {
            Ok(question.ask(self.bridge, &task).await?.into())
        } else if matches!(tool, Tool::Agent(_))
            && !task.state().ends_turn()
            && tasks::are_supported(self.request)
        {
            Ok(tasks::created(&task).into())
        } else if self.progress.has_reported() {
            Ok(ToolResult::new(self.request, &agent, &task).of_streamed_call(self.mcp_request).into())
        } else {
            Ok(ToolResult::new(self.request, &agent, &task).of_call().into())
        }
    }

    async fn ask(
        &self,
        agent: &Arc<str>,
        arguments: ForAgent,
        reply: Option<(UserReply, Question)>,
    ) -> Result<Task> {
        let canceled_by = match self.is_current_revision() && arguments.is_only_way_to_task() {
            true => CanceledBy::NotificationOrClosing,
            false => CanceledBy::Notification,
        };
        if let Some((reply, question)) = reply {
            question.answer(self.bridge, agent, reply).await?;
            return self.wait(agent, &question.task, canceled_by).await;
        }
        let message = arguments.into_message()?;
        if message.task_id.is_empty() {
            return self.open_task(agent, message, canceled_by).await;
        }
        // Send first, and only then wait: until the send returns, the task still shows the question that it
        // answers.
        let task = message.task_id.clone();
        self.bridge.send(agent, self.outgoing(message), true).await?;
        let task = self.wait(agent, &task, canceled_by).await?;
        // The send is acknowledged before a slow agent refuses it, so look for a refusal in the task.
        task.status.as_ref().and_then(task::refusal_in).map_or(Ok(task), Err)
    }

    /// Sends a first message. The send is blocking, so that an agent's refusal or bare reply comes back unchanged,
    /// and a quick answer needs no second read.
    async fn open_task(&self, agent: &str, message: Message, canceled_by: CanceledBy) -> Result<Task> {
        let mut sent = Box::pin(self.bridge.send(agent, self.outgoing(message), false));
        let reports = async {
            if self.progress.is_wanted() {
                Box::pin(self.progress.follow(self.bridge, agent, &self.task.wait().await.to_string())).await;
            }
            pending().await
        };
        let interruption = tokio::select! {
            biased;
            sent = &mut sent => return Ok(self.as_task(sent?)),
            interruption = self.interruption() => interruption,
            never = reports => never,
        };
        // The message may not be stored yet, so wait until its task exists.
        let task = tokio::select! {
            biased;
            task = self.task.wait() => *task,
            sent = sent => return Ok(self.as_task(sent?)),
        };
        Box::pin(self.stop_waiting(agent, task, interruption, canceled_by)).await
    }

    /// Waits until the task has ended its turn or the call is interrupted, and returns the task.
    async fn wait(&self, agent: &str, id: &str, canceled_by: CanceledBy) -> Result<Task> {
        let wait = async {
            let task = self.bridge.get(agent, id).await?;
            let known = TaskId::parse(&task.id).ok_or_else(Error::task_not_found)?;
            _ = self.task.set(known);
            if task.state().ends_turn() {
                return Ok(task);
            }
            drop(task);
            let interruption = tokio::select! {
                () = self.progress.follow(self.bridge, agent, id) => Interruption::WaitOver,
                interruption = self.interruption() => interruption,
            };
            self.stop_waiting(agent, known, interruption, canceled_by).await
        };
        Box::pin(wait).await
    }

    /// Waits for an interruption, and reports progress meanwhile.
    async fn interruption(&self) -> Interruption {
        let canceled = async {
            match &self.cancel {
                Some(cancel) => cancel.heard().await,
                None => pending().await,
            }
        };
        let closed = async {
            self.request.ct.cancelled().await;
            if self.cancel.is_some() {
                sleep(LATE_CANCEL_GRACE).await;
            }
        };
        let mut reporting = pin!(self.progress.report_forever());
        tokio::select! {
            biased;
            () = canceled => Interruption::Canceled,
            () = closed => Interruption::StreamClosed,
            () = sleep_until(self.deadline) => Interruption::WaitOver,
            never = &mut reporting => match never {},
        }
    }

    async fn stop_waiting(
        &self,
        agent: &str,
        task: TaskId,
        interruption: Interruption,
        canceled_by: CanceledBy,
    ) -> Result<Task> {
        match interruption {
            Interruption::Canceled if canceled_by != CanceledBy::Nothing => {
                self.bridge.cancel(agent, &task.to_string()).await
            }
            Interruption::WaitOver | Interruption::Canceled => {
                self.bridge.get(agent, &task.to_string()).await
            }
            Interruption::StreamClosed => {
                if canceled_by == CanceledBy::NotificationOrClosing {
                    self.bridge.cancel_abandoned(agent, task).await;
                }
                Err(Error::new(ErrorKind::Unavailable, "the client has left"))
            }
        }
    }

    fn is_current_revision(&self) -> bool {
        self.request.meta.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28)
    }

    fn outgoing(&self, message: Message) -> BridgedMessage {
        BridgedMessage { message, task_name: None, stored_in: self.task.clone() }
    }

    /// A bare reply is shown as the status message of a completed task.
    fn as_task(&self, sent: Update) -> Task {
        match sent {
            Update::Message(reply) => Task {
                id: self.task.get().map(TaskId::to_string).unwrap_or_default(),
                context_id: reply.context_id.clone(),
                status: Some(TaskStatus { message: Some(reply), ..TaskStatus::new(TaskState::Completed) }),
                ..Task::default()
            },
            Update::Task(task) => task,
            Update::StatusUpdate(_) | Update::ArtifactUpdate(_) => {
                unreachable!("a send gives a task or a message")
            }
        }
    }
}
