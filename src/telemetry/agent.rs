//! One agent's series, looked up once so that counting is an atomic add.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, AtomicU32};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use prometheus::{Histogram, IntCounter, IntGauge};

use super::metrics::Metrics;
use super::recent::{Series, new_address_series};
use super::request::KINDS_OF_CALL;
use crate::protocol::TaskState;
use crate::task::FailureKind;

/// The states that end a turn, with their labels.
pub(super) const OUTCOMES: [(TaskState, &str); 6] = [
    (TaskState::Completed, "completed"),
    (TaskState::Failed, "failed"),
    (TaskState::Rejected, "rejected"),
    (TaskState::Canceled, "canceled"),
    (TaskState::InputRequired, "input_required"),
    (TaskState::AuthRequired, "auth_required"),
];

pub(super) struct AgentMeters {
    pub name: Arc<str>,
    /// Calls that succeeded. Each series appears with its first call, since most are never used.
    pub answered: [OnceLock<IntCounter>; KINDS_OF_CALL],
    pub open_streams: IntGauge,
    pub running_tasks: IntGauge,
    pub first_event: Histogram,
    pub duration: Histogram,
    /// Turns in a row that became dead letters through the agent's fault.
    pub failures_in_a_row: AtomicU32,
    /// When its latest turn ended, in milliseconds since 1970. Zero before the first.
    pub last_turn: AtomicI64,
    /// By URL.
    pub replicas: RwLock<HashMap<Box<str>, ReplicaMeters>>,
    outcomes: [IntCounter; OUTCOMES.len()],
}

pub(super) struct ReplicaMeters {
    outcomes: [IntCounter; OUTCOMES.len()],
    duration: Histogram,
    pub recent: Series,
}

impl AgentMeters {
    pub(super) fn new(metrics: &Metrics, name: Arc<str>) -> Self {
        for kind in FailureKind::OF_TASKS {
            metrics.dead_letters.with_label_values(&[&*name, &kind.name()]);
        }
        Self {
            answered: [const { OnceLock::new() }; KINDS_OF_CALL],
            open_streams: metrics.open_streams.with_label_values(&[&name]),
            running_tasks: metrics.running_tasks.with_label_values(&[&name]),
            first_event: metrics.first_event.with_label_values(&[&name]),
            duration: metrics.duration.with_label_values(&[&name]),
            failures_in_a_row: AtomicU32::default(),
            last_turn: AtomicI64::default(),
            replicas: RwLock::default(),
            outcomes: OUTCOMES.map(|(_, label)| metrics.outcomes.with_label_values(&[&*name, label])),
            name,
        }
    }

    /// Counts a turn and gives its label, if `state` ends one.
    pub(super) fn count_outcome(&self, state: TaskState) -> Option<&'static str> {
        let index = OUTCOMES.iter().position(|(ending, _)| *ending == state)?;
        self.outcomes[index].inc();
        Some(OUTCOMES[index].1)
    }

    /// Counts the same turn for the replica at `url`.
    pub(super) fn count_at(&self, metrics: &Metrics, url: &str, state: TaskState, seconds: Option<f64>) {
        let count = |replica: &ReplicaMeters| {
            let counters = OUTCOMES.iter().zip(&replica.outcomes);
            counters.filter(|((ending, _), _)| *ending == state).for_each(|(_, counter)| counter.inc());
            seconds.into_iter().for_each(|seconds| replica.duration.observe(seconds));
            replica.recent.count(|tally| tally.count_turn(state, seconds));
        };
        if let Some(replica) = self.replicas.read().get(url) {
            return count(replica);
        }
        let new = ReplicaMeters {
            outcomes: OUTCOMES
                .map(|(_, label)| metrics.replica_outcomes.with_label_values(&[&*self.name, url, label])),
            duration: metrics.replica_duration.with_label_values(&[&*self.name, url]),
            recent: new_address_series(&self.name, url),
        };
        count(self.replicas.write().entry(url.into()).or_insert(new));
    }
}

impl FailureKind {
    const OF_TASKS: [Self; 9] = [
        Self::AgentFailed,
        Self::InDoubt,
        Self::Forgotten,
        Self::TimedOut,
        Self::InvalidResponse,
        Self::Credentials,
        Self::SchemaViolation,
        Self::AgentRemoved,
        Self::Forced,
    ];

    /// As the admin API spells it.
    pub(super) fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}
