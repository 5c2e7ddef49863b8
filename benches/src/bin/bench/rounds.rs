//! Interleaved rounds: every case runs once before any runs again, so drift hits them all alike.

use std::fmt::Debug;

use anyhow::Result;
use tokio::time::timeout_at;

use crate::bench::Bench;

/// The median result of each case, in the order of `cases`. A case that fails in any round is left out, and
/// at the scenario's deadline the rounds so far have to do. Both are reported.
pub async fn interleave<C: Copy + Debug, T: Median>(
    bench: &Bench,
    cases: &[C],
    run: impl AsyncFn(C) -> Result<T>,
) -> Vec<(C, T)> {
    let mut results: Vec<_> = cases.iter().map(|&case| (case, Vec::new())).collect();
    'rounds: for round in 0..bench.options.rounds.get() {
        for (case, samples) in results.iter_mut().filter(|(_, samples)| samples.len() == round) {
            match timeout_at(bench.deadline, run(*case)).await {
                Ok(Ok(sample)) => samples.push(sample),
                Ok(Err(error)) => {
                    bench.fail(format!("{case:?}: {error:#}"));
                    samples.clear();
                }
                Err(_) => {
                    bench.fail(format!("time ran out in round {}, at {case:?}", round + 1));
                    break 'rounds;
                }
            }
        }
    }
    results.retain(|(_, samples)| !samples.is_empty());
    results.into_iter().map(|(case, samples)| (case, T::median(&samples))).collect()
}

/// The result of one case, if it has one.
pub fn of<C: PartialEq, T: Copy>(results: &[(C, T)], case: C) -> Option<T> {
    results.iter().find(|(other, _)| *other == case).map(|&(_, result)| result)
}

/// A round's result.
pub trait Median: Sized {
    /// The median of each figure, over at least one round.
    fn median(rounds: &[Self]) -> Self;
}

impl Median for f64 {
    fn median(rounds: &[Self]) -> Self {
        let mut values = rounds.to_vec();
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    }
}

impl<const N: usize> Median for [f64; N] {
    fn median(rounds: &[Self]) -> Self {
        std::array::from_fn(|at| f64::median(&rounds.iter().map(|round| round[at]).collect::<Vec<_>>()))
    }
}
