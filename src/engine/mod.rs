//! The task engine: every rule of the protocol, on any store, for any agent.
//!
//! A request either reads a task's log ([`reader`]) or asks its one writer ([`runner`]) to add to it. The
//! runner decides nothing: it feeds a pure [`machine`] and carries out what that asks for.

mod clock;
mod context;
mod hosted;
mod live;
mod machine;
mod reader;
mod retention;
mod retry;
mod runner;
mod schema;
mod send;
mod steps;
mod tasks;
#[cfg(test)]
mod tests;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use hosted::{Hosted, Policy};
pub(crate) use schema::Schemas;
pub(crate) use steps::{Step, Steps};

use crate::protocol::{AgentCard, Dialect, Error, ErrorKind, Result, TaskPushNotificationConfig, validate};
use crate::store::{Head, Store, StoreError};
use crate::task::{Millis, Owner, Position, TaskId};
use clock::Clock;
use live::Live;

/// Open tasks that are read back at once after a start. Few, so that requests are not kept from the store.
const RESUMED_AT_ONCE: usize = 2;

pub(crate) type WebhookCheck = dyn Fn(&TaskPushNotificationConfig) -> Result<(), String> + Send + Sync;

pub(crate) struct Settings {
    pub agents: Vec<Hosted>,
    /// How long idle tasks are kept, for agents that have no retention of their own.
    pub retention: Duration,
    /// Says why a webhook may not be registered.
    pub check_webhook: Arc<WebhookCheck>,
}

impl Settings {
    pub(crate) const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
}

/// Who asks, and the service parameters of the request.
#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub owner: Owner,
    pub dialect: Dialect,
    pub extensions: Vec<String>,
    /// The last event that a subscriber has seen.
    pub resume_after: Option<Position>,
    /// The task id that an A2A 0.1 client chose. It stands in for the one in the request.
    pub task_alias: Option<String>,
}

impl Caller {
    pub(crate) fn new(owner: Owner) -> Self {
        Self { owner, dialect: Dialect::V1, extensions: Vec::new(), resume_after: None, task_alias: None }
    }

    /// The task that the request's `field` names.
    fn task_id(&self, field: &str, id: &str) -> Result<TaskId> {
        let id = self.task_alias.as_deref().unwrap_or(id);
        validate::required_id(field, id)?;
        match self.task_alias {
            Some(_) => Ok(TaskId::chosen(&self.owner, id)),
            None => TaskId::parse(id).ok_or_else(Error::task_not_found),
        }
    }
}

/// The answer to a send, with what its headers say.
pub(crate) struct Answer<T> {
    pub value: T,
    /// The message was a retry, and joined its first attempt.
    pub replayed: bool,
    /// The extensions that the agent activated.
    pub extensions: Vec<String>,
}

/// A handle on the engine. Dropping one of its futures or streams never affects a task.
#[derive(Clone)]
pub(crate) struct Engine(Arc<Shared>);

struct Shared {
    store: Arc<dyn Store>,
    agents: BTreeMap<Arc<str>, Arc<Hosted>>,
    retention: Duration,
    check_webhook: Arc<WebhookCheck>,
    clock: Clock,
    live: Live,
    runners: TaskTracker,
    stopping: CancellationToken,
}

impl Engine {
    pub(crate) fn new(store: Arc<dyn Store>, settings: Settings) -> Self {
        let agents = settings.agents.into_iter().map(|hosted| (hosted.name.clone(), Arc::new(hosted)));
        Self(Arc::new(Shared {
            store,
            agents: agents.collect(),
            retention: settings.retention,
            check_webhook: settings.check_webhook,
            clock: Clock::new(),
            live: Live::default(),
            runners: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Re-attaches the open tasks and starts expiring idle ones, both in the background.
    pub(crate) async fn start(&self) -> Result<()> {
        let open = self.store().active_tasks().await?;
        let engine = self.clone();
        tokio::spawn(self.0.stopping.clone().run_until_cancelled_owned(async move {
            let resume = |task| engine.resume(task);
            let resuming = stream::iter(open).map(resume).buffer_unordered(RESUMED_AT_ONCE).count();
            tokio::join!(resuming, engine.expire_forever());
        }));
        Ok(())
    }

    /// Stops every runner once it has stored what it holds, then ends the calls that still wait.
    pub(crate) async fn shutdown(&self) {
        self.0.stopping.cancel();
        self.0.live.stop_runners();
        self.0.runners.close();
        self.0.runners.wait().await;
        self.0.live.end_readers();
    }

    pub(crate) fn agents(&self) -> Vec<Arc<Hosted>> {
        self.0.agents.values().cloned().collect()
    }

    pub(crate) fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    pub(crate) fn now(&self) -> Millis {
        self.0.clock.now()
    }

    /// The agent's card with the gateway's capabilities. Addresses and security are the bindings' to add.
    pub(crate) async fn card(&self, agent: &str) -> Result<AgentCard> {
        self.hosted(agent)?.card().await
    }

    /// No card claims an extended one, since there is no authentication to earn it.
    pub(crate) async fn extended_card(&self, caller: &Caller) -> Result<AgentCard> {
        self.card(&caller.owner.agent).await?;
        Err(Error::new(ErrorKind::UnsupportedOperation, "this agent has no extended card"))
    }

    pub(crate) async fn has_task(&self, owner: &Owner, task: TaskId) -> Result<bool> {
        Ok(self.head_if_owned(owner, task).await?.is_some())
    }

    fn hosted(&self, agent: &str) -> Result<&Arc<Hosted>> {
        self.0.agents.get(agent).ok_or_else(|| {
            Error::new(
                ErrorKind::AgentNotFound,
                format!("there is no agent {agent:?}; GET /agents lists them"),
            )
        })
    }

    /// The one door to a stored task, so that someone else's answers exactly as a missing one does.
    async fn head_if_owned(&self, owner: &Owner, task: TaskId) -> Result<Option<Head>> {
        self.hosted(&owner.agent)?;
        Ok(self.store().head(task).await?.filter(|head| head.owner == *owner))
    }

    /// The caller's task that the request's `field` names.
    async fn head(&self, caller: &Caller, field: &str, id: &str) -> Result<Head> {
        self.hosted(&caller.owner.agent)?;
        let task = caller.task_id(field, id)?;
        self.head_if_owned(&caller.owner, task).await?.ok_or_else(Error::task_not_found)
    }
}

/// Clients learn that the store is away; only the log says why.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a request was refused");
        unavailable("the gateway cannot use its store right now; try again")
    }
}

fn unavailable(message: &str) -> Error {
    Error { retry_after: Some(Duration::from_secs(1)), ..Error::new(ErrorKind::Unavailable, message) }
}

fn shutting_down() -> Error {
    unavailable("the gateway is shutting down; tasks go on when it is back, so repeat the request")
}
