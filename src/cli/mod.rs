//! The `a2a-gateway` command.

mod check;
mod client;
mod completions;
mod keygen;
mod serve;

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// A durable gateway for A2A agents: any client reaches any agent through one task engine
#[derive(Parser)]
#[command(name = "a2a-gateway", version)]
enum Command {
    Serve(serve::Serve),
    Check(check::Check),
    Keygen(keygen::Keygen),
    #[command(flatten)]
    Client(Box<client::Client>),
    Completions(completions::Completions),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let command = Command::parse();
    // A client command says all that its user needs by itself.
    log_to_stderr(if matches!(command, Command::Client(_)) { LevelFilter::OFF } else { LevelFilter::INFO });
    let outcome = match command {
        Command::Serve(serve) => serve.run(),
        Command::Check(check) => check.run(),
        Command::Keygen(keygen) => keygen.run(),
        Command::Client(client) => return client.run(),
        Command::Completions(completions) => completions.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn log_to_stderr(default: LevelFilter) {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::builder().with_default_directive(default.into()).from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        // It would report a closed stderr on stderr, and panic.
        .log_internal_errors(false)
        .init();
}
