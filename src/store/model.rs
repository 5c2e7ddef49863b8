//! What goes into a store and what comes out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Result, StoreError};
use crate::protocol::{Dialect, TaskPushNotificationConfig, TaskState};
use crate::task::{Event, Failure, Link, Millis, Owner, Position, TaskId};

/// What is indexed of a task. All of it follows from the log.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub id: TaskId,
    pub owner: Owner,
    pub context_id: String,
    /// The position of the last event.
    pub position: Position,
    pub state: TaskState,
    /// The time of the status.
    pub updated: Millis,
    /// Whether ListTasks shows it. An exchange of bare messages, or a refused one, is no task to its client.
    pub listed: bool,
    /// Whether it needs a runner. One that has ended or waits for input does not.
    pub active: bool,
    pub link: Link,
}

#[derive(Clone, Debug)]
pub(crate) struct Append {
    /// The task as it is after `events`.
    pub head: Head,
    /// Never empty. Shared with the task's readers.
    pub events: Arc<[Event]>,
    /// Takes a retry key for the first of `events`.
    pub claim: Option<Claim>,
    /// Registers a webhook that is told of `events` and all later ones, or changes the one with its id.
    pub webhook: Option<Box<Webhook>>,
    /// Makes the task a dead letter, as of `head.updated`.
    pub failure: Option<Failure>,
}

impl Append {
    /// Where the log must end for this append to fit.
    pub(crate) fn after(&self) -> Position {
        self.head.position - self.events.len() as Position
    }
}

/// A digest of an owner and a message.
pub(crate) type RetryKey = [u8; 16];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    pub key: RetryKey,
    /// The earlier attempt that may be put aside. Any other holder makes the append fail.
    pub replaces: Option<Attempt>,
}

impl Claim {
    /// Whether the key may be taken from its present holder.
    pub(super) fn check(&self, holder: Option<Attempt>) -> Result<()> {
        match holder {
            Some(holder) if self.replaces != Some(holder) => Err(StoreError::Claimed(holder)),
            _ => Ok(()),
        }
    }
}

/// Where a message was received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Attempt {
    pub task: TaskId,
    pub turn: Position,
}

/// How much of a log to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Detail {
    Whole,
    /// Every artifact is left empty.
    Outline,
}

#[derive(Clone, Debug)]
pub(crate) struct ListQuery {
    pub owner: Owner,
    pub context_id: Option<String>,
    pub state: Option<TaskState>,
    /// Inclusive.
    pub updated_since: Option<Millis>,
    /// The `(updated, id)` of the previous page's last task.
    pub below: Option<(Millis, TaskId)>,
    pub limit: usize,
}

impl ListQuery {
    /// Every task of the page sorts under this.
    pub(super) fn upper_bound(&self) -> (Millis, TaskId) {
        self.below.unwrap_or((Millis::MAX, TaskId(Uuid::max())))
    }

    /// Picks the page from candidates in any order.
    pub(super) fn page_of(&self, mut candidates: Vec<(Millis, TaskId)>) -> impl Iterator<Item = TaskId> {
        candidates.sort_by(|a, b| b.cmp(a));
        candidates.into_iter().take(self.limit).map(|(_, id)| id)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Page {
    pub heads: Vec<Head>,
    /// How many tasks match, whatever `below` and `limit` are.
    pub total: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Context {
    /// The link of the most recently updated task that knows the agent's id of the context.
    pub link: Option<Link>,
    /// Only when no task knows it yet: the lowest id among the active tasks, which may be about to.
    pub first_active: Option<TaskId>,
}

/// Which tasks to erase.
#[derive(Clone, Debug)]
pub(crate) enum Selection {
    Task(TaskId),
    /// All of a caller's, with every agent.
    Caller(String),
    /// An agent's tasks that are not active, have no notification to deliver, and whose status and dead
    /// letters are all older than `before`.
    Idle {
        agent: String,
        before: Millis,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Webhook {
    pub config: TaskPushNotificationConfig,
    /// Notifications are written in the dialect that registered it.
    pub dialect: Dialect,
    /// What an A2A 0.1 client calls the task.
    pub task_alias: Option<String>,
    /// The config's token and authentication, if a [`Vault`](super::Vault) has taken them out and encrypted them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
}
