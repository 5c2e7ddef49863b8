//! The driver: starts the agent and each server, loads them over loopback and prints Markdown tables.

mod api;
mod bench;
mod chart;
mod client;
mod cores;
mod dialect;
mod erasure;
mod events;
mod http;
mod load;
mod nginx;
mod options;
mod postgres;
mod pressure;
mod process;
mod progress;
mod reply;
mod report;
mod rig;
mod rounds;
mod scenarios;
mod servers;
mod tasks;
mod tls;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout_at;

use crate::bench::Bench;
use crate::options::Options;
use crate::scenarios::Scenario;

/// How long a scenario has after its deadline to hand in the rows that it has.
const GRACE: Duration = Duration::from_secs(5);

// One thread, so that pinning it pins the whole driver.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let options = Rc::new(Options::parse());
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Dropping the run ends the processes that it started and removes their files.
    tokio::select! {
        code = run(&options) => code,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

/// A failure is printed below its table, and does not keep the rest from running.
async fn run(options: &Rc<Options>) -> Result<ExitCode> {
    let scenarios = if options.scenarios.is_empty() { Scenario::usual() } else { options.scenarios.clone() };
    let mut code = ExitCode::SUCCESS;
    // The chart lists scenarios in their declared order, whatever order they ran in.
    let mut headlines = BTreeMap::new();
    for scenario in scenarios {
        let started = Instant::now();
        let bench = Bench::new(options.clone(), scenario.pinned(), scenario.limit())?;
        let outcome = timeout_at(bench.deadline + GRACE, scenario.run(&bench)).await;
        match outcome.unwrap_or_else(|_| Err(anyhow!("time ran out"))) {
            Ok(tables) => tables.iter().for_each(|table| println!("{table}")),
            Err(error) => bench.fail(format!("{error:#}")),
        }
        for failure in bench.failures.take() {
            println!("Did not finish in {scenario:?}: {failure}\n");
            code = ExitCode::FAILURE;
        }
        headlines.insert(scenario, bench.headlines.take());
        eprintln!("{scenario:?} took {:.0?}", started.elapsed());
    }
    let headlines: Vec<_> = headlines.into_values().flatten().collect();
    if !headlines.is_empty() {
        let path = options.chart.clone().unwrap_or(servers::programs()?.join("ratios.svg"));
        std::fs::write(&path, chart::svg(&headlines))?;
        eprintln!("the chart is in {}", path.display());
    }
    Ok(code)
}
