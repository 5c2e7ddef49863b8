//! Chooses among an agent's servers.

use std::sync::Arc;

use futures_util::future::join_all;

use super::dns::{ConfiguredUrl, TaskHolder};
use super::endpoint::Endpoint;
use super::replica::Replica;
use crate::agents::{AgentError, Call, Health, ReplicaStatus};

/// Never empty.
pub struct Replicas(Vec<Arc<ConfiguredUrl>>);

impl Replicas {
    pub fn new(urls: Vec<Arc<ConfiguredUrl>>) -> Result<Self, String> {
        for (index, configured) in urls.iter().enumerate() {
            if urls[..index].iter().any(|earlier| earlier.url == configured.url) {
                return Err(format!("the replica {} is given twice", configured.url));
            }
        }
        Ok(Self(urls))
    }

    /// Where a call may go, best first: only to the replica at `endpoint`, if that names one. Never empty.
    pub async fn candidates(&self, endpoint: &str, context: &str) -> Vec<Arc<Replica>> {
        let Some((configured, endpoint)) = self.url_of(endpoint) else {
            return ranked(self.fresh_members().await, context);
        };
        configured.keep_addresses_fresh().await;
        let former = match configured.holder(&endpoint) {
            Some(TaskHolder::Member(replica)) => return ranked(vec![replica], context),
            Some(TaskHolder::Former(replica)) => Some(replica),
            None => None,
        };
        // A server that has left DNS and is gone has handed its tasks to the others, or lost them.
        let former = former.inspect(Replica::probe_if_due).filter(|replica| !replica.is_gone());
        former.into_iter().chain(ranked(configured.members(), context)).collect()
    }

    /// Whether the settings still have the URL of `endpoint`.
    pub fn include(&self, endpoint: &str) -> bool {
        self.url_of(endpoint).is_some()
    }

    /// Whether there is a choice to make, so that it is worth tracking each replica's load.
    pub fn are_several(&self, replica: &Replica) -> bool {
        self.0.len() > 1 || replica.is_pinned
    }

    /// The first answer that `ask` gives, for the replicas in the order of the settings.
    pub fn find<T>(&self, mut ask: impl FnMut(&Arc<Replica>) -> Option<T>) -> Option<T> {
        self.0.iter().find_map(|configured| configured.find(&mut ask))
    }

    /// The replicas to ask for the card that clients get. The order is fixed, so that the card does not change
    /// back and forth during an upgrade.
    pub async fn card_sources(&self) -> Vec<Arc<Replica>> {
        let is_sound = |it: &Replica| it.cards.known().is_some() && it.cards.problem().is_none();
        if let Some(replica) = self.find(|replica| is_sound(replica).then(|| replica.clone())) {
            return vec![replica];
        }
        let mut members = self.fresh_members().await;
        members.sort_by_key(|replica| (replica.cards.problem().is_some(), replica.cards.known().is_none()));
        members
    }

    pub fn status(&self) -> Vec<ReplicaStatus> {
        self.members().iter().map(Replica::status).collect()
    }

    /// `needs_forwarded_headers` if the agent is right to refuse a call that comes from no caller.
    pub async fn probe_all(&self, needs_forwarded_headers: bool) -> Vec<ReplicaStatus> {
        let examine =
            async |replica: Arc<Replica>| match (replica.probe(&Call::default()).await, replica.status()) {
                (Err(error @ AgentError::Credentials(_)), status)
                    if status.health == Health::Up && !needs_forwarded_headers =>
                {
                    ReplicaStatus { health: Health::Degraded, problem: Some(error.to_string()), ..status }
                }
                (_, status) => status,
            };
        join_all(self.fresh_members().await.into_iter().map(examine)).await
    }

    fn url_of<'a>(&self, endpoint: &'a str) -> Option<(&Arc<ConfiguredUrl>, Endpoint<'a>)> {
        let endpoint = Endpoint::parse(endpoint);
        Some((self.0.iter().find(|configured| configured.url == endpoint.url)?, endpoint))
    }

    fn members(&self) -> Vec<Arc<Replica>> {
        self.0.iter().flat_map(|configured| configured.members()).collect()
    }

    async fn fresh_members(&self) -> Vec<Arc<Replica>> {
        for configured in &self.0 {
            configured.keep_addresses_fresh().await;
        }
        self.members()
    }
}

/// Puts the best first. Unhealthy replicas stay at the end, since a probe may show that one is back.
fn ranked(mut replicas: Vec<Arc<Replica>>, context: &str) -> Vec<Arc<Replica>> {
    replicas.iter().for_each(Replica::probe_if_due);
    replicas.sort_by_cached_key(|replica| {
        let rank = match context {
            "" => (replica.load.total(), fastrand::u64(..)),
            // Rendezvous hashing: every node agrees, and a replica that leaves moves only its own conversations.
            _ => (0, u64::MAX - replica.affinity(context)),
        };
        (!replica.takes_new_conversations(), rank)
    });
    replicas
}
