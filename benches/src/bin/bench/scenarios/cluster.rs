//! How long an event takes to reach a subscriber on another node.

use a2a_gateway_bench::{Binding, Script};

use crate::bench::Bench;
use crate::events::{Events, follow};
use crate::http::Address;
use crate::report::Table;
use crate::rig::Rig;
use crate::rounds::interleave;
use crate::servers::Server;

const OTHER: &str = "another node";

pub async fn delay(bench: &Bench) -> Table {
    let chunks = bench.options.calls(100);
    let results = interleave(bench, &["the task's node", OTHER], async |place| {
        let rig = Rig::start(bench, Server::Postgres, Binding::Jsonrpc).await?;
        let other = rig.node().await?;
        let address = if place == OTHER { Address { port: other.port, ..rig.address } } else { rig.address };
        let round = async {
            let task_id = Events::send(rig.address, Binding::Jsonrpc, Script::TokensOnGo(chunks))
                .await?
                .progress
                .task_id;
            follow(&rig, vec![Events::subscribe(address, &task_id).await?], chunks).await
        };
        rig.explain(round.await)
    })
    .await;

    let mut table = Table::new(
        format!("Two nodes on PostgreSQL: from the agent to a subscriber, {chunks} tokens at 50 a second"),
        &["subscriber on", "p50 ms", "p99 ms"],
    );
    for (place, sample) in results {
        table.figures([place.to_owned()], [sample.p50_ms, sample.p99_ms]);
    }
    table
}
