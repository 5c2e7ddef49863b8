//! Whether a caller who floods slows another down.

use std::time::{Duration, Instant};

use a2a_gateway_bench::Binding;
use anyhow::Result;
use tokio::runtime::Builder;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::bench::Bench;
use crate::client::{Client, text_part};
use crate::http::Address;
use crate::load::percentile_ms;
use crate::pressure::{Answers, Pressure};
use crate::report::{Table, figure, ratio};
use crate::rig::Rig;
use crate::rounds::{interleave, of};
use crate::servers::Setup;

const QUIET_KEY: &str = "the-key-of-the-quiet-caller-0123456789abcdef";
const LOUD_KEY: &str = "the-key-of-the-loud-caller-0123456789abcdef";
const LIMIT: usize = 250;
const QUIET_PACE: Duration = Duration::from_millis(5);
const CONNECTIONS: usize = 32;

/// The flood starts this much earlier, so it has spent its burst.
const LEAD: Duration = Duration::from_millis(500);

pub async fn run(bench: &Bench) -> Table {
    let time = QUIET_PACE * bench.options.calls(600) as u32;
    let results = interleave(bench, &[0, CONNECTIONS], async |connections| {
        let mut setup = Setup::new(bench.options.store, Binding::Jsonrpc);
        setup.settings = format!("[limits]\nrequests_per_second = {LIMIT}\nburst = {LIMIT}\n");
        let rig = Rig::with(bench, setup.with_key("quiet", QUIET_KEY).with_key("loud", LOUD_KEY)).await?;
        rig.explain(round(rig.address, connections, time).await)
    })
    .await;

    let mut table = Table::new(
        format!("A caller at up to 200 sends a second beside one who floods, each limited to {LIMIT}"),
        &["flooding connections", "p50 ms", "p99 ms", "p99 over alone", "flood served/s", "flood refused/s"],
    );
    let alone = of(&results, 0).map_or(f64::NAN, |[_, p99, ..]| p99);
    for (connections, [p50, p99, served, refused]) in results {
        table.figures(
            [connections.to_string(), figure(p50), figure(p99), ratio(p99 / alone)],
            [served, refused],
        );
    }
    table
}

async fn round(address: Address, connections: usize, time: Duration) -> Result<[f64; 4]> {
    let quiet = Address { key: Some(QUIET_KEY), ..address };
    let mut client = Client::connect(quiet, Binding::Rest.into(), &text_part(1 << 10)).await?;
    client.send().await?;
    let address = Address { key: Some(LOUD_KEY), ..address };
    let pressure = Pressure { address, connections, time: time + 2 * LEAD, patience: Duration::ZERO };
    // On a thread of its own, so that the quiet caller does not queue behind it in the driver.
    let flood = tokio::task::spawn_blocking(move || {
        Builder::new_current_thread().enable_all().build()?.block_on(pressure.apply())
    });
    sleep(LEAD).await;

    let (mut latencies, begun) = (Vec::new(), Instant::now());
    let mut pace = interval(QUIET_PACE);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while begun.elapsed() < time {
        pace.tick().await;
        let started = Instant::now();
        client.send().await?;
        latencies.push(started.elapsed());
    }
    let Answers { served, refused, seconds } = flood.await??;
    let [served, refused] = [served, refused].map(|answers| answers.len() as f64 / seconds);
    Ok([percentile_ms(&mut latencies, 50), percentile_ms(&mut latencies, 99), served, refused])
}
