//! A runner's calls to its agent. Each ends in one input for the machine, whatever the agent does.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use tokio::time::timeout;

use crate::agents::guard::{catch_panic, catch_panic_in, limited, limited_to};
use crate::agents::{Agent, AgentError, Call, Updates, normalize};
use crate::engine::machine::{Action, AgentAnswer, Input};
use crate::protocol::{SendMessageRequest, Struct, Update};
use crate::queue::Release;

/// How long a subscription may take to open with its task. Some agents send nothing until the task changes.
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a stream that is no longer needed may take to end, so that its connection can be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) enum CallResult {
    /// With the rest of the stream, if the input opens one.
    Input(Input, Option<Updates>),
    Released(Result<Release, AgentError>),
}

/// Room for one call at a time.
#[derive(Default)]
pub(super) enum CallSlot {
    #[default]
    Empty,
    /// The action is carried out when the task's caller next brings its forwarded headers.
    NeedsCredentials(Action),
    Running(BoxFuture<'static, CallResult>),
}

#[derive(Default)]
pub(super) struct AgentCalls {
    /// The wait in the queue, and then the send.
    pub message: CallSlot,
    /// A read or a subscription.
    pub read: CallSlot,
    pub cancel: CallSlot,
    pub stream: Option<Updates>,
}

impl CallSlot {
    pub(super) fn needs_credentials(&self) -> bool {
        matches!(self, Self::NeedsCredentials(_))
    }

    /// The result of the running call, which empties the slot. It never comes if there is none.
    pub(super) async fn result(&mut self) -> CallResult {
        let Self::Running(call) = self else { return pending().await };
        let result = call.await;
        *self = Self::Empty;
        result
    }
}

impl AgentCalls {
    pub(super) fn slots(&mut self) -> [&mut CallSlot; 3] {
        [&mut self.message, &mut self.read, &mut self.cancel]
    }

    pub(super) fn stop_listening(&mut self) {
        if let Some(mut updates) = self.stream.take()
            && !matches!(updates.next().now_or_never(), Some(None))
        {
            tokio::spawn(timeout(DRAIN_TIMEOUT, updates.count()));
        }
    }
}

/// The stream's next item. It never comes if there is no stream.
pub(super) async fn next_item(stream: &mut Option<Updates>) -> CallResult {
    let Some(updates) = stream else { return pending().await };
    let item = updates.next().await;
    if !matches!(item, Some(Ok(_))) {
        *stream = None;
    }
    CallResult::Input(Input::Streamed(item), None)
}

/// `linked_task` is the agent's id of the task, if the message is a follow-up to one that the agent keeps.
pub(super) async fn send(
    agent: Arc<dyn Agent>,
    request: SendMessageRequest,
    call: Call,
    linked_task: Option<String>,
) -> CallResult {
    let read_after_reply = linked_task.map(|id| (id, call.clone()));
    let (size_limit, notes) = (call.size_limit(), call.notes.clone());
    let open = async {
        let reply = agent.send(request, call).await?;
        let (first, rest) = normalize::answer(catch_panic_in(reply.updates), size_limit, &notes).await?;
        // A lone message does not say what state the task is in now.
        let task = match (&first, read_after_reply) {
            (Update::Message(_), Some((id, call))) => limited(agent.get_task(id, call)).await.ok(),
            _ => None,
        };
        let task = task.map(normalize::task).map(Box::new);
        Ok((AgentAnswer { first, task, extensions: reply.extensions, endpoint: reply.endpoint }, rest))
    };
    match catch_panic(pin!(open)).await {
        Ok((answer, rest)) => CallResult::Input(Input::Answered(Ok(answer)), rest),
        Err(error) => CallResult::Input(Input::Answered(Err(error)), None),
    }
}

pub(super) async fn read(agent: Arc<dyn Agent>, id: String, call: Call) -> CallResult {
    // A read often follows the end of a stream. This lets that connection return to its pool, and so serve the read.
    tokio::task::yield_now().await;
    CallResult::Input(Input::Read(limited(agent.get_task(id, call)).await.map(normalize::task)), None)
}

pub(super) async fn subscribe(agent: Arc<dyn Agent>, id: String, call: Call) -> CallResult {
    let open = async {
        let mut updates = normalize::stream(catch_panic_in(agent.subscribe(id, call).await?.updates));
        match updates.next().await.transpose()? {
            Some(Update::Task(task)) => Ok((task, updates)),
            _ => Err(AgentError::Invalid("the subscription did not open with the task".into())),
        }
    };
    match limited_to(SUBSCRIBE_TIMEOUT, open).await {
        Ok((task, rest)) => CallResult::Input(Input::Subscribed(Ok(task)), Some(rest)),
        Err(error) => CallResult::Input(Input::Subscribed(Err(error)), None),
    }
}

pub(super) async fn cancel(
    agent: Arc<dyn Agent>,
    id: String,
    metadata: Option<Struct>,
    call: Call,
) -> CallResult {
    CallResult::Input(
        Input::Canceled(limited(agent.cancel(id, metadata, call)).await.map(normalize::task)),
        None,
    )
}

pub(super) async fn may_open_task(agent: Arc<dyn Agent>, call: Call) -> CallResult {
    CallResult::Input(
        Input::MayOpenTask(limited(agent.may_open_task(call).map(Ok)).await.unwrap_or(true)),
        None,
    )
}
