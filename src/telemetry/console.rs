//! What the console reads of this node's telemetry.

use std::sync::atomic::Ordering::Relaxed;

use super::Telemetry;
use crate::store::Figures;
use crate::task::Millis;

impl Telemetry {
    /// The slices of [all traffic](super::ALL_TRAFFIC) that have changed since `time`.
    pub(crate) fn traffic_since(&self, time: Millis) -> Vec<Figures> {
        self.traffic.0.changed_since(time)
    }

    /// The same for the series of each of an agent's [addresses](super::address_series).
    pub(crate) fn turns_since(&self, agent: &str, time: Millis) -> Vec<Figures> {
        let Some(meters) = self.agents.read().get(agent).cloned() else { return Vec::new() };
        meters.replicas.read().values().flat_map(|replica| replica.recent.changed_since(time)).collect()
    }

    /// When the agent's latest turn on this node ended.
    pub(crate) fn last_turn(&self, agent: &str) -> Option<Millis> {
        self.agents.read().get(agent).map(|meters| meters.last_turn.load(Relaxed)).filter(|time| *time > 0)
    }

    /// How many of the agent's latest turns on this node have failed in a row.
    pub(crate) fn failures_in_a_row(&self, agent: &str) -> u32 {
        self.agents.read().get(agent).map_or(0, |meters| meters.failures_in_a_row.load(Relaxed))
    }

    pub(crate) fn open_streams(&self) -> i64 {
        self.agents.read().values().map(|agent| agent.open_streams.get()).sum()
    }

    pub(crate) fn running_tasks(&self) -> i64 {
        self.agents.read().values().map(|agent| agent.running_tasks.get()).sum()
    }
}
