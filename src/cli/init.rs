//! `a2a-gateway init` and `a2a-gateway schema`: help with writing the settings.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::error::Result;
use crate::config::{STARTER, json_schema};
use crate::server::say;

/// Write a short settings file to start from
#[derive(clap::Args)]
pub(super) struct Init {
    /// The file to write, which must not exist yet
    #[arg(long, value_name = "FILE", default_value = "gateway.toml")]
    config: PathBuf,
}

impl Init {
    pub(super) fn run(self) -> Result {
        let path = self.config.display();
        let written = File::create_new(&self.config).and_then(|mut file| file.write_all(STARTER.as_bytes()));
        written.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => format!("{path} exists already, and is left as it is"),
            _ => format!("cannot write {path}: {error}"),
        })?;
        say(format_args!("wrote {path}; next: a2a-gateway serve --config {path}"));
        Ok(())
    }
}

/// Print the JSON Schema of the settings file, for editors and linters
#[derive(clap::Args)]
pub(super) struct Schema;

impl Schema {
    pub(super) fn run(self) -> Result {
        say(format_args!("{:#}", json_schema().as_value()));
        Ok(())
    }
}
