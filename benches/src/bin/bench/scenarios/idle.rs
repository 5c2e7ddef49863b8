//! Resident memory of a server that is ready and has had no call.

use std::time::Duration;

use a2a_gateway_bench::Binding;
use anyhow::Result;

use crate::report::{Table, figure};
use crate::rig::{Bench, Rig, Server};
use crate::rounds::{interleave, median};

pub async fn run(bench: &Bench) -> Result<Table> {
    let mut servers = bench.options.servers.clone();
    servers.retain(|&server| server != Server::PeerBlocking);
    let results = interleave(bench, &servers, async |server| {
        let rig = Rig::start(bench, server, Binding::Jsonrpc).await?;
        // Long enough for the gateway to have read the agent's card.
        tokio::time::sleep(Duration::from_millis(500)).await;
        rig.explain(rig.server.resident_mib())
    })
    .await?;

    let mut table = Table::new("Idle", &["server", "resident MiB"]);
    for (server, samples) in results {
        table.row([server.to_string(), figure(median(samples))]);
    }
    Ok(table)
}
