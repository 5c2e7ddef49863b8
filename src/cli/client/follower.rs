//! Follows one turn of a server's task, using an in-process engine.
//!
//! That way polling, broken streams and agents' quirks are handled exactly as in a gateway. The output has the
//! server's ids, never the engine's.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;

use super::server_agent::{Ids, ServerAgent};
use super::{CommandError, ExitStatus, Result};
use crate::agents::{AgentError, HostedAgent, Policy, Remote};
use crate::engine::{Caller, Engine, Settings, TaskStream};
use crate::protocol::{
    Error, GetTaskRequest, Message, Part, Role, SendMessageRequest, Task, TaskState, Update,
};
use crate::store::memory::Memory;
use crate::store::{LetterFilter, LetterId};
use crate::task::{FailureKind, Owner};

/// The user decides how long to wait.
const NO_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The id of the message that makes the engine take up an existing task.
const ADOPTION: &str = "a2a-gateway:adoption";

pub(super) struct Follower {
    engine: Engine,
    caller: Caller,
    server_agent: Arc<ServerAgent>,
    /// The engine's id of the task.
    local_id: String,
    items: Option<TaskStream>,
}

impl Follower {
    /// Messages go to the task and the context that `ids` name, if any.
    pub(super) fn new(remote: Remote, ids: Ids, extensions: Vec<String>) -> Self {
        let (server_agent, name) = (Arc::new(ServerAgent::new(remote, ids)), Arc::<str>::from("server"));
        let policy = Policy { timeout: NO_TIMEOUT, ..Policy::default() };
        let storage = crate::store::Storage::new(Arc::new(Memory::new()), Default::default());
        let engine = Engine::new(storage, Settings::default(), Arc::default());
        engine.put_agent(&Arc::new(HostedAgent {
            name: name.clone(),
            agent: server_agent.clone(),
            policy: policy.into(),
        }));
        Self {
            engine,
            caller: Caller { extensions, ..Caller::new(Owner { agent: name, caller: "".into() }) },
            server_agent,
            local_id: String::new(),
            items: None,
        }
    }

    pub(super) fn ids(&self) -> Ids {
        self.server_agent.ids.lock().clone()
    }

    /// Starts following an existing task, as the server returned it. Its contents come as the first updates.
    pub(super) async fn adopt(&mut self, task: Task) -> Result {
        *self.server_agent.adopted.lock() = Some(task);
        let message =
            Message { message_id: ADOPTION.into(), ..Message::new(Role::User, vec![Part::text("")]) };
        self.send(SendMessageRequest { message: Some(message), ..Default::default() }).await?;
        self.next().await.map(drop)
    }

    /// Starts a turn, of the adopted task if there is one.
    pub(super) async fn send(&mut self, mut request: SendMessageRequest) -> Result {
        if let Some(message) = &mut request.message {
            message.task_id.clone_from(&self.local_id);
        }
        self.items = Some(self.engine.send_streaming(&self.caller, request).await?.value);
        Ok(())
    }

    /// The turn's next update, or `None` at its end. Only a `Message` has the server's ids.
    pub(super) async fn next(&mut self) -> Result<Option<Update>> {
        let Some(items) = &mut self.items else { return Ok(None) };
        let mut update = items.try_next().await?.map(|item| item.update);
        match &mut update {
            Some(Update::Task(task)) => self.local_id.clone_from(&task.id),
            Some(Update::Message(message)) => self.rename(message),
            _ => {}
        }
        Ok(update)
    }

    /// The task as the turn left it.
    pub(super) async fn task(&self) -> Result<Task> {
        let request = GetTaskRequest { id: self.local_id.clone(), ..Default::default() };
        let mut task = self.engine.get_task(&self.caller, request).await?;
        if task.state() == TaskState::Failed {
            self.check_not_lost().await?;
        }
        Ids { task: task.id, context: task.context_id } = self.ids();
        task.history.retain(|message| message.message_id != ADOPTION);
        let status = task.status.iter_mut().filter_map(|status| status.message.as_mut());
        task.history.iter_mut().chain(status).for_each(|message| self.rename(message));
        Ok(task)
    }

    fn rename(&self, message: &mut Message) {
        Ids { task: message.task_id, context: message.context_id } = self.ids();
        // The engine keeps only references to this very task.
        message.reference_task_ids.fill(message.task_id.clone());
    }

    /// Returns an error if the engine failed the task only because it lost contact. The server's task may be fine.
    async fn check_not_lost(&self) -> Result {
        let letters =
            self.engine.store().dead_letters().page(LetterFilter::default(), LetterId::MAX, 1).await;
        let Some(letter) = letters.map_err(Error::from)?.pop() else { return Ok(()) };
        match letter.failure.kind {
            FailureKind::AgentFailed => Ok(()),
            FailureKind::Forgotten => Err(ExitStatus::Refused.because(letter.failure.reason)),
            FailureKind::Credentials => {
                Err(CommandError::from(AgentError::Credentials(letter.failure.reason.into())))
            }
            _ => Err(ExitStatus::Unreachable.because(letter.failure.reason)),
        }
    }
}
