//! Sends to a gateway that erases old tasks as fast as it makes new ones, as any does once it has run for longer
//! than its retention.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use tokio::time::timeout;

use crate::client::Client;
use crate::http::Connection;
use crate::load::{ROUND_TIMEOUT, Sample};
use crate::rig::Rig;

pub const RETENTION: Duration = Duration::from_secs(1);

/// Both are several times the retention, so that erasure is steady throughout the timed part.
const WARM_UP: Duration = Duration::from_secs(3);
const TIMED: Duration = Duration::from_secs(5);

/// If fewer of the tasks were erased, the figure would leave out too much of erasure's cost.
const LEAST_SHARE_ERASED: f64 = 0.9;

const ERASED_METRIC: &str = "a2a_expired_tasks_total ";

/// The clock does not wait for the server to go quiet, since erasure would then run with no sends beside it.
pub async fn measure(rig: &Rig<'_>, clients: &mut [Client]) -> Result<Sample> {
    send_for(WARM_UP, clients).await?;
    let (erased_before, cpu_before, started) = (erased_tasks(rig).await?, rig.server.cpu()?, Instant::now());
    let latencies = send_for(TIMED, clients).await?;
    let (cpu, elapsed) = (rig.server.cpu()? - cpu_before, started.elapsed());
    let (made, erased) = (latencies.len(), erased_tasks(rig).await? - erased_before);
    ensure!(
        erased >= made as f64 * LEAST_SHARE_ERASED,
        "erasure fell behind: {made} tasks were made and {erased} erased"
    );
    Sample::new(&rig.server, cpu, elapsed, latencies)
}

/// Keeps every client sending for `time`, and gives the latencies.
async fn send_for(time: Duration, clients: &mut [Client]) -> Result<Vec<Duration>> {
    let end = Instant::now() + time;
    let loops = clients.iter_mut().map(async |client| {
        let mut latencies = Vec::new();
        while let started = Instant::now()
            && started < end
        {
            client.send().await?;
            latencies.push(started.elapsed());
        }
        anyhow::Ok(latencies)
    });
    Ok(timeout(ROUND_TIMEOUT, try_join_all(loops)).await.context("some calls got no answer")??.concat())
}

async fn erased_tasks(rig: &Rig<'_>) -> Result<f64> {
    let metrics = Connection::open(rig.admin).await?.get("/metrics").await?;
    let count = str::from_utf8(&metrics)?.lines().find_map(|line| line.strip_prefix(ERASED_METRIC));
    Ok(count.with_context(|| format!("the gateway has no metric {ERASED_METRIC}"))?.parse()?)
}
