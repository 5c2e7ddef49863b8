//! What was counted in one span of time. Tallies add up, over time and over nodes, with no loss of accuracy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sketches_ddsketch::{Config, DDSketch};

use crate::protocol::TaskState;
use crate::telemetry::agent::OUTCOMES;

/// The most by which a percentile is off, as a share of its value.
const RELATIVE_ERROR: f64 = 0.01;

/// Enough for that accuracy from [`SHORTEST`] to years.
const BINS: u32 = 2048;

/// In seconds. A shorter time counts as zero.
const SHORTEST: f64 = 1e-5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub requests: u64,
    /// The requests that were answered with an error.
    pub errors: u64,
    /// Turns, in the order of [`OUTCOMES`].
    outcomes: [u64; OUTCOMES.len()],
    /// From a message's arrival to the agent's first answer.
    pub first_event: Durations,
    /// From a message's arrival to the end of its turn.
    pub duration: Durations,
}

/// A histogram of times. It takes no memory while it is empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Durations(Option<Box<DDSketch>>);

/// In seconds.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Percentiles {
    p50: f64,
    p95: f64,
    p99: f64,
}

impl Tally {
    pub(in crate::telemetry) fn count_turn(&mut self, state: TaskState, seconds: Option<f64>) {
        if let Some(index) = OUTCOMES.iter().position(|(ending, _)| *ending == state) {
            self.outcomes[index] += 1;
        }
        seconds.into_iter().for_each(|seconds| self.duration.record(seconds));
    }

    pub(crate) fn turns(&self) -> u64 {
        self.outcomes.iter().sum()
    }

    /// The turns that failed or were rejected.
    pub(crate) fn failures(&self) -> u64 {
        let counts = OUTCOMES.iter().zip(self.outcomes);
        let failed =
            counts.filter(|((state, _), _)| matches!(state, TaskState::Failed | TaskState::Rejected));
        failed.map(|(_, count)| count).sum()
    }

    /// By the labels that the metrics use.
    pub(crate) fn outcomes(&self) -> BTreeMap<&'static str, u64> {
        OUTCOMES.iter().map(|(_, label)| *label).zip(self.outcomes).collect()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.errors += other.errors;
        self.outcomes.iter_mut().zip(other.outcomes).for_each(|(count, more)| *count += more);
        self.first_event.add(&other.first_event);
        self.duration.add(&other.duration);
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        cbor4ii::serde::to_vec(Vec::new(), self).expect("a Vec takes any write")
    }

    /// `None` for one that a node of another version has written differently.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        cbor4ii::serde::from_slice(bytes).ok()
    }
}

impl Durations {
    pub(in crate::telemetry) fn record(&mut self, seconds: f64) {
        self.sketch().add(seconds);
    }

    pub(crate) fn percentiles(&self) -> Option<Percentiles> {
        let sketch = self.0.as_ref()?;
        let count = sketch.count() as f64;
        // The shortest time that at least this share of all are within. The library rounds the rank down instead, by
        // which the 99th percentile of two turns would be the quicker one.
        let at = |share: f64| {
            let index = (share * count).ceil() - 1.0;
            sketch.quantile(((index + 0.5) / (count - 1.0)).min(1.0)).ok().flatten()
        };
        Some(Percentiles { p50: at(0.5)?, p95: at(0.95)?, p99: at(0.99)? })
    }

    fn add(&mut self, other: &Self) {
        if let Some(other) = &other.0 {
            // This fails only for a sketch from a node of another version, which has another accuracy.
            _ = self.sketch().merge(other);
        }
    }

    fn sketch(&mut self) -> &mut DDSketch {
        self.0.get_or_insert_with(|| DDSketch::new(Config::new(RELATIVE_ERROR, BINS, SHORTEST)).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_two_percent_from_a_millisecond_to_a_day_after_tallies_are_added() {
        let mut random = fastrand::Rng::with_seed(23);
        for typical in [0.001, 0.01, 1.1, 11.0, 62.0, 3600.0, 86_400.0] {
            for (count, spread) in [(1, 0.0), (2, 3.0), (7, 0.0), (100, 0.5), (1000, 100.0)] {
                let mut times: Vec<_> = (0..count).map(|_| typical * (1.0 + spread * random.f64())).collect();
                let mut sum = Tally::default();
                for some in times.chunks(30) {
                    let mut tally = Tally::default();
                    some.iter().for_each(|time| tally.count_turn(TaskState::Completed, Some(*time)));
                    sum.add(&Tally::decode(&tally.encode()).unwrap());
                }
                times.sort_by(f64::total_cmp);
                let Percentiles { p50, p95, p99 } = sum.duration.percentiles().unwrap();
                for (percent, shown) in [(50, p50), (95, p95), (99, p99)] {
                    let exact = times[(times.len() * percent).div_ceil(100) - 1];
                    assert!(
                        (shown / exact - 1.0).abs() < 0.02,
                        "p{percent} of {count}: {shown}, not {exact}"
                    );
                }
            }
        }
        assert_eq!(Durations::default().percentiles(), None);
    }
}
