//! Translates requests of A2A 0.1, where the client names the task and messages have no ids, for the engine.

use crate::engine::{Caller, Engine, TaskName};
use crate::protocol::{
    Dialect, Error, ErrorKind, GetTaskRequest, Message, NotificationFormat, Request, Result, Role, Task,
    Timestamp,
};
use crate::store::Replaces;
use crate::task::{self, Millis};

/// Rewrites `request` to use the gateway's ids. `name` is the task id that the client chose.
pub(super) async fn translate(
    engine: &Engine,
    caller: &mut Caller,
    name: &str,
    request: &mut Request,
) -> Result<()> {
    caller.notification_format =
        NotificationFormat { dialect: Dialect::V01, task_alias: Some(name.to_owned()) };
    let named = engine.task_named(caller, name).await?;
    let (Request::SendMessage(send) | Request::SendStreamingMessage(send)) = request else {
        request.set_task_id(named.ok_or_else(Error::task_not_found)?.to_string());
        return Ok(());
    };
    let Some(message) = &mut send.message else { return Ok(()) };
    message.task_id.clear();
    let mut task_name = TaskName { name: name.to_owned(), replaces: Replaces::Nothing };
    if let Some(id) = named {
        match engine.get_task(caller, GetTaskRequest { id: id.to_string(), ..Default::default() }).await {
            Ok(task) => {
                let window = engine.hosted(&caller.owner.agent)?.policy.retry_window;
                let is_recent = task::elapsed(status_time(&task), engine.now()) < window;
                match meaning(&task, message, is_recent) {
                    Meaning::FollowUp { message_id } => {
                        // Use the task's context, because these clients invent a new session id for each message
                        // that has none.
                        (message.message_id, message.task_id, message.context_id) =
                            (message_id, task.id, task.context_id);
                        return Ok(());
                    }
                    Meaning::RetryOfFirstMessage => {}
                    Meaning::NewTask => task_name.replaces = Replaces::Attempt(id),
                }
                if message.context_id.is_empty() {
                    message.context_id = task.context_id;
                }
            }
            // The task has just expired, so the name is free.
            Err(error) if error.kind == ErrorKind::TaskNotFound => {}
            Err(error) => return Err(error),
        }
    }
    caller.task_name = Some(task_name);
    Ok(())
}

/// What a message means when its client's task id names an existing task.
enum Meaning {
    RetryOfFirstMessage,
    /// A follow-up, with a message id that every retry of it also gets.
    FollowUp {
        message_id: String,
    },
    /// In A2A 0.1 this reopens a task that has ended. The gateway starts a new task and moves the name to it.
    NewTask,
}

/// Classifies a message. It has no id, so only equal content marks a retry. Equal content after a new question is a
/// new answer.
fn meaning(task: &Task, message: &Message, is_recent: bool) -> Meaning {
    let state = task.state();
    let may_be_retry = !state.is_interrupted() && (is_recent || !state.is_terminal());
    let latest = task.history.iter().enumerate().rfind(|(_, earlier)| earlier.role() == Role::User);
    match latest.filter(|(_, latest)| may_be_retry && latest.parts == message.parts) {
        Some((0, _)) => Meaning::RetryOfFirstMessage,
        Some((_, latest)) => Meaning::FollowUp { message_id: latest.message_id.clone() },
        None if state.is_terminal() => Meaning::NewTask,
        None => {
            // A message enters the history only once the agent has accepted it, so an earlier retry derives the
            // same id.
            let previous = latest.map_or("", |(_, latest)| &latest.message_id);
            let content = Message { parts: message.parts.clone(), ..Message::default() };
            let mut hasher = blake3::Hasher::new();
            hasher
                .update(task.id.as_bytes())
                .update(previous.as_bytes())
                .update(&prost::Message::encode_to_vec(&content));
            let mut bytes = [0; 16];
            hasher.finalize_xof().fill(&mut bytes);
            Meaning::FollowUp { message_id: uuid::Uuid::new_v8(bytes).to_string() }
        }
    }
}

fn status_time(task: &Task) -> Millis {
    task.status.as_ref().and_then(|status| status.timestamp).map_or(0, Timestamp::as_millis)
}
