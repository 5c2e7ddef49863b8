//! The `a2a-gateway` command.

mod check;
mod client;
mod completions;
mod error;
mod init;
mod keygen;
mod runtime;
mod serve;
mod settings;
mod store;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tracing_subscriber::filter::LevelFilter;

use crate::telemetry::logs::{self, Format};

/// A durable gateway for A2A agents: any client reaches any agent through one task engine
#[derive(Parser)]
#[command(name = "a2a-gateway", version)]
enum CliCommand {
    Serve(serve::Serve),
    Init(init::Init),
    Check(check::CheckCommand),
    Schema(init::Schema),
    Keygen(keygen::Keygen),
    #[command(subcommand)]
    Store(store::StoreCommand),
    #[command(flatten)]
    Client(Box<client::ClientCommand>),
    Completions(completions::Completions),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = without_blank_variables(CliCommand::command()).get_matches();
    let command = CliCommand::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit());
    match &command {
        CliCommand::Serve(serve) => logs::start(serve.log_format, LevelFilter::INFO),
        // These commands print their own messages, so the log is off.
        CliCommand::Client(_) | CliCommand::Check(_) => logs::start(Format::Text, LevelFilter::OFF),
        _ => logs::start(Format::Text, LevelFilter::INFO),
    }
    let outcome = match command {
        CliCommand::Serve(serve) => serve.run(),
        CliCommand::Check(check) => check.run(),
        CliCommand::Init(init) => init.run(),
        CliCommand::Schema(schema) => schema.run(),
        CliCommand::Keygen(keygen) => keygen.run(),
        CliCommand::Store(store) => store.run(),
        CliCommand::Client(client) => return client.run(),
        CliCommand::Completions(completions) => completions.run(CliCommand::command()),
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
