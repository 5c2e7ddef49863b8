//! The recent requests, failures and latency of all nodes, for the console's overview.

use std::collections::BTreeSet;

use axum::extract::State;
use serde::Serialize;
use serde_json::json;

use super::Admin;
use super::cluster::{NodeReport, slices_of_other_nodes};
use super::observed::trouble_in_recent_calls;
use super::query::Query;
use super::reply::{Json, Reply};
use crate::protocol::Timestamp;
use crate::task::Millis;
use crate::telemetry::{ALL_TRAFFIC, KEPT_FOR, Percentiles, TRAFFIC_SLICE, Tally};

/// The most points that a chart has.
const POINTS: u32 = 60;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Slice {
    start: Timestamp,
    requests: u64,
    errors: u64,
    turns: u64,
    failures: u64,
    first_event: Option<Percentiles>,
    duration: Option<Percentiles>,
}

pub(super) async fn get(State(Admin { engine, .. }): State<Admin>, mut query: Query) -> Reply {
    let [longest, step] = [KEPT_FOR, TRAFFIC_SLICE].map(|millis| (millis / 1000) as u32);
    let seconds = query.number("seconds", 1..=longest)?.unwrap_or(longest);
    query.finish()?;
    let slice_seconds = seconds.div_ceil(POINTS).next_multiple_of(step);
    // Slices are cut by the clock, so that those in the past stay as they are from one look to the next. The last is
    // still filling, so there are at least two, or a short window could be empty just after a request.
    let (length, count) = (Millis::from(slice_seconds) * 1000, seconds.div_ceil(slice_seconds).max(2));
    let first = (engine.now().div_euclid(length) + 1 - Millis::from(count)) * length;

    let series = [ALL_TRAFFIC.to_owned()];
    let (of_others, mut reports) =
        tokio::join!(slices_of_other_nodes(&engine, &series, first), NodeReport::of_other_nodes(&engine));
    let (mut tallies, mut total) = (vec![Tally::default(); count as usize], Tally::default());
    for figures in engine.telemetry().traffic_since(first).into_iter().chain(of_others) {
        // Another node's clock may be a little ahead.
        let index = ((figures.start - first) / length).clamp(0, Millis::from(count - 1));
        tallies[index as usize].add(&Tally::decode(&figures.content).unwrap_or_default());
    }
    tallies.iter().for_each(|tally| total.add(tally));
    let slices = (0..).zip(&tallies).map(|(index, tally)| Slice::new(first + index * length, tally));

    let here = engine.agents().into_iter().filter(|it| trouble_in_recent_calls(&engine, it).is_some());
    let mut unhealthy: BTreeSet<_> = here.map(|hosted| hosted.name.clone()).collect();
    unhealthy.extend(reports.iter().flat_map(|report| report.trouble.keys().cloned()));
    reports.push(NodeReport::of_this_node(&engine));
    Ok(Json(json!({
        "total": Slice::new(first, &total),
        "sliceSeconds": slice_seconds,
        "slices": Vec::from_iter(slices),
        "openStreams": reports.iter().map(|report| report.open_streams).sum::<i64>(),
        "runningTasks": reports.iter().map(|report| report.running_tasks).sum::<i64>(),
        "unhealthyAgents": unhealthy,
        "nodes": engine.nodes().max(reports.len()),
        "reportingNodes": reports.len(),
    })))
}

impl Slice {
    fn new(start: Millis, tally: &Tally) -> Self {
        Self {
            start: Timestamp::from_millis(start),
            requests: tally.requests,
            errors: tally.errors,
            turns: tally.turns(),
            failures: tally.failures(),
            first_event: tally.first_event.percentiles(),
            duration: tally.duration.percentiles(),
        }
    }
}
