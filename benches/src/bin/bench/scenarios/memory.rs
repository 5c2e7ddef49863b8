//! Resident memory, at rest and with many open streams.

use std::time::Duration;

use a2a_gateway_bench::{Binding, Script};

use crate::bench::Bench;
use crate::events::{Events, follow};
use crate::load::many;
use crate::report::Table;
use crate::rig::Rig;
use crate::rounds::interleave;
use crate::servers::Server;

const SERVERS: [Server; 3] = [Server::Peer, Server::Memory, Server::Sqlite];

/// A server that is ready and has had no call.
pub async fn idle(bench: &Bench) -> Table {
    let results = interleave(bench, &bench.options.keep(&SERVERS), async |server| {
        let rig = Rig::start(bench, server, Binding::Jsonrpc).await?;
        // Long enough for the gateway to have read the agent's card.
        tokio::time::sleep(Duration::from_millis(500)).await;
        rig.explain(rig.server.resident_mib())
    })
    .await;

    let mut table = Table::new("Idle", &["server", "resident MiB"]);
    for (server, mib) in results {
        table.figures([server.to_string()], [mib]);
    }
    table
}

/// Each stream has its own task, and its own connections to the client and to the agent.
pub async fn open_streams(bench: &Bench) -> Table {
    let count = bench.options.calls(5_000);
    let results = interleave(bench, &bench.options.keep(&SERVERS), async |server| {
        let rig = Rig::start(bench, server, Binding::Jsonrpc).await?;
        let round = async {
            Events::send(rig.address, Script::Burst(1)).await?.finish(1).await?;
            let before = rig.server.resident_mib()?;
            let streams = many(count, async || Events::send(rig.address, Script::Paced(1)).await).await?;
            rig.server.settled_cpu().await?;
            let open = rig.server.resident_mib()?;
            // A chunk on each shows that all were alive.
            follow(&rig, streams, 1).await?;
            Ok([before, open, (open - before) * 1024.0 / count as f64])
        };
        rig.explain(round.await)
    })
    .await;

    let header = ["server", "MiB before", "MiB with them", "KiB a stream"];
    let mut table = Table::new(format!("{count} open streams"), &header);
    for (server, figures) in results {
        table.figures([server.to_string()], figures);
    }
    table
}
