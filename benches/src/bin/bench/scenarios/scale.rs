//! Whether reads and a restart slow down as the SQLite store grows.

use std::time::Instant;

use a2a_gateway_bench::Binding;
use anyhow::Result;
use serde::de::IgnoredAny;

use crate::bench::Bench;
use crate::http::Connection;
use crate::load::measure;
use crate::report::{Table, figure, ratio};
use crate::rig::Rig;
use crate::rounds::{Median, interleave, of};
use crate::servers::Server;
use crate::tasks::{Read, Tasks};

const READS: [(Read, &str); 5] = [
    (Read::Get, "GetTask"),
    (Read::List, "ListTasks"),
    (Read::ListCompleted, "ListTasks by a state that all have"),
    (Read::ListWorking, "ListTasks by a state that none has"),
    (Read::ListContext, "ListTasks by context"),
];

/// What the console asks the admin API for.
const CONSOLE: [&str; 10] = [
    "/api/agents",
    "/api/traffic",
    "/api/tasks",
    "/api/tasks?state=completed",
    "/api/tasks?state=failed",
    "/api/tasks?contextId=oldest",
    "/api/tasks/{id}",
    "/api/tasks/{id}/events",
    "/api/dead-letters",
    "/api/dead-letters/groups",
];

pub async fn run(bench: &Bench) -> Result<Table> {
    let mut rig = Rig::start(bench, Server::Sqlite, Binding::Jsonrpc).await?;
    let mut table =
        Table::new("A growing SQLite store", &["tasks", "figure", "value", "over the smallest store"]);
    let outcome = async {
        let mut tasks = Tasks::default();
        grow(bench, &rig, &mut tasks, &mut table).await?;
        crash(bench, &mut rig, &mut tasks, &mut table).await
    }
    .await;
    if let Err(error) = rig.explain(outcome) {
        bench.fail(format!("{error:#}"));
    }
    Ok(table)
}

/// Fills the store to each size in turn, and times the reads there.
async fn grow(bench: &Bench, rig: &Rig<'_>, tasks: &mut Tasks, table: &mut Table) -> Result<()> {
    let mut sizes = bench.options.finished.clone();
    sizes.sort_unstable();
    sizes.dedup();
    let mut smallest = None;
    for size in sizes {
        eprintln!("filling the store to {size} tasks");
        let (started, added) = (Instant::now(), size.get() - tasks.finished());
        tasks.finish(rig.address, added).await?;
        let fill_rate = added as f64 / started.elapsed().as_secs_f64();

        let mut figures = time_reads(bench, rig, tasks).await;
        figures.extend(time_console(bench, rig, tasks).await);
        figures.push(("filling, calls/s".to_owned(), fill_rate));
        figures.push(("store, MiB".to_owned(), rig.store_mib()?));
        figures.push(("peak memory, MiB".to_owned(), rig.server.peak_mib()?));
        let smallest = smallest.get_or_insert_with(|| figures.clone());
        for (name, value) in figures {
            let base = of(smallest, name.clone()).unwrap_or(f64::NAN);
            table.row([format!("{size} finished"), name, figure(value), ratio(value / base)]);
        }
    }
    Ok(())
}

async fn time_reads(bench: &Bench, rig: &Rig<'_>, tasks: &Tasks) -> Vec<(String, f64)> {
    let results = interleave(bench, &READS, async |(read, _)| {
        let mut connection = [Connection::open(rig.address).await?];
        let call = async |connection: &mut Connection, _| tasks.read(connection, read).await;
        Ok(measure(&rig.server, &mut connection, bench.options.calls(50), call).await?.p50_ms)
    })
    .await;
    results.into_iter().map(|((_, name), ms)| (format!("{name}, p50 ms"), ms)).collect()
}

async fn time_console(bench: &Bench, rig: &Rig<'_>, tasks: &Tasks) -> Vec<(String, f64)> {
    let results = interleave(bench, &CONSOLE, async |route| {
        let mut connection = [Connection::open(rig.admin).await?];
        let call = async |connection: &mut Connection, _| {
            let reply = connection.get(&route.replace("{id}", tasks.any())).await?;
            // A task's events are one JSON value to a line.
            for value in serde_json::Deserializer::from_slice(&reply).into_iter::<IgnoredAny>() {
                value?;
            }
            Ok(())
        };
        Ok(measure(&rig.server, &mut connection, bench.options.calls(10), call).await?.p50_ms)
    })
    .await;
    results.into_iter().map(|(route, ms)| (format!("admin `{route}`, p50 ms"), ms)).collect()
}

/// Opens tasks, kills the gateway, and times its restart up to the first task that it serves.
async fn crash(bench: &Bench, rig: &mut Rig<'_>, tasks: &mut Tasks, table: &mut Table) -> Result<()> {
    let open = bench.options.open.get();
    eprintln!("opening {open} tasks");
    tasks.hold(rig.address, open).await?;
    let stored = format!("{} finished, {open} open", tasks.finished());
    let mut row =
        |name: &str, value| table.row([stored.clone(), name.to_owned(), figure(value), String::new()]);
    row("store, MiB", rig.store_mib()?);
    row("peak memory, MiB", rig.server.peak_mib()?);

    let (mut restarts_ms, mut peaks_mib) = (Vec::new(), Vec::new());
    for _ in 0..bench.options.rounds.get() {
        rig.server.kill()?;
        let started = Instant::now();
        rig.restart().await?;
        tasks.read_once(rig.address, Read::Get).await?;
        restarts_ms.push(started.elapsed().as_secs_f64() * 1e3);

        rig.server.settled_cpu().await?;
        tasks.await_working(rig.address).await?;
        peaks_mib.push(rig.server.peak_mib()?);
    }
    row("restart after `kill -9` to the first GetTask, ms", f64::median(&restarts_ms));
    row("peak memory after the restart, MiB", f64::median(&peaks_mib));
    Ok(())
}
