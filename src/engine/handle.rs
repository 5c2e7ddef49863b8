//! The engine's shared state. The other files add their operations to [`Engine`].

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::agents::{AgentFinder, HostedAgents};
use super::caller::Caller;
use super::clock::{self, Now, WallClock};
use super::live::{LiveTasks, shutting_down};
use super::open_turns::OpenTurns;
use super::parked::ParkedTaskCache;
use super::settings::Settings;
use super::shutdown::Shutdown;
use crate::agents::{HostedAgent, Policy};
use crate::files::Presenter;
use crate::protocol::{Error, ErrorKind, Result};
use crate::queue::{AgentQueue, AgentStatus};
use crate::quota::{Quotas, StartGate};
use crate::store::{Storage, Store};
use crate::task::{Lineage, Millis, Position, TaskId};
use crate::telemetry::Telemetry;
use crate::usage::Usage;

/// A handle on the engine. Dropping one of its futures or streams never affects a task.
#[derive(Clone)]
pub(crate) struct Engine(Arc<EngineState>);

pub(crate) struct EngineState {
    storage: Storage,
    settings: RwLock<Arc<Settings>>,
    agents: RwLock<HostedAgents>,
    /// Weak, since the finder holds the engine.
    pub(crate) finder: OnceLock<Weak<dyn AgentFinder>>,
    telemetry: Arc<Telemetry>,
    wall_clock: WallClock,
    /// By agent. They outlive a reload.
    queues: RwLock<HashMap<Arc<str>, Arc<AgentQueue>>>,
    pub(super) live: LiveTasks,
    pub(crate) open_turns: OpenTurns,
    /// Told when an append that may have left a [`Cascade`](crate::store::Cascade) is stored.
    pub(crate) has_cascade: Notify,
    pub(super) parked: ParkedTaskCache,
    pub(crate) quotas: Quotas,
    pub(crate) usage: Usage,
    pub(crate) start_gate: StartGate,
    /// New tasks whose first append was reported as failed and may yet have gone through, each with the end of
    /// that append. While the log ends there, the task's message has not been sent.
    pub(super) unconfirmed: Mutex<HashMap<TaskId, Position>>,
    pub(super) has_unconfirmed: Notify,
    pub(super) has_new_settings: Notify,
    pub(super) runners: TaskTracker,
    pub(super) has_resumed: CancellationToken,
    pub(crate) stages: Shutdown,
}

impl Deref for Engine {
    type Target = EngineState;

    fn deref(&self) -> &EngineState {
        &self.0
    }
}

impl Engine {
    pub(crate) fn new(storage: Storage, settings: Settings, telemetry: Arc<Telemetry>) -> Self {
        Self::with_clock(storage, settings, telemetry, clock::system())
    }

    pub(super) fn with_clock(
        storage: Storage,
        settings: Settings,
        telemetry: Arc<Telemetry>,
        wall_clock: WallClock,
    ) -> Self {
        let engine = Self(Arc::new(EngineState {
            storage,
            settings: RwLock::default(),
            agents: RwLock::default(),
            finder: OnceLock::new(),
            telemetry,
            wall_clock,
            queues: RwLock::default(),
            live: LiveTasks::default(),
            open_turns: OpenTurns::default(),
            has_cascade: Notify::new(),
            parked: ParkedTaskCache::default(),
            quotas: Quotas::default(),
            usage: Usage::default(),
            start_gate: StartGate::default(),
            unconfirmed: Mutex::default(),
            has_unconfirmed: Notify::new(),
            has_new_settings: Notify::new(),
            runners: TaskTracker::new(),
            has_resumed: CancellationToken::new(),
            stages: Shutdown::default(),
        }));
        engine.reconfigure(settings);
        engine
    }

    pub(crate) fn reconfigure(&self, settings: Settings) {
        self.storage.budget.set_limit(settings.limits.in_flight);
        *self.0.settings.write() = Arc::new(settings);
        self.has_new_settings.notify_one();
    }

    /// Adds or replaces an agent, for new and queued messages. A turn under way ends with the settings that it began with.
    pub(crate) fn put_agent(&self, hosted: &Arc<HostedAgent>) {
        self.0.agents.write().put(hosted.clone());
        if let Some(queue) = self.known_queue(&hosted.name) {
            queue.reconfigure(&hosted.policy, self.nodes());
        }
        if hosted.policy.retention.is_some() {
            self.has_new_settings.notify_one();
        }
    }

    /// Its queued messages fail. A turn under way goes on to its end.
    pub(crate) fn remove_agent(&self, name: &str) {
        let agents = &mut *self.0.agents.write();
        let removed = agents.take(name);
        agents.removed.extend(removed);
        if let Some(queue) = self.known_queue(name) {
            queue.reconfigure(&Policy::default(), self.nodes());
        }
        self.has_new_settings.notify_one();
    }

