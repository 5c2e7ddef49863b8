//! What an operator can find a task by.

use std::sync::Arc;

use super::Head;
use crate::protocol::TaskState;
use crate::task::{MessageIds, Owner, TaskId};

/// The part of a [`Head`] that a search looks at. A search reads very many, and these are much cheaper to read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SearchKeys {
    pub id: TaskId,
    pub owner: Owner,
    /// The caller of its root, if it was delegated.
    pub delegating_user: Option<Arc<str>>,
    pub state: TaskState,
    pub context_id: String,
    pub agent_task_id: String,
    pub agent_context_id: String,
    pub message_ids: MessageIds,
}

impl SearchKeys {
    pub(crate) fn user(&self) -> &str {
        self.delegating_user.as_deref().unwrap_or(&self.owner.caller)
    }
}

impl From<&Head> for SearchKeys {
    fn from(head: &Head) -> Self {
        Self {
            id: head.id,
            owner: head.owner.clone(),
            delegating_user: head.parent().map(|_| head.user().clone()),
            state: head.state,
            context_id: head.context_id.clone(),
            agent_task_id: head.link.task_id.clone(),
            agent_context_id: head.link.context_id.clone(),
            message_ids: head.message_ids.clone(),
        }
    }
}
