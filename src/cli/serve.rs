//! `a2a-gateway serve`.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::Result;
use crate::Gateway;
use crate::config::{self, Config, Setting};
use crate::telemetry::logs::Format;

const EXAMPLES: &str = "Examples:
  a2a-gateway serve                                         the built-in demo agent
  a2a-gateway serve --agent review=http://127.0.0.1:9999    your own agent, at /review
  a2a-gateway serve --config gateway.toml";

/// Serve agents over gRPC, HTTP+JSON and JSON-RPC
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Serve {
    /// A TOML file of settings, which these flags override
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Where clients connect [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS", value_parser = config::listen_address)]
    listen: Option<SocketAddr>,

    /// Where operators connect [default: 127.0.0.1:8081, or a free port]
    #[arg(long, value_name = "ADDRESS", value_parser = config::listen_address)]
    admin_listen: Option<SocketAddr>,

    /// Serve callers that have no credentials, even off loopback
    #[arg(long)]
    allow_anonymous: bool,

    /// An agent to serve at /NAME, by its base URL or its card's; repeat a NAME for replicas
    #[arg(long = "agent", value_name = "NAME=URL")]
    agents: Vec<String>,

    /// Where tasks are kept: a file, a postgres:// URL, or `memory` [default: a2a-gateway.db]
    #[arg(long, value_name = "PATH|URL")]
    store: Option<String>,

    /// How the log on stderr is written; RUST_LOG says how much
    #[arg(
        long,
        value_name = "FORMAT",
        env = "A2A_GATEWAY_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: Format,
}

impl Serve {
    pub(super) fn run(self) -> Result {
        let gateway = Gateway::from(self.into_config()?);
        // Every stream holds a socket, and the usual soft limit is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(gateway.serve());
        // All that matters is stored by now; a slow name look-up must not hold up the exit.
        runtime.shutdown_timeout(std::time::Duration::from_secs(1));
        Ok(outcome?)
    }

    fn into_config(self) -> Result<Config> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        if let Some(address) = self.listen {
            config.listen = Setting::new(address, "--listen");
        }
        if let Some(address) = self.admin_listen {
            config.admin_listen = Some(Setting::new(address, "--admin-listen"));
        }
        if let Some(store) = &self.store {
            config.store =
                config::store_location(store, Path::new("")).map_err(|why| format!("--store: {why}"))?;
        }
        config.access.value.auth.anonymous |= self.allow_anonymous;
        let mut names = HashSet::new();
        for agent in &self.agents {
            let named = agent.split_once('=').filter(|(name, _)| !name.contains("://"));
            let (name, url) =
                named.ok_or("--agent: expected NAME=URL, such as review=http://127.0.0.1:9999")?;
            match names.insert(name) {
                true => config.add_remote(name, url.to_owned(), "--agent"),
                false => config.add_replica(name, url.to_owned()),
            }
        }
        Ok(config)
    }
}
