//! The task engine: every rule of the protocol, on any store, for any agent.
//!
//! A request either reads a task's log ([`reader`]) or asks its one writer ([`runner`]) to add to it. The
//! runner decides nothing: it feeds a pure [`machine`] and carries out what that asks for.

mod admit;
mod caller;
mod clock;
mod context;
mod hosted;
mod live;
mod machine;
mod quota;
mod reader;
mod requests;
mod resting;
mod retention;
mod retry;
mod runner;
mod schema;
mod send;
mod steps;
mod tasks;
#[cfg(test)]
mod tests;
mod upkeep;
mod webhooks;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use caller::Caller;
pub(crate) use hosted::{Hosted, Policy};
pub(crate) use quota::Limits;
pub(crate) use schema::Schemas;
pub(crate) use steps::{Step, Steps};
pub(crate) use tasks::{page_token, read_page_token};

use crate::protocol::{AgentCard, Error, ErrorKind, Result, TaskPushNotificationConfig, validate};
use crate::store::{Cluster, Head, Store, StoreError, Vault};
use crate::task::{Millis, Owner, Position, TaskId};
use crate::telemetry::Telemetry;
use clock::Clock;
use live::Live;
use quota::Quotas;
use resting::Resting;

pub(crate) type WebhookCheck = dyn Fn(&TaskPushNotificationConfig) -> Result<(), String> + Send + Sync;

pub(crate) struct Settings {
    pub agents: Vec<Arc<Hosted>>,
    /// How long idle tasks are kept, for agents that have no retention of their own.
    pub retention: Duration,
    /// How long a stopping gateway waits for a call that could not be re-attached.
    pub drain: Duration,
    pub limits: Limits,
    /// Whether callers can prove who they are, which an extended card calls for.
    pub authenticates: bool,
    /// Says why a webhook may not be registered.
    pub check_webhook: Arc<WebhookCheck>,
    pub vault: Vault,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agents: Vec::new(),
            retention: Self::RETENTION,
            // Within the 30 s that Kubernetes allows by default.
            drain: Duration::from_secs(20),
            limits: Limits::default(),
            authenticates: false,
            check_webhook: Arc::new(|_| Ok(())),
            vault: Vault::default(),
        }
    }
}

impl Settings {
    pub(crate) const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);

    fn sorted(mut self) -> Arc<Self> {
        self.agents.sort_by(|a, b| a.name.cmp(&b.name));
        Arc::new(self)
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
    settings: RwLock<Arc<Settings>>,
    telemetry: Arc<Telemetry>,
    clock: Clock,
    live: Live,
    resting: Resting,
    quotas: Quotas,
    /// Tasks that may or may not have been stored.
    doubtful: Mutex<HashMap<TaskId, Position>>,
    has_doubts: Notify,
    runners: TaskTracker,
    stopping: CancellationToken,
    stopped: CancellationToken,
}

impl Engine {
    pub(crate) fn new(store: Arc<dyn Store>, settings: Settings, telemetry: Arc<Telemetry>) -> Self {
        Self(Arc::new(Shared {
            store,
            settings: settings.sorted().into(),
            telemetry,
            clock: Clock::new(),
            live: Live::default(),
            resting: Resting::default(),
            quotas: Quotas::default(),
            doubtful: Mutex::default(),
            has_doubts: Notify::new(),
            runners: TaskTracker::new(),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
        }))
    }

    /// Takes effect for new turns. A turn under way ends with the agent and the policy that it began with.
    pub(crate) fn reconfigure(&self, settings: Settings) {
        *self.0.settings.write() = settings.sorted();
    }

    /// Re-attaches the open tasks and starts the upkeep, both in the background.
    pub(crate) async fn start(&self) -> Result<()> {
        // In a cluster, open tasks are adopted instead: most have a node already.
        let open =
            if self.store().cluster().is_none() { self.store().active_tasks().await? } else { Vec::new() };
        let engine = self.clone();
        tokio::spawn(self.0.stopping.clone().run_until_cancelled_owned(async move {
            let adopting = OptionFuture::from(engine.store().cluster().map(|c| engine.adopt_forever(c)));
            tokio::join!(
                engine.resume_all(open),
                adopting,
                engine.settle_doubts_forever(),
                engine.expire_forever()
            );
        }));
        let engine = self.clone();
        tokio::spawn(self.0.stopped.clone().run_until_cancelled_owned(async move {
            if let Some(cluster) = engine.store().cluster() {
                tokio::join!(engine.hear_forever(cluster), engine.catch_up_forever(cluster));
            }
        }));
        Ok(())
    }

