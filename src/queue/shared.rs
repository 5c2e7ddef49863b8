//! What the messages that wait for one agent share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::pacer::Pacer;
use super::waiting::WaitList;
use crate::agents::AgentError;
use crate::task::{ClientMessage, HeaderDigests, Owner};

#[derive(Default)]
pub struct AgentQueue {
    pub waiting: WaitList,
    /// Only destinations that have had trouble have one.
    pacers: Mutex<HashMap<PacerKey, Arc<Pacer>>>,
    /// The slots of the agent's `concurrency`, with how many there are.
    slots: Mutex<Option<(usize, Arc<Semaphore>)>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum PacerKey {
    /// A replica, by its endpoint. Empty for messages that any replica may take.
    Replica(String),
    /// The rate limit that the agent keeps for one caller's forwarded credentials.
    Credentials(Arc<str>, HeaderDigests),
}

/// Where a message goes, and under whose credentials.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub endpoint: &'a str,
    pub owner: &'a Owner,
    pub message: &'a ClientMessage,
}

impl Destination<'_> {
    fn replica(self) -> PacerKey {
        PacerKey::Replica(self.endpoint.to_owned())
    }

    fn credentials(self) -> Option<PacerKey> {
        let key = || PacerKey::Credentials(self.owner.caller.clone(), self.message.forwarded.clone());
        self.message.needs_credentials.then(key)
    }
}

impl AgentQueue {
    /// The pacers that a message must pass, in order. Usually there are none.
    pub fn pacers(&self, to: Destination) -> Vec<Arc<Pacer>> {
        let pacers = self.pacers.lock();
        if pacers.is_empty() {
            return Vec::new();
        }
        to.credentials()
            .into_iter()
            .chain([to.replica()])
            .filter_map(|key| pacers.get(&key).cloned())
            .collect()
    }

    /// Makes the next queued message wait for a probe, and its successors for the ramp.
    pub fn require_probe(&self, to: Destination) {
        self.pacer(to.replica());
    }

    pub fn note_not_delivered(&self, to: Destination, error: &AgentError) {
        let own_limit = to.credentials().filter(|_| matches!(error, AgentError::Throttled { .. }));
        self.pacer(own_limit.unwrap_or_else(|| to.replica())).note_not_delivered(error);
    }

    pub fn note_delivered(&self, to: Destination) {
        let mut pacers = self.pacers.lock();
        if pacers.is_empty() {
            return;
        }
        for key in to.credentials().into_iter().chain([to.replica()]) {
            match pacers.get(&key) {
                Some(pacer) if has_waiters(pacer) => pacer.note_delivered(),
                _ => _ = pacers.remove(&key),
            }
        }
    }

    /// When the limit changes, turns under way keep their slots in the old semaphore.
    pub fn slots(&self, limit: usize) -> Arc<Semaphore> {
        let mut slots = self.slots.lock();
        slots.take_if(|(made_for, _)| *made_for != limit);
        slots
            .get_or_insert_with(|| (limit, Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)))))
            .1
            .clone()
    }

    fn pacer(&self, key: PacerKey) -> Arc<Pacer> {
        let mut pacers = self.pacers.lock();
        if pacers.len() == pacers.capacity() {
            pacers.retain(|_, pacer| has_waiters(pacer) || !pacer.is_stale());
        }
        pacers.entry(key).or_default().clone()
    }
}

fn has_waiters(pacer: &Arc<Pacer>) -> bool {
    Arc::strong_count(pacer) > 1
}
