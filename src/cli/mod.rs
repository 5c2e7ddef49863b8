//! The `a2a-gateway` command.

mod check;
mod client;
mod completions;
mod init;
mod keygen;
mod serve;
mod settings;
mod store;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::runtime::Builder;
use tracing_subscriber::filter::LevelFilter;

use crate::telemetry::logs::{self, Format};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// A durable gateway for A2A agents: any client reaches any agent through one task engine
#[derive(Parser)]
#[command(name = "a2a-gateway", version)]
enum Command {
    Serve(serve::Serve),
    Init(init::Init),
    Check(check::Check),
    Schema(init::Schema),
    Keygen(keygen::Keygen),
    #[command(subcommand)]
    Store(store::Store),
    #[command(flatten)]
    Client(Box<client::Client>),
    Completions(completions::Completions),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = without_blank_variables(Command::command()).get_matches();
    let command = Command::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit());
    match &command {
        Command::Serve(serve) => logs::start(serve.log_format, LevelFilter::INFO),
        // These commands print their own messages, so the log is off.
        Command::Client(_) | Command::Check(_) => logs::start(Format::Text, LevelFilter::OFF),
        _ => logs::start(Format::Text, LevelFilter::INFO),
    }
    let outcome = match command {
        Command::Serve(serve) => serve.run(),
        Command::Check(check) => check.run(),
        Command::Init(init) => init.run(),
        Command::Schema(schema) => schema.run(),
        Command::Keygen(keygen) => keygen.run(),
        Command::Store(store) => store.run(),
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

/// Ignores blank environment variables. Compose and CI systems turn an unset one into an empty one, which clap
/// would take as a value.
fn without_blank_variables(command: clap::Command) -> clap::Command {
    let is_blank = |name| std::env::var(name).is_ok_and(|value| value.trim().is_empty());
    command
        .mut_args(|arg| {
            if arg.get_env().map(ToOwned::to_owned).is_some_and(is_blank) { arg.env(None) } else { arg }
        })
        .mut_subcommands(without_blank_variables)
}

/// How many ready sockets each core takes from the kernel at a time. The rest wait there, where their data
/// accumulates and needs fewer reads. With more, each step of a call or a token would queue behind all of them.
const SOCKETS_AT_ONCE: usize = 8;

fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    // With one core there is no work to share, and the single-threaded scheduler costs less.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = if cores == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder.enable_all().max_io_events_per_tick(SOCKETS_AT_ONCE * cores).build()?;
    let outcome = runtime.block_on(work);
    // The work is done, and a slow DNS look-up must not delay the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    Ok(outcome)
}
