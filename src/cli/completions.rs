//! `a2a-gateway completions`.

use clap_complete::Shell;

use crate::server::say;

const EXAMPLES: &str = "Examples:
  source <(a2a-gateway completions bash)
  a2a-gateway completions zsh > ~/.zfunc/_a2a-gateway
  a2a-gateway completions fish > ~/.config/fish/completions/a2a-gateway.fish";

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self, mut command: clap::Command) -> super::error::Result {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "a2a-gateway", &mut script);
        // For bash, clap_complete 4.6 spells a name with a dash in two ways, and so finds no subcommand's flags.
        say(String::from_utf8(script)?.replace("a2a__subcmd__gateway", "a2a__gateway"));
        Ok(())
    }
}
