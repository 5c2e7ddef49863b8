//! `a2a-gateway check`.

use std::path::PathBuf;

use super::Result;
use crate::config::Config;
use crate::server::say;

/// Check a settings file, without opening its store or calling its agents
#[derive(clap::Args)]
pub(super) struct Check {
    /// The TOML file to check
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

impl Check {
    pub(super) fn run(self) -> Result {
        let roster = Config::load(&self.config)?.resolve()?;
        let names: Vec<_> = roster.members.iter().map(|member| &*member.hosted.name).collect();
        say(format_args!("{} is valid; agents: {}", self.config.display(), names.join(", ")));
        Ok(())
    }
}
