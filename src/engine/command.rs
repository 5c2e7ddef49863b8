//! What a task's runner can be asked to do, and what it answers.

use std::sync::Arc;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::agents::HostedAgent;
use crate::protocol::{Error, Result, Struct};
use crate::queue::WaitReason;
use crate::quota::TurnPermit;
use crate::store::{self, Claim, ContextSummary, Webhook};
use crate::task::{ClientMessage, Link, Owner, Position, TaskId};

pub enum Command {
    /// Start a new task. It is answered once the task's first events are stored.
    Create(Box<NewTask>, TurnPermit, oneshot::Sender<store::Result<()>>),
    /// It is answered once its effect is stored.
    Request(Box<(TaskRequest, Requester)>, oneshot::Sender<RunnerReply>),
    /// The task has been erased.
    Erased,
    /// The gateway is shutting down.
    Stop,
}

/// What a new task starts from.
#[derive(Clone)]
pub struct NewTask {
    pub id: TaskId,
    pub owner: Owner,
    pub hosted: Arc<HostedAgent>,
    pub message: Arc<ClientMessage>,
    /// The agent's side of the context. Empty if there is none, or none yet.
    pub link: Link,
    /// What the store said of the context a moment ago, which spares the queue a read.
    pub context: Option<ContextSummary>,
    pub requester: Requester,
    pub claim: Claim,
    /// See [`Append::tree_limit`](crate::store::Append::tree_limit).
    pub tree_limit: Option<usize>,
    pub webhook: Option<Box<Webhook>>,
}

/// Something to do with an existing task. Each may be repeated without harm, and may go to another node.
#[derive(Clone, Serialize, Deserialize)]
pub enum TaskRequest {
    FollowUp {
        message: Arc<ClientMessage>,
        /// Whose limits it counts against.
        account: Arc<str>,
        /// Whether no other message of the context was queued a moment ago.
        is_first_in_line: bool,
        /// The answer, unless it is a retry.
        over_quota: Option<Error>,
    },
    Cancel(Option<Struct>),
    /// A cancel that is answered as soon as it is stored, and starts no cascade of its own.
    CancelByAncestor,
    /// End the task as failed, for this reason.
    Fail(String),
    /// Read the agent's task once, if the task waits for input.
    Refresh,
    /// Follow the agent's task even while it waits for input, since it has a webhook.
    Watch,
    /// Be running if the task is open, and say what it waits for.
    Resume,
}

/// What comes with a request, and never passes through the store.
#[derive(Clone)]
pub enum Requester {
    Local {
        /// See [`Caller::headers`](super::caller::Caller::headers).
        headers: HeaderMap,
        /// See [`Caller::memory`](super::caller::Caller::memory).
        memory: Option<Arc<dyn Send + Sync>>,
    },
    OtherNode {
        /// Whether that node has forwarded headers from the caller.
        has_credentials: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub enum RunnerReply {
    Done(Result<Receipt>),
    /// Another node holds the task.
    Elsewhere,
    /// The task changed hands before anything was stored, so the request must be made again.
    Again,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Receipt {
    /// The follow-up is in the log at this position, from an earlier attempt if `is_retry`.
    Received {
        position: Position,
        is_retry: bool,
    },
    Running(Option<WaitReason>),
    Done,
}

impl Requester {
    pub fn local(headers: HeaderMap) -> Self {
        Self::Local { headers, memory: None }
    }
}
