//! The metrics, for Prometheus.

use std::time::Duration;

use axum::extract::State;
use axum::response::Response;
use tokio::time::timeout;

use super::Admin;
use super::observed::failing_turns;
use super::reply;
use crate::store::{self, Outbox};
use crate::telemetry::{AgentReadings, Readings};

/// Well within the 10 s that Prometheus waits by default.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(4);

/// The backlog is counted up to here, and over so many receivers, so that a scrape stays cheap in an outage.
const LARGEST_BACKLOG: usize = 10_000;
const COUNTED_RECEIVERS: usize = 100;

pub(super) async fn scrape(State(admin): State<Admin>) -> Response {
    let hosted = admin.engine.agents();
    let names = hosted.iter().map(|hosted| hosted.name.clone());
    let with_several: Vec<_> = names.filter(|name| admin.registry.has_several_addresses(name)).collect();
    let (backlog, mut addresses) = tokio::join!(
        timeout(BACKLOG_TIMEOUT, backlog(admin.engine.store().outbox())),
        admin.registry.addresses(&with_several, BACKLOG_TIMEOUT)
    );
    // By what calls have shown: asking at every scrape would keep an idle agent from scaling to zero.
    let agents = hosted.into_iter().map(|hosted| {
        let replicas = hosted.agent.replicas();
        let is_reachable =
            replicas.is_empty() || replicas.iter().any(|replica| replica.is_up && replica.weight != Some(0));
        let addresses = addresses.remove(&hosted.name).unwrap_or_default().into_iter();
        AgentReadings {
            open_tasks: addresses.filter_map(|address| Some((address.url, address.open_tasks?))).collect(),
            name: hosted.name.clone(),
            is_up: is_reachable && failing_turns(&admin.engine, &hosted).is_none(),
            queued_messages: admin.engine.queue_length(&hosted.name),
        }
    });
    let readings = Readings {
        agents: agents.collect(),
        webhook_backlog: backlog.ok().and_then(Result::ok),
        nodes: admin.engine.nodes(),
    };
    reply::typed("text/plain; version=0.0.4; charset=utf-8", admin.engine.telemetry().render(&readings))
}

async fn backlog(outbox: &dyn Outbox) -> store::Result<usize> {
    let receivers = outbox.receivers().await?;
    // Each of the others has at least one.
    let mut count = receivers.len().saturating_sub(COUNTED_RECEIVERS);
    for receiver in receivers.iter().take(COUNTED_RECEIVERS) {
        count += outbox.queue(receiver, LARGEST_BACKLOG.saturating_sub(count)).await?.len();
    }
    Ok(count)
}
