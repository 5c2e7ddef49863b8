//! A runner's calls to its agent. Each ends in one input for the machine, whatever the agent does.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use crate::agents::{Agent, AgentError, Call};
use crate::engine::machine::{Input, Opening};
use crate::protocol::*;

/// How long an agent may take to read or cancel a task. A send has the whole turn's timeout.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a subscription may take to open with its Task. Some agents send nothing until there is news.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a stream that stays open after a whole message may take to show that more of it follows.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a stream that is no longer needed may take to end, so that its connection can be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) type Item = Result<Update, AgentError>;
pub(super) type Updates = BoxStream<'static, Item>;

pub(super) struct Outcome {
    pub input: Input,
    /// What follows the input, if it opens a stream.
    pub stream: Option<Updates>,
    /// The place that the turn has got with an agent that takes only so many.
    pub place: Option<OwnedSemaphorePermit>,
}

impl From<Input> for Outcome {
    fn from(input: Input) -> Self {
        Self { input, stream: None, place: None }
    }
}

pub(super) async fn send(agent: Arc<dyn Agent>, request: SendMessageRequest, call: Call) -> Outcome {
    let task_id = request.message.as_ref().map(|message| message.task_id.clone()).unwrap_or_default();
    let follow_up = (!task_id.is_empty() && agent.keeps_tasks()).then(|| (task_id, call.clone()));
    let open = async {
        let reply = agent.send(request, call).await?;
        let (first, rest) = first_update(contained(reply.updates)).await?;
        let task = match (&first, follow_up) {
            (Update::Message(_), Some((id, call))) => {
                within(CALL_TIMEOUT, agent.get_task(id, call)).await.ok()
            }
            _ => None,
        };
        Ok((
            Opening {
                first,
                task: task.map(Box::new),
                extensions: reply.extensions,
                endpoint: reply.endpoint,
            },
            rest,
        ))
    };
    match unwinding(pin!(open)).await {
        Ok((opening, stream)) => Outcome { stream, ..Input::Sent(Ok(opening)).into() },
        Err(error) => Input::Sent(Err(error)).into(),
    }
}

pub(super) async fn get(agent: Arc<dyn Agent>, id: String, call: Call) -> Outcome {
    Input::Got(within(CALL_TIMEOUT, agent.get_task(id, call)).await).into()
}

pub(super) async fn cancel(
    agent: Arc<dyn Agent>,
    id: String,
    metadata: Option<Struct>,
    call: Call,
) -> Outcome {
    Input::Canceled(within(CALL_TIMEOUT, agent.cancel(id, metadata, call)).await).into()
}

pub(super) async fn may_open_task(agent: Arc<dyn Agent>, call: Call) -> Outcome {
    let answer = within(CALL_TIMEOUT, agent.may_open_task(call).map(Ok)).await;
    Input::MayOpenTask(answer.unwrap_or(true)).into()
}

pub(super) async fn subscribe(agent: Arc<dyn Agent>, id: String, call: Call) -> Outcome {
    let open = async {
        let mut updates = contained(agent.subscribe(id, call).await?.updates);
        match updates.next().await.transpose()? {
            Some(Update::Task(task)) => Ok((task, updates)),
            _ => Err(AgentError::Invalid("the subscription did not open with the task".into())),
        }
    };
    match within(SUBSCRIBE_TIMEOUT, open).await {
        Ok((task, updates)) => Outcome { stream: Some(updates), ..Input::Subscribed(Ok(task)).into() },
        Err(error) => Input::Subscribed(Err(error)).into(),
    }
}

pub(super) fn drain(mut updates: Updates) {
    if !matches!(updates.next().now_or_never(), Some(None)) {
        tokio::spawn(timeout(DRAIN_TIMEOUT, updates.count()));
    }
}

/// The first update and, unless that is a whole reply, the rest. Some agents send one message in pieces.
async fn first_update(mut updates: Updates) -> Result<(Update, Option<Updates>), AgentError> {
    let silent = || AgentError::Broken("the agent closed the connection without an answer".into());
    let mut message = match updates.next().await.ok_or_else(silent)?? {
        Update::Message(message) => message,
        first => return Ok((first, Some(updates))),
    };
    let mut size = None;
    loop {
        let is_whole = size.is_none() && !message.parts.is_empty();
        let patience = if is_whole { MESSAGE_TIMEOUT } else { Duration::MAX };
        let Ok(Some(item)) = timeout(patience, updates.next()).await else { break };
        match item {
            Ok(Update::Message(piece)) => {
                let size =
                    size.insert(size.unwrap_or(0) + size_of::<Part>() + prost::Message::encoded_len(&piece));
                if *size > limits::MESSAGE_SIZE {
                    let limit = limits::MESSAGE_SIZE >> 20;
                    return Err(AgentError::Invalid(
                        format!("the agent's message is over the limit of {limit} MiB").into(),
                    ));
                }
                message.parts.extend(piece.parts);
                message.metadata = piece.metadata.or(message.metadata);
            }
            Ok(update) => {
                return Ok((
                    preface(message, &update),
                    Some(stream::iter([Ok(update)]).chain(updates).boxed()),
                ));
            }
            // One whole message is a whole answer, however the connection then ends.
            Err(AgentError::Broken(_)) if is_whole => break,
            Err(error @ AgentError::Invalid(_)) => return Err(error),
            Err(error) => return Err(AgentError::Broken(error.cause())),
        }
    }
    Ok((Update::Message(message), None))
}

/// A message that comes ahead of a task is that task's first report.
fn preface(message: Message, next: &Update) -> Update {
    let (task_id, context_id) = next.ids();
    Update::StatusUpdate(TaskStatusUpdateEvent {
        task_id: task_id.to_owned(),
        context_id: context_id.to_owned(),
        status: Some(TaskStatus { message: Some(message), ..TaskStatus::new(TaskState::Working) }),
        metadata: None,
    })
}

pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, AgentError>>,
) -> Result<T, AgentError> {
    let late = |_| AgentError::Broken(format!("the agent did not answer within {limit:?}").into());
    timeout(limit, unwinding(call)).await.map_err(late)?
}

/// An agent in this process that panics fails its task, rather than leave it without a runner.
async fn unwinding<T>(call: impl Future<Output = Result<T, AgentError>>) -> Result<T, AgentError> {
    AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|_| Err(panicked()))
}

fn contained(updates: Updates) -> Updates {
    AssertUnwindSafe(updates).catch_unwind().map(|item| item.unwrap_or_else(|_| Err(panicked()))).boxed()
}

fn panicked() -> AgentError {
    AgentError::Invalid("the agent's code panicked".into())
}
