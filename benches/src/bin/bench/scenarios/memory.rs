//! Resident memory, at rest and with many open streams.

use std::time::Duration;

use a2a_gateway_bench::{Binding, Script};

use super::comparison::cases;
use crate::bench::Bench;
use crate::client::Wire;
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
///
/// The peak is the highest resident size. It is read once all the streams are open, and again after they have all
/// ended at the same moment.
pub async fn open_streams(bench: &Bench) -> Table {
    let count = bench.options.calls(5_000);
    let cases = cases(bench, &bench.options.bindings, &SERVERS);
    let results = interleave(bench, &cases, async |(client, server)| {
        let rig = Rig::start(bench, server, Binding::Jsonrpc).await?;
        let open = async |script| Events::send(rig.address, client, script).await;
        let round = async {
            open(Script::Burst(1)).await?.finish(1).await?;
            let before = rig.server.resident_mib()?;
            let kib_each = |mib: f64| (mib - before) * 1024.0 / count as f64;
            let streams = many(count, async || open(Script::TokensOnGo(1)).await).await?;
            rig.server.settled_cpu().await?;
            let (at_rest, while_open) = (rig.server.resident_mib()?, rig.server.peak_mib()?);
            // A token on each shows that all were alive.
            let with_end = follow(&rig, streams, 1).await?.peak_mib;
            Ok([before, kib_each(at_rest), kib_each(while_open), kib_each(with_end)])
        };
        rig.explain(round.await)
    })
    .await;

    let mut table = Table::new(
        format!("{count} open streams"),
        &["client", "server", "MiB before", "KiB a stream, at rest", "peak while open", "peak as all end"],
    );
    for ((client, server), figures) in results {
        table.figures([Wire::from(client).to_string(), server.to_string()], figures);
    }
    table
}
