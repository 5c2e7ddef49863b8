//! The agent's ids, and the gateway's in their place.

use super::{Input, Machine};
use crate::protocol::{Message, Role, Task, Update, limits};
use crate::task::{Event, FailureKind, Link, TaskId};

impl Machine {
    /// Notes the agent's ids; an empty one says nothing. Returns whether it has moved on to another task.
    pub(super) fn link(&mut self, task_id: &str, context_id: &str, endpoint: &str) -> bool {
        let known = &self.ledger.link;
        let task_id = if self.hosted.agent.keeps_tasks() { task_id } else { "" };
        let first_of =
            |ids: &[&str]| ids.iter().copied().find(|id| !id.is_empty()).unwrap_or_default().to_owned();
        let link = Link {
            task_id: first_of(&[task_id, &known.task_id]),
            // An agent that names no context is told the gateway's from now on.
            context_id: first_of(&[context_id, &known.context_id, self.ledger.context_id()]),
            endpoint: first_of(&[endpoint, &known.endpoint]),
        };
        let is_new_task = link.task_id != known.task_id;
        if link != *known {
            self.record(Event::Linked(link));
        }
        is_new_task
    }

    /// A new task goes where an earlier one of its conversation is, while that address is still the agent's.
    pub(super) fn join_context(&mut self, Link { context_id, mut endpoint, .. }: Link) {
        if !endpoint.is_empty() && !self.hosted.agent.is_at(&endpoint) {
            endpoint.clear();
        }
        if !context_id.is_empty() {
            self.record(Event::Linked(Link { task_id: String::new(), context_id, endpoint }));
        }
    }

    /// A task that lives at one address cannot go on at another.
    pub(super) fn agent_is_still_there(&mut self) -> bool {
        let endpoint = &self.ledger.link.endpoint;
        if !endpoint.is_empty() && !self.hosted.agent.is_at(endpoint) {
            let reason = "the address at which this task ran is no longer in the gateway's settings";
            self.fail(FailureKind::AgentRemoved, reason);
        }
        !self.ledger.state().is_terminal()
    }

    /// The ids of other tasks that the agent's messages refer to, and that have not been looked up yet.
    pub(in crate::engine) fn unknown_references(&self, input: &Input) -> Vec<String> {
        let ids = messages(input).flat_map(|message| &message.reference_task_ids);
        let unknown = ids.filter(|id| **id != self.ledger.link.task_id && !self.references.contains_key(*id));
        unknown.take(limits::REFERENCES).cloned().collect()
    }

    pub(in crate::engine) fn learn_reference(&mut self, agent_task_id: String, task: Option<TaskId>) {
        self.references.insert(agent_task_id, task);
    }

    /// An agent's message as clients see it. A reference to a task that they cannot have is left out.
    pub(super) fn localize(&self, mut message: Message) -> Message {
        let ours = |id: &String| match self.references.get(id) {
            _ if *id == self.ledger.link.task_id => Some(self.ledger.id.to_string()),
            known => known.copied().flatten().map(|task| task.to_string()),
        };
        message.reference_task_ids = message.reference_task_ids.iter().filter_map(ours).collect();
        message.task_id.clone_from(&self.ledger.task.outline().id);
        message.context_id = self.ledger.context_id().to_owned();
        if message.role() == Role::Unspecified {
            message.set_role(Role::Agent);
        }
        message.parts.retain(|part| part.content.is_some());
        if message.message_id.is_empty() {
            // By content, so that reading the task again does not make it a new message.
            let parts = prost::Message::encode_to_vec(&message);
            message.message_id = self.ledger.owner.uuid_for("message", &parts).to_string();
        }
        message
    }
}

/// Every message of the agent's in an input.
fn messages(input: &Input) -> impl Iterator<Item = &Message> {
    let (update, task) = match input {
        Input::Sent(Ok(opening)) => (Some(&opening.first), opening.task.as_deref()),
        Input::Streamed(Some(Ok(update))) => (Some(update), None),
        Input::Got(Ok(task)) | Input::Subscribed(Ok(task)) | Input::Canceled(Ok(task)) => (None, Some(task)),
        _ => (None, None),
    };
    let (lone, task): (_, Option<&Task>) = match update {
        Some(Update::Message(message)) => (Some(message), task),
        Some(Update::StatusUpdate(update)) => (update.status.as_ref().and_then(|s| s.message.as_ref()), task),
        Some(Update::Task(task)) => (None, Some(task)),
        Some(Update::ArtifactUpdate(_)) | None => (None, task),
    };
    let of_task = task.into_iter().flat_map(|task| {
        task.history.iter().chain(task.status.as_ref().and_then(|status| status.message.as_ref()))
    });
    lone.into_iter().chain(of_task)
}
