//! What translating an old dialect costs. It runs on the memory store, so no disk work dilutes the ratio.

use a2a_gateway_bench::Binding;
use anyhow::Result;

use super::send::Workload;
use crate::client::{Wire, text_part};
use crate::dialect::Dialect::{self, Jsonrpc, Jsonrpc01, Jsonrpc03, Plain, Rest, Rest03};
use crate::report::{Table, figure, ratio};
use crate::rig::{Bench, Rig, Server};
use crate::rounds::{interleave, median};

/// Each 1.0 dialect comes before those that are compared with it.
const DIALECTS: [Dialect; 6] = [Jsonrpc, Jsonrpc03, Jsonrpc01, Plain, Rest, Rest03];

pub async fn run(bench: &Bench) -> Result<Table> {
    let options = &bench.options;
    let workloads = [
        ("1 KiB", Workload { part: text_part(1 << 10), connections: 32, calls: options.calls(5_000) }),
        ("1 MiB", Workload { part: text_part(1 << 20), connections: 4, calls: options.calls(64) }),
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
        .await?;
        let mut modern_us = f64::NAN;
        for (dialect, samples) in results {
            let cpu_us = median(samples);
            if dialect == dialect.modern() {
                modern_us = cpu_us;
            }
            table.row([size.to_owned(), dialect.to_string(), figure(cpu_us), ratio(cpu_us / modern_us)]);
        }
    }
    Ok(table)
}
