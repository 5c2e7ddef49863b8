//! The driver: starts the agent and each server, loads them over loopback and prints Markdown tables.

mod client;
mod cores;
mod dialect;
mod http;
mod load;
mod options;
mod process;
mod reply;
mod report;
mod rig;
mod rounds;
mod scenarios;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::cores::Cores;
use crate::options::Options;
use crate::rig::Bench;

// One thread, so that pinning it pins the whole driver.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let bench = Bench { cores: Cores::claim(!options.unpinned)?, options };
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Dropping the run ends the processes that it started and removes their files.
    tokio::select! {
        code = run(&bench) => Ok(code),
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

/// A scenario that fails prints no figures, and does not keep the others from running.
async fn run(bench: &Bench) -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for scenario in &bench.options.scenarios {
        match scenario.run(bench).await {
            Ok(table) => println!("{table}"),
            Err(error) => {
                eprintln!("{scenario:?} failed");
                error.chain().for_each(|cause| eprintln!("- {cause}"));
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
