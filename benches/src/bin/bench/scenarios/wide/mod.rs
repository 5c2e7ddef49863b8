//! Whether anything grows faster than its work: each operation at a usual size, and at ten times that.
//! It is a fault if "CPU grows" is above "work grows".

mod operations;
mod webhooks;

use a2a_gateway_bench::Binding::{self, Grpc, Jsonrpc, Rest};

use self::operations::Operation::{self, *};
use crate::bench::Bench;
use crate::client::Wire;
use crate::report::{Table, figure, ratio};
use crate::rounds::{interleave, of};

struct Row {
    operation: Operation,
    /// The operation, and what its size counts.
    name: &'static str,
    size: usize,
    /// How much more there is to do at ten times the size.
    growth: usize,
    bindings: &'static [Binding],
}

const fn row(
    operation: Operation,
    name: &'static str,
    size: usize,
    growth: usize,
    bindings: &'static [Binding],
) -> Row {
    Row { operation, name, size, growth, bindings }
}

const ROWS: [Row; 12] = [
    row(Turn, "one more turn, by turns before", 30, 1, &[Jsonrpc]),
    row(History, "GetTask, by turns in its history", 30, 10, &[Jsonrpc]),
    row(Parts, "send, by parts", 100, 10, &[Jsonrpc, Grpc]),
    row(Data, "send, by records in `data`", 1_000, 10, &[Jsonrpc, Grpc]),
    row(Subscribers, "a chunk to one subscriber, by subscribers", 100, 1, &[Jsonrpc]),
    row(Agents, "send, by agents", 100, 1, &[Jsonrpc]),
    row(Directory, "`GET /agents`, by agents", 100, 10, &[Rest]),
    row(DeepPage, "last page of ListTasks, by tasks before it", 500, 1, &[Jsonrpc]),
    row(Webhook, "a task with a webhook, by chunks", 20, 10, &[Jsonrpc]),
    row(Get, "GetTask, by stored tasks", 200, 1, &[Jsonrpc, Rest, Grpc]),
    row(List, "ListTasks, by stored tasks", 200, 1, &[Jsonrpc, Rest, Grpc]),
    row(Cancel, "CancelTask, by open tasks", 200, 1, &[Jsonrpc, Rest, Grpc]),
];

pub async fn run(bench: &Bench) -> Table {
    let options = &bench.options;
    let rows = ROWS.iter().filter(|row| options.keeps_name(row.name));
    let rows: Vec<_> = rows.flat_map(|row| row.bindings.iter().map(move |&binding| (row, binding))).collect();
    let sizes = |&(row, binding): &(&Row, _)| [1, 10].map(|times| (row.operation, binding, row.size * times));
    let cases: Vec<_> = rows.iter().flat_map(sizes).collect();
    let results = interleave(bench, &cases, async |(operation, binding, size)| {
        operation.round(bench, binding, size).await
    })
    .await;

    let mut table = Table::new(
        format!(
            "A usual size and ten times that: {}{}{}",
            options.store,
            if options.tls { ", over TLS" } else { "" },
            if options.bearer { ", with a bearer key" } else { "" }
        ),
        &[
            "operation",
            "client",
            "size",
            "work grows",
            "CPU µs",
            "at 10x",
            "CPU grows",
            "p50 ms",
            "at 10x",
            "p50 grows",
        ],
    );
    for case @ (row, binding) in &rows {
        let [Some(usual), Some(large)] = sizes(case).map(|case| of(&results, case)) else { continue };
        let labels = [
            row.name.to_owned(),
            Wire::from(*binding).to_string(),
            row.size.to_string(),
            format!("{}x", row.growth),
        ];
        let pairs = [(usual.cpu_us, large.cpu_us), (usual.p50_ms, large.p50_ms)];
        let figures = pairs.map(|(usual, large)| [figure(usual), figure(large), ratio(large / usual)]);
        table.row(labels.into_iter().chain(figures.concat()));
    }
    table
}
