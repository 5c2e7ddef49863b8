//! Who asks, and what that entitles them to.

use std::borrow::Cow;
use std::sync::Arc;

use http::{HeaderMap, HeaderName};

use crate::budget::Room;
use crate::protocol::NotificationFormat;
use crate::task::{Owner, Position, TaskId};

/// Who asks, and the service parameters of the request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub owner: Owner,
    /// Set for an anonymous caller. All of those share one owner, so whoever holds an id that the gateway made
    /// may use it. Ids that a client makes up itself, and its limits, go by this address instead.
    pub address: Option<Arc<str>>,
    /// How a webhook that this request registers is notified.
    pub notification_format: NotificationFormat,
    /// See [`ClientMessage::has_rpc_shapes`](crate::task::ClientMessage::has_rpc_shapes).
    pub has_rpc_shapes: bool,
    pub extensions: Vec<String>,
    /// The last event that a subscriber has seen.
    pub resume_after: Option<Position>,
    /// A name for the task that this request's message opens.
    pub task_name: Option<TaskName>,
    /// Headers that go on to the agent and are never stored: trace context, and those that its policy forwards.
    pub headers: HeaderMap,
    /// The header that authenticated this caller, if one did.
    pub login_header: Option<HeaderName>,
    /// A large request's share of the memory budget. The task keeps it for the turn.
    pub memory: Option<Arc<dyn Send + Sync>>,
    /// What the answer takes of that budget. It is held until the answer has been sent.
    pub room: Room,
    /// The agent's address on the gateway, if its files may reach this caller as links.
    pub base_url: Option<Arc<str>>,
}

/// A name that a client chose for a task. Messages that open a task under the same name are retries of each other.
#[derive(Clone)]
pub(crate) struct TaskName {
    pub name: String,
    /// The task that had the name so far, if the name is to pass to a new one.
    pub replaces: Option<TaskId>,
}

impl Caller {
    pub(crate) fn new(owner: Owner) -> Self {
        Self {
            owner,
            address: None,
            notification_format: NotificationFormat::default(),
            has_rpc_shapes: false,
            extensions: Vec::new(),
            resume_after: None,
            task_name: None,
            headers: HeaderMap::new(),
            login_header: None,
            memory: None,
            room: Room::default(),
            base_url: None,
        }
    }

    /// Keeps the message ids, context ids and task names that this caller makes up apart from other callers'.
    pub(crate) fn namespace(&self) -> Cow<'_, Owner> {
        match &self.address {
            Some(address) => {
                let caller = format!("{}@{address}", self.owner.caller).into();
                Cow::Owned(Owner { agent: self.owner.agent.clone(), caller })
            }
            None => Cow::Borrowed(&self.owner),
        }
    }

    /// Whose limits the request counts against.
    pub(super) fn account(&self) -> &Arc<str> {
        self.address.as_ref().unwrap_or(&self.owner.caller)
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        self.address.is_none() && !self.owner.caller.is_empty()
    }
}
