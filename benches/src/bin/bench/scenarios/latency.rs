//! How long a short call takes under light load, beside the floor and the syncs that a durable hop cannot avoid.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Instant;

use a2a_gateway_bench::Binding::Jsonrpc;
use anyhow::Result;

use super::send::Workload;
use crate::bench::Bench;
use crate::client::text_part;
use crate::load::percentile_ms;
use crate::report::{Table, figure, ratio};
use crate::rig::Rig;
use crate::rounds::{interleave, of};
use crate::servers::Server::{self, *};

const CONNECTIONS: [usize; 3] = [1, 8, 32];
const SERVERS: [Server; 6] = [Nginx, Floor, FloorPausing, Peer, Memory, Sqlite];
const SYNCS: usize = 100;

pub async fn run(bench: &Bench) -> Table {
    let calls = bench.options.calls(4_000);
    let all = CONNECTIONS.into_iter().flat_map(|connections| SERVERS.map(|server| (connections, server)));
    let cases: Vec<_> =
        all.filter(|&(connections, server)| bench.options.keeps_row(&load(connections), server)).collect();
    let results = interleave(bench, &cases, async |(connections, server)| {
        let rig = Rig::start(bench, server, Jsonrpc).await?;
        let workload = Workload { part: text_part(1 << 10), connections, calls };
        let sample = workload.round(&rig, Jsonrpc.into()).await?;
        let is_durable = matches!(server, Floor | FloorPausing | Sqlite);
        let sync = if is_durable { sync_ms(rig.directory())? } else { f64::NAN };
        Ok([sample.p50_ms, sample.p99_ms, sample.cpu_us, sync])
    })
    .await;

    let mut table = Table::new(
        format!("Latency of a 1 KiB send over JSON-RPC: {calls} calls"),
        &["load", "server", "p50 ms", "p50 over floor's", "p99 ms", "CPU µs a call", "one sync, ms"],
    );
    for &((connections, server), [p50_ms, others @ ..]) in &results {
        let floor_ms = of(&results, (connections, Floor)).map_or(f64::NAN, |[p50_ms, ..]| p50_ms);
        table.figures(
            [load(connections), server.to_string(), figure(p50_ms), ratio(p50_ms / floor_ms)],
            others,
        );
    }
    table
}

fn load(connections: usize) -> String {
    format!("{connections} connection{}", if connections == 1 { "" } else { "s" })
}

/// The median time of the cheapest durable write: one page of a file that does not grow.
fn sync_ms(directory: &Path) -> Result<f64> {
    let file = tempfile::tempfile_in(directory)?;
    let sync = |number: usize| {
        let started = Instant::now();
        file.write_all_at(&[number as u8; 4096], 0)?;
        file.sync_data()?;
        Ok(started.elapsed())
    };
    Ok(percentile_ms(&mut (0..=SYNCS).map(sync).collect::<Result<Vec<_>>>()?, 50))
}
