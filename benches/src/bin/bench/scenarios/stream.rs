//! Streams of 64-byte chunks over JSON-RPC.

use a2a_gateway_bench::Binding::Jsonrpc;
use a2a_gateway_bench::Script;
use anyhow::Result;

use super::comparison::Comparison;
use crate::bench::Bench;
use crate::events::Events;
use crate::load::{ROUND_TIMEOUT, Sample, drive, observe};
use crate::report::{Table, figure, ratio};
use crate::rig::Rig;
use crate::rounds::{interleave, of};
use crate::servers::Server::{self, *};
use crate::servers::Setup;

const SHORT: usize = 3_000;
const LONG: usize = 30_000;

/// A round has this many chunks at either length, so both leave as much in the store.
const CHUNKS_IN_A_ROUND: usize = 60_000;

/// Beside the peer that stores every chunk. The forwarding gateway cuts a long burst short.
pub async fn burst(bench: &Bench) -> Table {
    let chunks = bench.options.calls(10_000);
    let comparison = Comparison {
        title: format!("A burst of {chunks} chunks; latencies are the whole stream's"),
        unit: "chunk",
        bindings: &[Jsonrpc],
        servers: &[ProtocolSqlite, LibrarySqlite, Sqlite],
        peer: ProtocolSqlite,
        headline: Some((Sqlite, "A chunk in a burst")),
    };
    comparison.run(bench, async |_, server| bursts(bench, server, chunks, 1).await).await
}

/// Whether an event costs more as its stream grows.
pub async fn lengths(bench: &Bench) -> Table {
    let servers = bench.options.keep(&[Memory, Sqlite]);
    let cases: Vec<_> = servers.iter().flat_map(|&server| [(server, SHORT), (server, LONG)]).collect();
    let results = interleave(bench, &cases, async |(server, chunks)| {
        bursts(bench, server, chunks, bench.options.calls(CHUNKS_IN_A_ROUND / chunks)).await
    })
    .await;

    let mut table = Table::new(
        "Short and long bursts",
        &["server", "chunks", "CPU µs a chunk", "over the short stream", "chunks/s", "peak MiB"],
    );
    for &((server, chunks), own) in &results {
        let short_us = of(&results, (server, SHORT)).map_or(f64::NAN, |short| short.cpu_us);
        let leading =
            [server.to_string(), chunks.to_string(), figure(own.cpu_us), ratio(own.cpu_us / short_us)];
        table.figures(leading, [own.per_second, own.peak_mib]);
    }
    table
}

/// One stream after another. CPU and rate are a chunk's.
async fn bursts(bench: &Bench, server: Server, chunks: usize, streams: usize) -> Result<Sample> {
    let rig = Rig::with(bench, Setup { burst: Some(chunks), ..Setup::new(server, Jsonrpc) }).await?;
    let read = async |chunks: &mut usize, _| {
        Events::send(rig.address, Jsonrpc, Script::Burst(*chunks)).await?.finish(*chunks).await
    };
    rig.explain(drive(&mut [chunks / 10], 1, ROUND_TIMEOUT, &read).await)?;
    let sample =
        rig.explain(observe(&rig.server, drive(&mut [chunks], streams, ROUND_TIMEOUT, &read)).await)?;
    Ok(Sample {
        cpu_us: sample.cpu_us / chunks as f64,
        per_second: sample.per_second * chunks as f64,
        ..sample
    })
}
