//! `a2a-gateway send`.

use std::path::Path;

use futures_util::TryStreamExt;

use super::connection::{ConnectionFlags, with_timeout};
use super::content::{self, ContentFlags};
use super::follower::Follower;
use super::report::{TurnReport, TurnResult, WaitFlags};
use super::server_agent::Ids;
use super::{ExitStatus, Result, output};
use crate::agents::{Agent, AgentError, Call, Remote};
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;

const EXAMPLES: &str = r#"Examples:
  a2a-gateway send http://127.0.0.1:8080 "summarize: Agents fail. Tasks outlive them."
  git diff | a2a-gateway send $AGENT > review.md
  a2a-gateway send $AGENT "Describe this" --file photo.png --save out
  a2a-gateway send $AGENT --data '{"city": "Oslo"}' --json
  a2a-gateway send $AGENT --task $TASK "Oslo"        answer the agent's question
  TASK=$(a2a-gateway send $AGENT "Take your time" --no-wait)

Exit codes: 0 completed, 1 failed, 2 usage, 3 needs input, 4 unreachable, 5 refused, 6 access denied"#;

/// Where the files of an answer go without `--save`.
const DEFAULT_FOLDER: &str = "a2a-artifacts";

/// Send a message: the answer goes to stdout, and progress to stderr
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Send {
    #[command(flatten)]
    connection: ConnectionFlags,

    #[command(flatten)]
    content: ContentFlags,

    /// Go on with this task, as when it has asked a question
    #[arg(short, long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task: Option<String>,

    /// Start the task in this conversation
    #[arg(short, long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    context: Option<String>,

    /// The message's id; a gateway runs a repeated message only once, unless the id is a placeholder such as m1 [default: a new one]
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,

    /// The message's metadata, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = |text: &str| content::parse::<Struct>(text.as_bytes()))]
    metadata: Option<Struct>,

    /// A media type that the answer may have; may be repeated
    #[arg(long, value_name = "TYPE")]
    accept: Vec<String>,

    /// An extension to ask for; may be repeated
    #[arg(long = "extension", value_name = "URI")]
    extensions: Vec<String>,

    /// Print the task's id as soon as the server has taken the message; a gateway may still have it queued
    #[arg(long)]
    no_wait: bool,

    #[command(flatten)]
    waiting: WaitFlags,
}

impl Send {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        let request = self.request()?;
        let mut report = TurnReport::new(&self.waiting, Some(Path::new(DEFAULT_FOLDER)))?;
        let turn = async {
            let remote = self.connection.open().await?;
            if self.no_wait {
                self.send_without_waiting(&remote, request).await
            } else {
                self.send_and_follow(remote, request, &mut report).await
            }
        };
        let outcome = self.waiting.limit(turn).await?;
        let exit = match &outcome {
            TurnResult::Task(task) if self.no_wait && !task.id.is_empty() => self.name_task(task)?,
            outcome => report.conclude(outcome)?,
        };
        if self.waiting.json {
            let payload = match outcome {
                TurnResult::Task(task) => Payload::Task(task),
                TurnResult::Message(message) => Payload::Message(message),
            };
            output::json(&SendMessageResponse { payload: Some(payload) })?;
        }
        Ok(exit)
    }

    fn ids(&self) -> Ids {
        Ids { task: self.task.clone().unwrap_or_default(), context: self.context.clone().unwrap_or_default() }
    }

    fn request(&self) -> Result<SendMessageRequest> {
        let mut message = Message::new(Role::User, self.content.parts()?);
        message.message_id = self.message_id.clone().unwrap_or(message.message_id);
        message.metadata.clone_from(&self.metadata);
        validate::message(&message).map_err(|error| ExitStatus::Usage.because(error))?;
        let configuration = SendMessageConfiguration {
            accepted_output_modes: self.accept.clone(),
            return_immediately: self.no_wait,
            ..Default::default()
        };
        Ok(SendMessageRequest {
            message: Some(message),
            configuration: Some(configuration),
            ..Default::default()
        })
    }

    fn call(&self) -> Call {
        Call { extensions: self.extensions.clone(), ..Call::default() }
    }

    async fn send_and_follow(
        &self,
        remote: Remote,
        request: SendMessageRequest,
        report: &mut TurnReport<'_>,
    ) -> Result<TurnResult> {
        // Read the task first, since only its earlier state tells the new answer from the old question.
        let earlier = with_timeout(self.earlier_task(&remote)).await?;
        let mut follower = Follower::new(remote, self.ids(), self.extensions.clone());
        if let Some(task) = earlier {
            follower.adopt(task).await?;
        }
        follower.send(request).await?;
        report.follow(&mut follower).await
    }

    /// The task that `--task` names, if the agent can be asked for it.
    async fn earlier_task(&self, remote: &Remote) -> Result<Option<Task>> {
        let Some(id) = &self.task else { return Ok(None) };
        let task = match remote.get_task(id.clone(), self.call()).await {
            Err(AgentError::Refused(error)) if error.kind == ErrorKind::UnsupportedOperation => {
                return Ok(None);
            }
            outcome => outcome?,
        };
        let context = &task.context_id;
        if self.context.as_ref().is_some_and(|given| given != context && !context.is_empty()) {
            return Err(ExitStatus::Usage.because(format_args!("--context: the task belongs to {context}")));
        }
        if task.state().is_terminal() {
            let state = output::state_name(task.state());
            return Err(ExitStatus::Refused.because(format_args!(
                "the task has ended as {state}; go on with `--context {context}` in place of --task"
            )));
        }
        Ok(Some(task))
    }

    async fn send_without_waiting(
        &self,
        remote: &Remote,
        mut request: SendMessageRequest,
    ) -> Result<TurnResult> {
        if let Some(message) = &mut request.message {
            Ids { task: message.task_id, context: message.context_id } = self.ids();
        }
        match remote.send(request, self.call()).await?.updates.try_next().await? {
            Some(Update::Task(task)) => Ok(TurnResult::Task(task)),
            Some(Update::Message(message)) => Ok(TurnResult::Message(message)),
            _ => Err(ExitStatus::Unreachable.because("the agent answered with neither a task nor a message")),
        }
    }

    fn name_task(&self, task: &Task) -> Result<ExitStatus> {
        if !self.waiting.json {
            output::line(&task.id)?;
        }
        if ExitStatus::from(task.state()) != ExitStatus::TaskFailed {
            return Ok(ExitStatus::Done);
        }
        output::note(super::report::describe(&task.status.clone().unwrap_or_default()));
        Ok(ExitStatus::TaskFailed)
    }
}
