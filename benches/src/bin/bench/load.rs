//! A closed loop of calls, bounded in count and time, and what it cost the server.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use tokio::time::timeout;

use crate::process::Process;
use crate::rounds::median;

/// A round that takes longer than this has hung, or is too slow to be worth waiting for.
pub const ROUND_TIMEOUT: Duration = Duration::from_secs(120);

/// The figures of one round.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The server's CPU time for one call.
    pub cpu_us: f64,
    pub per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub peak_mib: f64,
}

impl Sample {
    /// Each figure's median.
    pub fn median(samples: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(samples.iter().map(figure));
        Self {
            cpu_us: of(|sample| sample.cpu_us),
            per_second: of(|sample| sample.per_second),
            p50_ms: of(|sample| sample.p50_ms),
            p99_ms: of(|sample| sample.p99_ms),
            peak_mib: of(|sample| sample.peak_mib),
        }
    }
}

/// Warms the server up with a tenth of the calls, then measures them all.
pub async fn measure<C>(
    server: &Process,
    clients: &mut [C],
    calls: usize,
    call: impl AsyncFn(&mut C, usize) -> Result<()>,
) -> Result<Sample> {
    drive(clients, clients.len().max(calls / 10), ROUND_TIMEOUT, &call).await?;
    let cpu_before = server.settled_cpu().await?;
    let started = Instant::now();
    let mut latencies = drive(clients, calls, ROUND_TIMEOUT, &call).await?;
    let elapsed = started.elapsed();
    let cpu = server.settled_cpu().await? - cpu_before;

    latencies.sort_unstable();
    let percentile_ms = |percent: usize| latencies[(calls * percent).div_ceil(100) - 1].as_secs_f64() * 1e3;
    Ok(Sample {
        cpu_us: cpu.as_secs_f64() * 1e6 / calls as f64,
        per_second: calls as f64 / elapsed.as_secs_f64(),
        p50_ms: percentile_ms(50),
        p99_ms: percentile_ms(99),
        peak_mib: server.peak_mib()?,
    })
}

/// Makes `calls` numbered calls, each client starting its next when its last has returned, and
/// gives their latencies. The first failure ends it.
pub async fn drive<C>(
    clients: &mut [C],
    calls: usize,
    limit: Duration,
    call: &impl AsyncFn(&mut C, usize) -> Result<()>,
) -> Result<Vec<Duration>> {
    let numbers = RefCell::new(0..calls);
    let next_number = || numbers.borrow_mut().next();
    let loops = clients.iter_mut().map(async |client| {
        let mut latencies = Vec::new();
        while let Some(number) = next_number() {
            let started = Instant::now();
            call(client, number).await?;
            latencies.push(started.elapsed());
        }
        anyhow::Ok(latencies)
    });
    let latencies = timeout(limit, try_join_all(loops)).await.with_context(|| {
        format!("{calls} calls did not end in {limit:?}; {} were not yet made", numbers.borrow().len())
    })??;
    Ok(latencies.concat())
}