    /// Its queued messages wait until it is put again or removed. A turn under way goes on to its end.
    pub(crate) fn disable_agent(&self, name: &Arc<str>) {
        let agents = &mut *self.0.agents.write();
        let disabled = agents.take(name);
        agents.removed.extend(disabled);
        agents.disabled.insert(name.clone());
        self.has_new_settings.notify_one();
    }

    pub(super) fn agent_status(&self, name: &str) -> AgentStatus {
        let agents = self.0.agents.read();
        match agents.by_name.get(name) {
            Some(hosted) => AgentStatus::Served(hosted.clone()),
            None if agents.disabled.contains(name) => AgentStatus::Disabled,
            None => AgentStatus::Removed,
        }
    }

    /// By name.
    pub(crate) fn agents(&self) -> Vec<Arc<HostedAgent>> {
        self.0.agents.read().by_name.values().cloned().collect()
    }

    pub(super) fn take_removed_agents(&self) -> Vec<Arc<HostedAgent>> {
        std::mem::take(&mut self.0.agents.write().removed)
    }

    /// Whether some agent has this caller as its `calls_as`.
    pub(crate) fn is_agents_caller(&self, caller: &str) -> bool {
        self.0.agents.read().callers.contains_key(caller)
    }

    pub(crate) fn hosted(&self, agent: &str) -> Result<Arc<HostedAgent>> {
        self.0.agents.read().by_name.get(agent).cloned().ok_or_else(|| {
            Error::new(
                ErrorKind::AgentNotFound,
                format!("there is no agent {agent:?}; GET /agents lists them"),
            )
        })
    }

    /// The agent for a task at `endpoint`, even if that address has left its settings.
    pub(super) async fn hosted_at(&self, agent: &str, endpoint: &str) -> Result<Option<Arc<HostedAgent>>> {
        let known = self.hosted(agent).ok().filter(|it| endpoint.is_empty() || it.agent.is_at(endpoint));
        match (known, self.finder.get().and_then(Weak::upgrade)) {
            (None, Some(finder)) => finder.find(agent, endpoint).await,
            (known, _) => Ok(known),
        }
    }

    /// With no other node to take them, new tasks would keep a drain from ending. A task below an open one is part of
    /// the work that the drain waits for.
    pub(super) fn check_takes_work(&self, lineage: Option<&Arc<Lineage>>) -> Result<()> {
        let is_child = lineage.is_some_and(|lineage| lineage.as_child().is_some());
        if self.is_draining_alone() && !is_child { Err(shutting_down()) } else { Ok(()) }
    }

    pub(super) fn is_draining_alone(&self) -> bool {
        self.stages.draining.is_cancelled() && self.nodes() == 1
    }

    /// The default one for an agent that has left the settings.
    pub(crate) fn policy(&self, agent: &str) -> Arc<Policy> {
        self.hosted(agent).map(|hosted| hosted.policy.clone()).unwrap_or_default()
    }

    /// Presents one of the caller's tasks.
    pub(super) fn presenter(&self, caller: &Caller, task: TaskId) -> Presenter {
        let (storage, policy) = (self.storage.clone(), self.policy(&caller.owner.agent));
        Presenter {
            storage,
            task,
            policy,
            base_url: caller.base_url.clone(),
            inline_files: caller.inline_files,
            reservation: caller.reservation.clone(),
        }
    }

    /// How many gateways share the store.
    pub(crate) fn nodes(&self) -> usize {
        self.store().nodes()
    }

    pub(crate) fn store(&self) -> &Arc<dyn Store> {
        &self.0.storage.store
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.0.storage
    }

    pub(crate) fn telemetry(&self) -> &Arc<Telemetry> {
        &self.0.telemetry
    }

    /// How many messages wait in the agent's queue on this node.
    pub(crate) fn queue_length(&self, agent: &Arc<str>) -> usize {
        self.known_queue(agent).map_or(0, |queue| queue.waiting.queue_length())
    }

    pub(crate) fn now(&self) -> Millis {
        (self.wall_clock)()
    }

    pub(super) fn both_clocks(&self) -> Now {
        Now { instant: Instant::now(), wall: self.now() }
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.0.settings.read().clone()
    }

    pub(super) fn queue(&self, agent: &Arc<str>) -> Arc<AgentQueue> {
        let known = self.known_queue(agent);
        known.unwrap_or_else(|| self.queues.write().entry(agent.clone()).or_default().clone())
    }

    fn known_queue(&self, agent: &str) -> Option<Arc<AgentQueue>> {
        self.queues.read().get(agent).cloned()
    }

    /// Drops all that is in memory of a task that was erased.
    pub(super) fn note_erased(&self, task: TaskId) {
        self.live.note_erased(task);
        self.parked.remove(task);
    }
}
