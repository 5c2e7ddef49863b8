//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use a2a_gateway_bench::Binding;
use clap::Parser;

use crate::rig::Server;
use crate::scenarios::Scenario;

/// Measures a2a-gateway beside a forwarding gateway built on the official Rust SDK.
#[derive(Parser)]
#[command(bin_name = "benches/run")]
pub struct Options {
    #[arg(value_name = "SCENARIO", default_values = ["send", "large", "stream", "idle", "legacy"])]
    pub scenarios: Vec<Scenario>,
    /// Measure this gateway binary instead of building one.
    #[arg(long, value_name = "PATH")]
    pub gateway: Option<PathBuf>,
    /// Each figure is the median of this many rounds.
    #[arg(long, value_name = "N", default_value = "3")]
    pub rounds: NonZeroUsize,
    /// Multiply the number of calls in a round.
    #[arg(long, value_name = "FACTOR", default_value = "1")]
    work: f64,
    /// The servers of send, large, stream and idle.
    #[arg(long, value_delimiter = ',', default_value = "peer,peer-blocking,memory,sqlite")]
    pub servers: Vec<Server>,
    /// The client bindings of send and large.
    #[arg(long, value_delimiter = ',', default_value = "jsonrpc,rest,grpc")]
    pub bindings: Vec<Binding>,
    /// How servers call the agent [default: the client's binding in send and large, else jsonrpc]
    #[arg(long, value_name = "BINDING")]
    pub agent_binding: Option<Binding>,
    /// Let every process use every core.
    #[arg(long)]
    pub unpinned: bool,
    /// Where SQLite files go, which decides the cost of a sync [default: beside this program]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// In scale, the numbers of finished tasks at which reads are timed.
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "10000,1000000")]
    pub finished: Vec<NonZeroUsize>,
    /// In scale, the number of tasks that are open when the gateway is killed.
    #[arg(long, value_name = "N", default_value = "10000")]
    pub open: NonZeroUsize,
}

impl Options {
    /// A scenario's usual number of calls, scaled by `--work`.
    pub fn calls(&self, usual: usize) -> usize {
        ((usual as f64 * self.work) as usize).max(1)
    }
}
