//! `a2a-gateway serve`.

use super::error::Result;
use super::runtime::block_on;
use super::settings::SettingsFlags;
use crate::Gateway;
use crate::telemetry::logs::Format;

const EXAMPLES: &str = "Examples:
  a2a-gateway serve                                         the built-in demo agent
  a2a-gateway serve --agent review=http://127.0.0.1:9999    your own agent, at /review
  a2a-gateway serve --config gateway.toml";

/// Serve agents over gRPC, HTTP+JSON and JSON-RPC
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Serve {
    #[command(flatten)]
    settings: SettingsFlags,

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
        let gateway = Gateway::from(self.settings.read()?);
        // Every stream holds a socket, and the usual soft limit is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        Ok(block_on(gateway.serve())??)
    }
}
