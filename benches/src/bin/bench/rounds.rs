//! Interleaved rounds: every case runs once before any runs again, so drift hits them all alike.

use anyhow::Result;

use crate::rig::Bench;

/// The results of each case, in the order of `cases`.
pub async fn interleave<C: Copy, T>(
    bench: &Bench,
    cases: &[C],
    run: impl AsyncFn(C) -> Result<T>,
) -> Result<Vec<(C, Vec<T>)>> {
    let mut results: Vec<_> = cases.iter().map(|&case| (case, Vec::new())).collect();
    for _ in 0..bench.options.rounds.get() {
        for (case, samples) in &mut results {
            samples.push(run(*case).await?);
        }
    }
    Ok(results)
}

/// The median of at least one value.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
