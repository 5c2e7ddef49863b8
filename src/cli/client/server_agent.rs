//! The server that a command calls, as the in-process engine of a [`Follower`](super::follower::Follower) sees it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::exit::as_caller;
use super::output::note;
use crate::agents::{Agent, AgentError, Call, Remote, Reply};
use crate::protocol::{AgentCard, SendMessageRequest, Task, Update};

/// How long the server may be unreachable, as during a restart, before a command gives up.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(30);

/// What the server calls a task and its context. Each is empty until it is known.
#[derive(Clone, Default)]
pub(super) struct Ids {
    pub task: String,
    pub context: String,
}

impl Ids {
    pub(super) fn learn(&mut self, update: &Update) {
        let (task, context) = update.ids();
        for (known, told) in [(&mut self.task, task), (&mut self.context, context)] {
            if !told.is_empty() {
                told.clone_into(known);
            }
        }
    }
}

/// The remote server as an [`Agent`]. It does not implement `cancel`: an engine cancels a task that it gives up on,
/// and the command must leave the server's task running.
pub(super) struct ServerAgent {
    remote: Remote,
    pub ids: Arc<Mutex<Ids>>,
    /// An existing task. It is returned as the answer to the next message, which is not sent.
    pub adopted: Mutex<Option<Task>>,
    unreachable_since: Mutex<Option<Instant>>,
}

impl ServerAgent {
    pub(super) fn new(remote: Remote, ids: Ids) -> Self {
        Self { remote, ids: Arc::new(ids.into()), adopted: None.into(), unreachable_since: None.into() }
    }
}

#[async_trait]
impl Agent for ServerAgent {
    /// An empty card, so that only the server validates a message.
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Ok(Arc::default())
    }

    async fn send(&self, mut request: SendMessageRequest, call: Call) -> Result<Reply, AgentError> {
        let adopted = self.adopted.lock().take();
        if let Some(message) = &mut request.message {
            Ids { task: message.task_id, context: message.context_id } = self.ids.lock().clone();
        }
        let reply = match adopted {
            Some(task) => Reply::of([Update::Task(task)]),
            None => self.remote.send(request, call).await.map_err(as_caller)?,
        };
        let ids = self.ids.clone();
        Ok(Reply {
            updates: reply.updates.inspect_ok(move |update| ids.lock().learn(update)).boxed(),
            ..reply
        })
    }

    fn keeps_tasks(&self) -> bool {
        self.remote.keeps_tasks()
    }

    async fn get_task(&self, id: String, call: Call) -> Result<Task, AgentError> {
        let outcome = self.remote.get_task(id, call).await;
        let mut unreachable_since = self.unreachable_since.lock();
        match &outcome {
            Err(
                error @ (AgentError::Undelivered { .. }
                | AgentError::Throttled { .. }
                | AgentError::Failed(_)
                | AgentError::Broken(_)),
            ) => {
                if unreachable_since.is_none() {
                    note(format_args!("lost the server; trying again for {} s", OUTAGE_TIMEOUT.as_secs()));
                }
                if unreachable_since.get_or_insert_with(Instant::now).elapsed() >= OUTAGE_TIMEOUT {
                    let reason = format!("gave up after {} s: {error}", OUTAGE_TIMEOUT.as_secs());
                    return Err(AgentError::Invalid(reason.into()));
                }
            }
            _ => *unreachable_since = None,
        }
        outcome
    }

    async fn subscribe(&self, id: String, call: Call) -> Result<Reply, AgentError> {
        self.remote.subscribe(id, call).await
    }

    fn is_at(&self, _: &str) -> bool {
        true
    }
}
