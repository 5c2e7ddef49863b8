//! A task's history has each of the agent's messages once.
//!
//! The official SDKs store each streamed piece as an entry, so an executor that gives its pieces one id has many.

use std::collections::HashMap;

use crate::protocol::{Role, Task};

pub(super) fn join(task: &mut Task) {
    let mut indexes = HashMap::<String, usize>::new();
    for message in std::mem::take(&mut task.history) {
        if let Some(&index) = indexes.get(&message.message_id).filter(|_| message.role() == Role::Agent) {
            task.history[index].go_on_with(&message);
            continue;
        }
        if message.role() == Role::Agent && !message.message_id.is_empty() {
            indexes.insert(message.message_id.clone(), task.history.len());
        }
        task.history.push(message);
    }
    // While the task works, its latest piece is in its status.
    if let Some(status) = task.status.as_mut().filter(|status| !status.state().ends_turn())
        && let Some(&index) = status.message.as_ref().and_then(|piece| indexes.get(&piece.message_id))
        && let Some(piece) = status.message.take()
    {
        task.history[index].go_on_with(&piece);
    }
}
