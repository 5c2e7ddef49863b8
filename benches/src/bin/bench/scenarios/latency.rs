//! What a server adds to a lone call, beside the syncs that a durable one cannot avoid.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Instant;

use a2a_gateway_bench::Binding;
use anyhow::Result;

use crate::bench::Bench;
use crate::client::{Client, text_part};
use crate::load::{measure, percentile_ms};
use crate::report::Table;
use crate::rig::Rig;
use crate::rounds::interleave;
use crate::servers::Server;

pub async fn run(bench: &Bench) -> Table {
    let calls = bench.options.calls(500);
    let servers = bench.options.keep(&[Server::Nginx, Server::Peer, Server::Memory, Server::Sqlite]);
    let results = interleave(bench, &servers, async |server| {
        let rig = Rig::start(bench, server, Binding::Jsonrpc).await?;
        let time = async |address| {
            let mut client = [Client::connect(address, Binding::Jsonrpc.into(), &text_part(1 << 10)).await?];
            measure(&rig.server, &mut client, calls, async |client, _| client.send().await).await
        };
        let (direct, through) = (time(rig.agent).await?, rig.explain(time(rig.address).await)?);
        let added = through.p50_ms - direct.p50_ms;
        let sync = if server == Server::Sqlite { sync_ms(rig.directory(), calls)? } else { f64::NAN };
        Ok([direct.p50_ms, through.p50_ms, through.p99_ms, added, sync, added - 2.0 * sync])
    })
    .await;

    let mut table = Table::new(
        format!("Latency of a 1 KiB send over JSON-RPC: {calls} calls on one connection"),
        &[
            "server",
            "agent alone, p50 ms",
            "p50 ms",
            "p99 ms",
            "added ms",
            "one sync, ms",
            "added beyond two syncs, ms",
        ],
    );
    for (server, figures) in results {
        table.figures([server.to_string()], figures);
    }
    table
}

/// The median time of the cheapest durable write: one page of a file that does not grow.
fn sync_ms(directory: &Path, syncs: usize) -> Result<f64> {
    let file = tempfile::tempfile_in(directory)?;
    let sync = |number: usize| {
        let started = Instant::now();
        file.write_all_at(&[number as u8; 4096], 0)?;
        file.sync_data()?;
        Ok(started.elapsed())
    };
    Ok(percentile_ms(&mut (0..=syncs).map(sync).collect::<Result<Vec<_>>>()?, 50))
}
