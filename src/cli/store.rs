//! `a2a-gateway store`.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::error::Result;
use super::runtime::block_on;
use crate::config::{Config, store_location};
use crate::server::say;
use crate::store::{Bucket, Buckets, Copied, Copy};

const EXAMPLES: &str = "Examples:
  a2a-gateway store copy a2a-gateway.db backup.db               a backup, even while the gateway runs
  a2a-gateway store copy a2a-gateway.db postgres://user@db/a2a  a move; stop the gateway first
  a2a-gateway store copy old.db new.db --config gateway.toml    encrypted with its `encryption_keys`";

/// Work on a store
#[derive(clap::Subcommand)]
pub(super) enum StoreCommand {
    /// Copy a store into an empty one, and verify the copy
    #[command(after_help = EXAMPLES)]
    Copy {
        /// A file or a postgres:// URL; it is not changed
        from: String,
        /// A file or a postgres:// URL that holds no tasks
        to: String,
        /// Put the copy's files in this folder or bucket, and not in the copy itself
        #[arg(long, value_name = "FOLDER|URL")]
        files: Option<String>,
        /// Settings whose `encryption_keys` open the source; the first encrypts all of the copy
        #[arg(long, value_name = "FILE", env = "A2A_GATEWAY_CONFIG")]
        config: Option<PathBuf>,
    },
}

impl StoreCommand {
    pub(super) fn run(self) -> Result {
        let (Self::Copy { from, to, files, config }, here) = (self, Path::new(""));
        let encryption = config.as_deref().map(Config::load).transpose()?.unwrap_or_default().encryption;
        let (from, to) = (store_location(&from, here)?, store_location(&to, here)?);
        let files = files.map(|files| Bucket::url_of(&files, here)).transpose()?;
        let buckets = Buckets::new(files.as_deref(), Default::default())?;
        let style = ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} tasks, {eta} left")?;
        let work = async {
            let copy =
                Copy::prepare(&from, &to, buckets, &encryption).await.map_err(|error| error.to_string())?;
            let bar = ProgressBar::new(copy.tasks).with_style(style);
            let outcome = copy.run(|| bar.inc(1)).await;
            bar.finish_and_clear();
            outcome.map_err(|error| {
                format!("{error}; the copy is unfinished, so remove {to} before you try again")
            })
        };
        let interruptible = async {
            tokio::select! {
                outcome = work => outcome,
                // Handle Ctrl-C, so that the copy is dropped and removes its snapshot.
                Ok(()) = tokio::signal::ctrl_c() => Err(format!("interrupted; remove {to} before you try again")),
            }
        };
        let Copied { tasks, open_tasks, webhooks, files, dead_letters, erased } = block_on(interruptible)??;
        say(format_args!("copied and verified {from} to {to}"));
        say(format_args!(
            "tasks: {tasks} ({open_tasks} open); files: {files}; webhooks: {webhooks}; dead letters: {dead_letters}"
        ));
        if erased > 0 {
            say(format_args!("tasks that were erased meanwhile, and are left out: {erased}"));
        }
        Ok(())
    }
}
