//! Puts the gateway's ids in place of the agent's, where an agent's message refers to a task.

use std::collections::HashMap;

use crate::engine::machine::Input;
use crate::protocol::{Message, Task, Update, limits};
use crate::store::Store;
use crate::task::{TaskId, TaskRecord};

/// The gateway's id for each of the agent's. `None` for a task that is not the owner's.
#[derive(Default)]
pub(super) struct TaskReferences(HashMap<String, Option<TaskId>>);

impl TaskReferences {
    pub(super) fn add(&mut self, at_agent: String, task: TaskId) {
        self.0.insert(at_agent, Some(task));
    }

    /// A reference to a task that the client cannot have is left out. A message keeps a task id only if it is that
    /// of another task.
    pub(super) async fn translate(&mut self, input: &mut Input, record: &TaskRecord, store: &dyn Store) {
        let (update, task) = input.content_mut();
        let mut messages: Vec<_> = task.into_iter().flat_map(messages_of).collect();
        let mut own_id = &*record.link.task_id;
        match update {
            Some(Update::Message(message)) => messages.push(message),
            Some(Update::StatusUpdate(update)) => {
                messages.extend(update.status.as_mut().and_then(|status| status.message.as_mut()));
                own_id = if own_id.is_empty() { &update.task_id } else { own_id };
            }
            Some(Update::Task(Task { id, history, status, .. })) => {
                messages.extend(history.iter_mut().chain(status.as_mut().and_then(|it| it.message.as_mut())));
                own_id = if own_id.is_empty() { id } else { own_id };
            }
            Some(Update::ArtifactUpdate(_)) | None => {}
        }
        let mut lookups = 0;
        let mut our_id = async |id: &str| {
            if id != own_id && !self.0.contains_key(id) && lookups < limits::REFERENCES {
                lookups += 1;
                if let Ok(task) = store.linked_task(&record.owner, record.context_id(), id).await {
                    self.0.insert(id.to_owned(), task);
                }
            }
            if id == own_id { Some(record.id) } else { self.0.get(id).copied().flatten() }
        };
        for message in messages {
            // Some agents put the whole context in each task's history.
            let of_task = std::mem::take(&mut message.task_id);
            if !of_task.is_empty() && !own_id.is_empty() && of_task != own_id {
                message.task_id.extend(
                    our_id(&of_task).await.filter(|task| *task != record.id).map(|task| task.to_string()),
                );
            }
            for id in std::mem::take(&mut message.reference_task_ids) {
                message.reference_task_ids.extend(our_id(&id).await.map(|task| task.to_string()));
            }
        }
    }
}

fn messages_of(task: &mut Task) -> impl Iterator<Item = &mut Message> {
    task.history.iter_mut().chain(task.status.as_mut().and_then(|status| status.message.as_mut()))
}
