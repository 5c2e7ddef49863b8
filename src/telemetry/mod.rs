//! What a gateway tells about itself: metrics, traces, logs, and the recent past that the console shows.
//!
//! The rest of the gateway reports through three doors: a [`RequestWatch`] for each call, a [`TaskWatch`] for
//! each running task, and [`Telemetry::webhook_attempted`].

mod agent;
mod console;
pub(crate) mod logs;
mod metrics;
mod recent;
mod repeats;
mod request;
mod task;
mod trace;
mod webhooks;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

pub(crate) use metrics::{AgentReadings, Readings};
pub(crate) use recent::{ALL_TRAFFIC, KEPT_FOR, Percentiles, TRAFFIC_SLICE, Tally, address_series};
pub(crate) use request::{Api, RequestFacts, RequestWatch};
pub(crate) use task::TaskWatch;
pub(crate) use webhooks::{Attempt, AttemptOutcome};

use crate::net::Proxy;
use agent::AgentMeters;
use metrics::Metrics;
use trace::Tracer;

/// One gateway's telemetry. The default exports no spans.
#[derive(Default)]
pub(crate) struct Telemetry {
    metrics: Metrics,
    agents: RwLock<HashMap<Arc<str>, Arc<AgentMeters>>>,
    /// The callers that have a label of their own.
    named_callers: RwLock<HashSet<String>>,
    traffic: recent::Traffic,
    attempts: Mutex<webhooks::Attempts>,
    tracer: Option<Arc<Tracer>>,
}

impl Telemetry {
    /// Exports spans if the `OTEL_*` variables ask for it. A mistake in those stops no gateway.
    pub(crate) fn from_env(proxy: Proxy) -> Self {
        let tracer = Tracer::from_env(proxy).unwrap_or_else(|problem| {
            tracing::warn!("spans are not exported: {problem}");
            None
        });
        Self { tracer: tracer.map(Arc::new), ..Self::default() }
    }

    /// Exports the spans that still wait.
    pub(crate) async fn flush(&self) {
        if let Some(tracer) = &self.tracer {
            tracer.clone().flush().await;
        }
    }

    pub(crate) fn tasks_expired(&self, count: usize) {
        self.metrics.expired_tasks.inc_by(count as u64);
    }

    pub(crate) fn retention_ran(&self, has_succeeded: bool) {
        self.metrics.retention_failing.set((!has_succeeded).into());
    }

    /// Only the names of real agents may come here, since each gets its own series.
    fn agent(&self, name: &Arc<str>) -> Arc<AgentMeters> {
        if let Some(meters) = self.agents.read().get(name) {
            return meters.clone();
        }
        let new = || Arc::new(AgentMeters::new(&self.metrics, name.clone()));
        self.agents.write().entry(name.clone()).or_insert_with(new).clone()
    }
}
