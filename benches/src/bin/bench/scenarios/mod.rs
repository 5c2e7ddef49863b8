//! What can be measured, each with the table that it prints.

mod idle;
mod legacy;
mod scale;
mod send;
mod stream;

use anyhow::Result;

use crate::report::Table;
use crate::rig::Bench;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Scenario {
    /// A 1 KiB blocking send through each binding, beside the peer.
    Send,
    /// A 1 MiB raw part on JSON-RPC and gRPC, beside the peer.
    Large,
    /// The gateway's CPU per event in a short and in a long stream.
    Stream,
    /// Resident memory before any call.
    Idle,
    /// The gateway's CPU for a call in an old dialect, over that of the 1.0 call.
    Legacy,
    /// Reads and a restart with a large SQLite store. Takes minutes and gigabytes of disk.
    Scale,
}

impl Scenario {
    pub async fn run(self, bench: &Bench) -> Result<Table> {
        match self {
            Self::Send => send::small(bench).await,
            Self::Large => send::large(bench).await,
            Self::Stream => stream::run(bench).await,
            Self::Idle => idle::run(bench).await,
            Self::Legacy => legacy::run(bench).await,
            Self::Scale => scale::run(bench).await,
        }
    }
}
