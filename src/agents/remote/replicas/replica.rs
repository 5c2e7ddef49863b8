//! One of an agent's servers.

use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::Instant;

use super::health::Health;
use super::load::Load;
use super::place::Place;
use crate::agents::AgentError;
use crate::agents::remote::directory::Directory;

pub(in crate::agents::remote) struct Replica {
    /// Its [`Place`], as tasks remember it.
    pub endpoint: String,
    /// Its own, since replicas differ during an upgrade.
    pub directory: Arc<Directory>,
    pub(super) address: Option<IpAddr>,
    pub(super) is_pinned: bool,
    pub(super) load: Load,
    health: Mutex<Health>,
}

/// What is known of one of an agent's servers.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaStatus {
    /// Its URL without secrets, and its IP address if the name has several.
    pub endpoint: String,
    /// How it is called, such as "JSON-RPC 1.0 at http://review:9999/". `None` until its card has been read.
    pub speaks: Option<String>,
    /// False from when it could not be reached, or its calls kept failing, until it has been found to work.
    pub is_up: bool,
    /// What last went wrong, unless it has worked since.
    pub problem: Option<String>,
}

impl Replica {
    pub(super) fn new(place: Place, directory: Arc<Directory>) -> Arc<Self> {
        let (Place { address, is_pinned, .. }, (load, health)) = (place, Default::default());
        Arc::new(Self { endpoint: place.to_string(), directory, address, is_pinned, load, health })
    }

    /// How much this replica wants a conversation. It is the same on every node.
    pub(super) fn affinity(&self, context: &str) -> u64 {
        let mut bytes = [0; 8];
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.name().as_bytes()).update(b"\n").update(context.as_bytes());
        hasher.finalize_xof().fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    /// Notes how a call went. Among rivals only a probe brings a replica back, so that it cannot flap.
    pub(super) fn note(&self, error: Option<&AgentError>, has_rivals: bool) {
        let mut health = self.health.lock();
        if has_rivals && !health.is_in() {
            return;
        }
        health.note(error, Instant::now);
        if let Some(error) = error.filter(|_| has_rivals && !health.is_in()) {
            drop(health);
            tracing::warn!(replica = self.name(), "a replica is taken out: {}", cause(error));
        }
    }

    /// Whether it takes new conversations.
    pub(in crate::agents::remote) fn is_in(&self) -> bool {
        self.health.lock().is_in()
    }

    /// Whether neither its calls nor its card work.
    pub(super) fn is_gone(self: &Arc<Self>) -> bool {
        self.probe_if_due();
        !self.is_in() && self.directory.problem().is_some()
    }

    /// Calls drive the probes, so an idle agent gets none.
    pub(super) fn probe_if_due(self: &Arc<Self>) {
        if self.health.lock().start_probe(Instant::now) {
            tokio::spawn(self.clone().probe());
        }
    }

    async fn probe(self: Arc<Self>) {
        let outcome = async { self.directory.refresh().await?.probe().await }.await;
        if self.health.lock().end_probe(outcome.is_ok(), Instant::now()) {
            tracing::info!(replica = self.name(), "a replica is back");
        }
    }

    pub(super) fn status(self: &Arc<Self>) -> ReplicaStatus {
        self.probe_if_due();
        let (link, problem, is_in) = (self.directory.known(), self.directory.problem(), self.is_in());
        let lacks_card = link.is_none() && problem.is_some();
        if lacks_card && is_in {
            // No probe would notice that it has stopped refusing the gateway's credentials.
            self.directory.refresh_soon();
        }
        ReplicaStatus {
            endpoint: self.name().to_owned(),
            speaks: link.map(|link| link.route().to_string()),
            is_up: is_in && !lacks_card,
            problem: problem.or_else(|| (!is_in).then(|| "its calls are failing".to_owned())),
        }
    }

    fn name(&self) -> &str {
        if self.is_pinned { &self.endpoint } else { Place::read(&self.endpoint).url }
    }
}

/// An agent's own words may quote a message or a caller's credentials, so a log gets only their kind.
fn cause(error: &AgentError) -> &'static str {
    match error {
        AgentError::Undelivered { .. } => "it cannot be reached, or turns calls away",
        _ => "its answers break off, or are not A2A",
    }
}
