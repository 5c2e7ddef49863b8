//! Who asks, and what that entitles them to.

use std::borrow::Cow;
use std::sync::Arc;

use http::HeaderMap;

use crate::protocol::Dialect;
use crate::task::{Owner, Position};

/// Who asks, and the service parameters of the request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub owner: Owner,
    /// Set for an anonymous caller. All of those share one owner, so whoever holds an id that the gateway made
    /// may use it; what a client makes up itself, and its limits, go by this address instead.
    pub address: Option<Arc<str>>,
    pub dialect: Dialect,
    pub extensions: Vec<String>,
    /// The last event that a subscriber has seen.
    pub resume_after: Option<Position>,
    /// The task id that an A2A 0.1 client chose. It stands in for the one in the request.
    pub task_alias: Option<String>,
    /// Headers that go on to the agent and are never stored: trace context, and those that its policy forwards.
    pub headers: HeaderMap,
    /// A large request's share of the memory budget. A task that it opens keeps it for the turn.
    pub memory: Option<Arc<dyn Send + Sync>>,
}

impl Caller {
    pub(crate) fn new(owner: Owner) -> Self {
        Self {
            owner,
            address: None,
            dialect: Dialect::V1,
            extensions: Vec::new(),
            resume_after: None,
            task_alias: None,
            headers: HeaderMap::new(),
            memory: None,
        }
    }

    /// Whose inventions the caller's message ids, context ids and task names are.
    pub(super) fn namespace(&self) -> Cow<'_, Owner> {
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

    pub(super) fn is_authenticated(&self) -> bool {
        self.address.is_none() && !self.owner.caller.is_empty()
    }
}
