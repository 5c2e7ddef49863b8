//! One measured server in front of one agent, both freshly started.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use a2a_gateway_bench::Binding;
use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::cores::Cores;
use crate::options::Options;
use crate::process::{Process, free_ports};

/// What is measured.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Server {
    /// The forwarding gateway on the official SDK.
    Peer,
    /// The same without streaming: it makes a blocking call to the agent.
    PeerBlocking,
    /// The gateway with `--store memory`.
    Memory,
    /// The gateway with its default store.
    Sqlite,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Peer => "peer",
            Self::PeerBlocking => "peer, no streaming",
            Self::Memory => "gateway, memory",
            Self::Sqlite => "gateway, SQLite",
        })
    }
}

/// What stays the same for a whole run.
pub struct Bench {
    pub options: Options,
    pub cores: Cores,
}

pub struct Rig<'a> {
    bench: &'a Bench,
    kind: Server,
    binding: Binding,
    pub server: Process,
    agent: Process,
    data: TempDir,
}

impl<'a> Rig<'a> {
    /// The server calls the agent over `binding`, unless the options name another.
    pub async fn start(bench: &'a Bench, kind: Server, binding: Binding) -> Result<Self> {
        let binding = bench.options.agent_binding.unwrap_or(binding);
        let data = TempDir::new_in(bench.options.data_dir.clone().map_or_else(programs, Ok)?)?;
        let [port] = free_ports()?;
        let agent = Process::start(own_program("echo", port, binding)?, port, &bench.cores.load).await?;
        let server = start_server(bench, kind, binding, agent.port, data.path()).await?;
        Ok(Self { bench, kind, binding, server, agent, data })
    }

    /// Replaces a killed server with a new one on the same store and agent.
    pub async fn restart(&mut self) -> Result<()> {
        self.server =
            start_server(self.bench, self.kind, self.binding, self.agent.port, self.data.path()).await?;
        Ok(())
    }

    /// The size of the store's files, its write-ahead log included.
    pub fn store_mib(&self) -> Result<f64> {
        let sizes = self.data.path().read_dir()?.map(|file| Ok(file?.metadata()?.len()));
        Ok(sizes.sum::<Result<u64>>()? as f64 / f64::from(1 << 20))
    }

    /// Adds the server's name and output to a failure.
    pub fn explain<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("with {}. {}", self.kind, self.server.last_words()))
    }
}

async fn start_server(
    bench: &Bench,
    kind: Server,
    binding: Binding,
    agent_port: u16,
    data: &Path,
) -> Result<Process> {
    let [port, admin_port] = free_ports()?;
    let command = match kind {
        Server::Peer | Server::PeerBlocking => {
            let mut peer = own_program("peer", port, binding)?;
            peer.args(["--agent-port", &agent_port.to_string()]);
            peer.args((kind == Server::PeerBlocking).then_some("--blocking"));
            peer
        }
        Server::Memory | Server::Sqlite => {
            let built = programs()?.join("a2a-gateway");
            let store = if kind == Server::Memory { "memory".into() } else { data.join("tasks.db") };
            let mut gateway = Command::new(bench.options.gateway.as_ref().unwrap_or(&built));
            gateway.args(["serve", "--listen", &format!("127.0.0.1:{port}")]);
            gateway.args(["--admin-listen", &format!("127.0.0.1:{admin_port}")]);
            gateway.args(["--agent", &format!("echo=http://127.0.0.1:{agent_port}")]);
            gateway.arg("--store").arg(store);
            gateway
        }
    };
    Process::start(command, port, &bench.cores.measured).await
}

fn own_program(name: &str, port: u16, binding: Binding) -> Result<Command> {
    let mut command = Command::new(programs()?.join(name));
    command.args(["--port", &port.to_string(), "--binding", binding.flag()]);
    Ok(command)
}

/// The directory of this program, where `benches/run` builds the others too.
fn programs() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.parent().context("this program has no directory")?.to_owned())
}
