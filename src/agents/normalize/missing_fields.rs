//! A status has a known state, a message has a role, and a part has content.
//!
//! Agents from before A2A 1.0 have the state "unknown", and hand-written ones leave fields out.

use crate::protocol::{Message, Part, Role, Task, TaskState, TaskStatus, Update};

pub(super) fn in_update(update: &mut Update) {
    match update {
        Update::Task(task) => in_task(task),
        Update::Message(message) => in_message(message),
        Update::StatusUpdate(update) => in_status(update.status.get_or_insert_default()),
        Update::ArtifactUpdate(update) => update.artifact.iter_mut().for_each(|it| in_parts(&mut it.parts)),
    }
}

pub(super) fn in_task(task: &mut Task) {
    in_status(task.status.get_or_insert_default());
    task.history.iter_mut().for_each(in_message);
    task.artifacts.iter_mut().for_each(|artifact| in_parts(&mut artifact.parts));
}

fn in_status(status: &mut TaskStatus) {
    // A state that we do not know must not end the task.
    if status.state() == TaskState::Unspecified {
        status.set_state(TaskState::Working);
    }
    status.message.iter_mut().for_each(in_message);
    status.message.take_if(|message| message.is_blank());
}

fn in_message(message: &mut Message) {
    if message.role() == Role::Unspecified {
        message.set_role(Role::Agent);
    }
    in_parts(&mut message.parts);
}

fn in_parts(parts: &mut Vec<Part>) {
    parts.retain(|part| part.content.is_some());
}