    /// Hands every task over once what it holds is stored, then ends the calls that still wait.
    pub(crate) async fn shutdown(&self) {
        self.0.stopping.cancel();
        self.0.live.stop_runners();
        self.0.runners.close();
        self.0.runners.wait().await;
        self.0.live.end_readers();
        self.0.stopped.cancel();
        if let Some(cluster) = self.store().cluster() {
            // If this fails, the leases lapse by themselves.
            let _ = cluster.leave().await;
        }
    }

    /// By name.
    pub(crate) fn agents(&self) -> Vec<Arc<Hosted>> {
        self.settings().agents.clone()
    }

    /// How many gateways share the store.
    pub(crate) fn nodes(&self) -> usize {
        self.store().cluster().map_or(1, Cluster::nodes)
    }

    pub(crate) fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    pub(crate) fn telemetry(&self) -> &Arc<Telemetry> {
        &self.0.telemetry
    }

    pub(crate) fn now(&self) -> Millis {
        self.0.clock.now()
    }

    /// The agent's card with the gateway's capabilities. Addresses and security are the bindings' to add.
    pub(crate) async fn card(&self, agent: &str) -> Result<AgentCard> {
        self.hosted(agent)?.card(self.settings().authenticates).await
    }

    /// The agent's own extended card, treated like its public one.
    pub(crate) async fn extended_card(&self, caller: &Caller) -> Result<AgentCard> {
        let card = self.card(&caller.owner.agent).await?;
        if !card.capabilities.is_some_and(|capabilities| capabilities.extended_agent_card()) {
            return Err(Error::new(ErrorKind::UnsupportedOperation, "this agent has no extended card"));
        }
        if !caller.is_authenticated() {
            return Err(Error::new(ErrorKind::Unauthenticated, "the extended card needs credentials"));
        }
        self.hosted(&caller.owner.agent)?.extended_card(caller).await
    }

    /// Whether new work would be taken: the gateway is not stopping, and its store answers.
    pub(crate) async fn probe(&self) -> Result<()> {
        if self.0.stopping.is_cancelled() {
            return Err(shutting_down());
        }
        Ok(self.store().head(TaskId(uuid::Uuid::nil())).await.map(drop)?)
    }

    pub(crate) fn hosted(&self, agent: &str) -> Result<Arc<Hosted>> {
        let agents = &self.0.settings.read().agents;
        let index = agents.binary_search_by(|hosted| (*hosted.name).cmp(agent)).map_err(|_| {
            Error::new(
                ErrorKind::AgentNotFound,
                format!("there is no agent {agent:?}; GET /agents lists them"),
            )
        })?;
        Ok(agents[index].clone())
    }

    /// Lets go of all that is in memory of a task that was erased.
    fn forget(&self, task: TaskId) {
        self.0.live.forget(task);
        self.0.resting.forget(task);
    }

    fn settings(&self) -> Arc<Settings> {
        self.0.settings.read().clone()
    }

    /// The one door to a stored task, so that someone else's answers exactly as a missing one does.
    async fn head_if_owned(&self, owner: &Owner, task: TaskId) -> Result<Option<Head>> {
        self.hosted(&owner.agent)?;
        Ok(self.store().head(task).await?.filter(|head| head.owner == *owner))
    }

    /// The caller's task that the request's `field` names.
    async fn head(&self, caller: &Caller, field: &str, id: &str) -> Result<Head> {
        self.hosted(&caller.owner.agent)?;
        validate::required_id(field, caller.task_alias.as_deref().unwrap_or(id))?;
        let task = match &caller.task_alias {
            Some(name) => self
                .store()
                .claimed(retry::alias_key(&caller.namespace(), name))
                .await?
                .map(|first| first.task),
            None => TaskId::parse(id),
        };
        let task = task.ok_or_else(Error::task_not_found)?;
        let head = self.head_if_owned(&caller.owner, task).await?.ok_or_else(Error::task_not_found)?;
        self.lend_credentials(caller, &head);
        Ok(head)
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
