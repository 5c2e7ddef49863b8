//! `a2a-gateway tree`.

use std::collections::HashSet;
use std::iter;

use http::Method;
use serde::Deserialize;

use super::admin::AdminClient;
use super::output::{self, state_name};
use super::{ExitStatus, Result};
use crate::protocol::TaskState;

const EXAMPLES: &str = "Examples:
  a2a-gateway tree $TASK
  a2a-gateway tree $TASK --json --admin-url http://gateway:8081";

/// Show every task that one request has led to, with its state and duration
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Tree {
    /// The id of any task in the tree
    #[arg(value_name = "TASK")]
    task: String,

    #[command(flatten)]
    admin: AdminClient,

    /// Print the admin API's JSON
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hop {
    id: String,
    parent: Option<String>,
    depth: usize,
    agent: String,
    caller: String,
    state: String,
    duration_ms: u64,
    waiting_for: Option<String>,
}

impl Tree {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        let tree = self.admin.call(Method::GET, &["tasks", self.task.trim(), "tree"], &[]).await?;
        if self.json {
            return output::json(&tree).map(|()| ExitStatus::Done);
        }
        let hops = Vec::<Hop>::deserialize(&tree["tasks"]).map_err(|error| {
            ExitStatus::Unreachable.because(format_args!("the answer is not a tree: {error}"))
        })?;
        let heading = ["AGENT", "STATE", "DURATION", "CALLER", "TASK", "WAITING FOR"].map(str::to_owned);
        output::table(iter::once(heading).chain(hops.iter().map(Hop::row)))?;
        let kept: HashSet<_> = hops.iter().map(|hop| &hop.id).collect();
        if hops.iter().flat_map(|hop| &hop.parent).any(|parent| !kept.contains(parent)) {
            output::note("some tasks of this tree are no longer kept");
        }
        Ok(ExitStatus::Done)
    }
}

impl Hop {
    fn row(&self) -> [String; 6] {
        [
            format!("{}{}", "  ".repeat(self.depth), self.agent),
            state_name(TaskState::from_str_name(&self.state).unwrap_or_default()),
            format!("{:#}", jiff::SignedDuration::from_millis(self.duration_ms as i64)),
            self.caller.clone(),
            self.id.clone(),
            self.waiting_for.clone().unwrap_or_default(),
        ]
    }
}
