//! What translating an old dialect costs. It runs on the memory store, so no disk work dilutes the ratio.

use a2a_gateway_bench::Binding;

use super::send::Workload;
use crate::bench::Bench;
use crate::client::{Wire, text_part};
use crate::dialect::Dialect::{self, Jsonrpc, Jsonrpc01, Jsonrpc03, Plain, Rest, Rest03};
use crate::report::{Table, figure, ratio};
use crate::rig::Rig;
use crate::rounds::{interleave, of};
use crate::servers::Server;

const DIALECTS: [Dialect; 6] = [Jsonrpc, Jsonrpc03, Jsonrpc01, Plain, Rest, Rest03];

pub async fn run(bench: &Bench) -> Table {
    let options = &bench.options;
    let workloads = [
        ("1 KiB", Workload { part: text_part(1 << 10), connections: 32, calls: options.calls(4_000) }),
        ("1 MiB", Workload { part: text_part(1 << 20), connections: 4, calls: options.calls(40) }),
    ];
    let mut table = Table::new(
        "Old dialects: blocking send on the memory store",
        &["text", "client", "CPU µs a call", "over the 1.0 call"],
    );
    for (size, workload) in workloads {
        let results = interleave(bench, &DIALECTS, async |dialect| {
            let rig = Rig::start(bench, Server::Memory, Binding::Jsonrpc).await?;
            Ok(workload.round(&rig, Wire::Json(dialect)).await?.cpu_us)
        })
        .await;
        for &(dialect, cpu_us) in &results {
            let modern_us = of(&results, dialect.modern()).unwrap_or(f64::NAN);
            table.row([size.to_owned(), dialect.to_string(), figure(cpu_us), ratio(cpu_us / modern_us)]);
        }
    }
    table
}
