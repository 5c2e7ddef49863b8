//! The commands that call a server: an agent, with or without a gateway in front of it, or the admin API.

mod admin;
mod agents;
mod answer;
mod card;
mod connection;
mod content;
mod dead_letters;
mod exit;
mod files;
mod follower;
mod keys;
mod list;
mod output;
mod report;
mod send;
mod server_agent;
mod tasks;
mod tree;

use std::process::ExitCode;

use exit::{CommandError, ExitStatus, Result};

#[derive(clap::Subcommand)]
pub(super) enum ClientCommand {
    Card(card::Card),
    Send(Box<send::Send>),
    Get(tasks::Get),
    List(list::List),
    Watch(tasks::Watch),
    Cancel(tasks::Cancel),
    Tree(tree::Tree),
    DeadLetters(dead_letters::DeadLetters),
    Agents(agents::Agents),
    Keys(keys::Keys),
}

impl ClientCommand {
    pub(super) fn run(self) -> ExitCode {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let outcome = runtime.map_err(CommandError::from).and_then(|runtime| {
            let outcome = runtime.block_on(self.call());
            // A slow DNS look-up must not delay the exit.
            runtime.shutdown_background();
            outcome
        });
        ExitCode::from(outcome.unwrap_or_else(CommandError::report) as u8)
    }

    async fn call(self) -> Result<ExitStatus> {
        match self {
            Self::Card(card) => card.run().await,
            Self::Send(send) => send.run().await,
            Self::Get(get) => get.run().await,
            Self::List(list) => list.run().await,
            Self::Watch(watch) => watch.run().await,
            Self::Cancel(cancel) => cancel.run().await,
            Self::Tree(tree) => tree.run().await,
            Self::DeadLetters(letters) => letters.run().await,
            Self::Agents(agents) => agents.run().await,
            Self::Keys(keys) => keys.run().await,
        }
    }
}
