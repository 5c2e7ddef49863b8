//! What one call to an agent must remember between its request and the events of its answer.

use uuid::Uuid;

use super::read::{self, ArtifactIds};
use crate::protocol::{Dialect, Request, Result, Update};

/// One call to an agent.
#[derive(Debug)]
pub(crate) struct AgentCall {
    dialect: Dialect,
    /// The session that a 0.1 agent was given. Its events do not repeat it.
    session: Option<String>,
    artifact_ids: ArtifactIds,
}

impl AgentCall {
    /// Starts a call. In 0.1 the caller names the task and the session, so a message gets the ids that it lacks.
    pub(crate) fn new(dialect: Dialect, request: &mut Request) -> Self {
        let is_new_task = request.task_id().is_empty();
        let artifact_ids = if is_new_task { ArtifactIds::default() } else { ArtifactIds::joining_late() };
        let mut session = None;
        if let (Dialect::V01, Request::SendMessage(send) | Request::SendStreamingMessage(send)) =
            (dialect, request)
            && let Some(message) = &mut send.message
        {
            for id in [&mut message.task_id, &mut message.context_id].into_iter().filter(|id| id.is_empty()) {
                *id = Uuid::new_v4().to_string();
            }
            session = Some(message.context_id.clone());
        }
        Self { dialect, session, artifact_ids }
    }

    pub(crate) fn into_session(self) -> Option<String> {
        self.session
    }

    /// Reads the answer to a send, or the next event of a stream. `None` if it is none of the four kinds.
    pub(crate) fn read_update(&mut self, result: &str) -> Result<Option<Update>> {
        read::update(self.dialect, result, &mut self.artifact_ids).map(|update| self.in_session(update))
    }

    /// The same, from a whole JSON-RPC response. `None` also if it has no `result`.
    pub(crate) fn read_json_rpc_update(&mut self, response: &str) -> Result<Option<Update>> {
        read::json_rpc_update(response, &mut self.artifact_ids).map(|update| self.in_session(update))
    }

    fn in_session(&self, mut update: Option<Update>) -> Option<Update> {
        if let (Some(update), Some(session)) = (&mut update, &self.session) {
            let (_, context_id) = update.ids_mut();
            if context_id.is_empty() {
                context_id.clone_from(session);
            }
        }
        update
    }
}
