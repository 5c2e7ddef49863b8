//! The last hour of the metrics, so that the console's charts are full when it opens.

use std::collections::VecDeque;
use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{HistogramVec, IntCounterVec};
use serde::Serialize;
use tokio::time::{MissedTickBehavior, interval};

use super::Telemetry;
use super::metrics::AGENT_BUCKETS;
use super::request::{ABANDONED, OK};
use crate::protocol::Timestamp;
use crate::task::Millis;

/// Seconds between samples.
const STEP: u32 = 5;

/// In seconds.
pub(crate) const LONGEST_WINDOW: u32 = 3600;

/// How many slices a window is cut into.
const SLICES: u32 = 60;

pub(super) type History = VecDeque<Sample>;

/// How many observations were at or under each of [`AGENT_BUCKETS`], and then how many there were in all.
type Buckets = [u64; AGENT_BUCKETS.len() + 1];

/// Totals since the start, over all agents.
#[derive(Clone, Default)]
pub(super) struct Sample {
    at: Millis,
    requests: u64,
    errors: u64,
    turns: u64,
    failures: u64,
    first_event: Buckets,
    duration: Buckets,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Traffic {
    total: Slice,
    slice_seconds: u32,
    /// Oldest first. The last is still filling.
    slices: Vec<Slice>,
    open_streams: i64,
    running_tasks: i64,
}

/// What happened between two samples.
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

/// In seconds.
#[derive(Debug, PartialEq, Serialize)]
struct Percentiles {
    p50: f64,
    p95: f64,
}

impl Telemetry {
    pub(super) async fn keep_history(&self) {
        let mut ticks = interval(Duration::from_secs(STEP.into()));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let sample = self.sample();
            let mut history = self.history.lock();
            if history.len() == (LONGEST_WINDOW / STEP) as usize {
                history.pop_front();
            }
            history.push_back(sample);
        }
    }

    /// About the last `seconds`, or the time since the start if that is shorter.
    pub(crate) fn traffic(&self, seconds: u32) -> Traffic {
        let slice_seconds = (seconds / SLICES).next_multiple_of(STEP).max(STEP);
        let mut edges: Vec<Sample> = self.history.lock().iter().cloned().collect();
        // Slices are cut by the clock, so that those in the past stay as they are from one look to the next.
        edges.dedup_by_key(|sample| sample.at / (Millis::from(slice_seconds) * 1000));
        edges.drain(..edges.len().saturating_sub(SLICES as usize));
        edges.push(self.sample());
        let agents = self.agents.read();
        Traffic {
            total: Slice::between(&edges[0], &edges[edges.len() - 1]),
            slice_seconds,
            slices: edges.windows(2).map(|pair| Slice::between(&pair[0], &pair[1])).collect(),
            open_streams: agents.values().map(|agent| agent.open_streams.get()).sum(),
            running_tasks: agents.values().map(|agent| agent.running_tasks.get()).sum(),
        }
    }

    fn sample(&self) -> Sample {
        let metrics = &self.metrics;
        let (requests, errors) = count(&metrics.requests, "code", |code| code != OK && code != ABANDONED);
        let (_, refused) = count(&metrics.refusals, "code", |_| true);
        let (turns, failures) = count(&metrics.outcomes, "outcome", |it| matches!(it, "failed" | "rejected"));
        let (first_event, duration) = (buckets(&metrics.first_event), buckets(&metrics.duration));
        let at = jiff::Timestamp::now().as_millisecond();
        Sample {
            at,
            requests: requests + refused,
            errors: errors + refused,
            turns,
            failures,
            first_event,
            duration,
        }
    }
}

/// The sum of all series, and of those whose `label` is bad.
fn count(counters: &IntCounterVec, label: &str, is_bad: fn(&str) -> bool) -> (u64, u64) {
    let (mut all, mut bad) = (0, 0);
    for series in counters.collect().iter().flat_map(prometheus::proto::MetricFamily::get_metric) {
        let value = series.get_counter().get_value() as u64;
        all += value;
        if series.get_label().iter().any(|pair| pair.name() == label && is_bad(pair.value())) {
            bad += value;
        }
    }
    (all, bad)
}

fn buckets(histograms: &HistogramVec) -> Buckets {
    let mut sums = Buckets::default();
    for series in histograms.collect().iter().flat_map(prometheus::proto::MetricFamily::get_metric) {
        let histogram = series.get_histogram();
        let bounded = histogram.get_bucket().iter().map(prometheus::proto::Bucket::cumulative_count);
        sums.iter_mut().zip(bounded.chain([histogram.get_sample_count()])).for_each(|(sum, n)| *sum += n);
    }
    sums
}

impl Slice {
    fn between(from: &Sample, to: &Sample) -> Self {
        let percentiles = |from: &Buckets, to: &Buckets| {
            Percentiles::of(&std::array::from_fn(|index| to[index].saturating_sub(from[index])))
        };
        Self {
            start: Timestamp::from_millis(from.at),
            requests: to.requests.saturating_sub(from.requests),
            errors: to.errors.saturating_sub(from.errors),
            turns: to.turns.saturating_sub(from.turns),
            failures: to.failures.saturating_sub(from.failures),
            first_event: percentiles(&from.first_event, &to.first_event),
            duration: percentiles(&from.duration, &to.duration),
        }
    }
}

impl Percentiles {
    /// Interpolated within a bucket, as Prometheus does, so that both give the same figure.
    fn of([bounded @ .., total]: &Buckets) -> Option<Self> {
        let at = |share: f64| {
            let (rank, mut floor, mut below) = (share * *total as f64, 0.0, 0.0);
            for (ceiling, count) in AGENT_BUCKETS.into_iter().zip(bounded.map(|count| count as f64)) {
                if count >= rank {
                    return floor + (ceiling - floor) * (rank - below) / (count - below);
                }
                (floor, below) = (ceiling, count);
            }
            floor
        };
        (*total > 0).then(|| Self { p50: at(0.5), p95: at(0.95) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_interpolated_and_stop_at_the_last_bucket() {
        let telemetry = Telemetry::default();
        let percentiles = || Percentiles::of(&buckets(&telemetry.metrics.duration));
        assert_eq!(percentiles(), None);
        for (agent, seconds) in [("a", 6.0), ("b", 7.0), ("b", 1e6)] {
            telemetry.agent(&agent.into()).duration.observe(seconds);
        }
        assert_eq!(percentiles(), Some(Percentiles { p50: 8.75, p95: 3600.0 }));
    }

    #[test]
    fn a_window_holds_only_its_own_slices() {
        let telemetry = Telemetry::default();
        let sample = |step: u64| Sample { at: step as Millis * 5000, turns: step * 2, ..Sample::default() };
        telemetry.history.lock().extend((0..720).map(sample));
        let Traffic { slices, slice_seconds, .. } = telemetry.traffic(900);
        assert_eq!((slices.len(), slice_seconds), (60, 15));
        assert_eq!((slices[0].start, slices[0].turns), (Timestamp::from_millis(2_700_000), 6));
    }
}
