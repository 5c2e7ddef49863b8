//! The floor: the least that a durable JSON-RPC hop can cost if it ends A2A on both sides.
//!
//! It does only what no gateway that keeps its own tasks can avoid. For each call it:
//!
//! 1. parses the message, hashes it (as it must to recognize a retry), and syncs it to disk;
//! 2. calls the agent, and parses the agent's events;
//! 3. syncs what they say, and only then answers under its own task id.
//!
//! It is a yardstick and not a server: it has no index, cannot read a task back, and answers any fault by
//! closing the connection.

mod hop;
mod log;
mod protocol;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use a2a_gateway_bench::runtime;
use anyhow::Result;
use clap::Parser;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::hop::Hop;
use crate::log::Log;

#[derive(Parser)]
struct Options {
    /// The loopback port that serves JSON-RPC.
    #[arg(long)]
    port: u16,
    /// The agent's loopback port.
    #[arg(long)]
    agent_port: u16,
    /// The SQLite file to create. Without it, nothing is stored.
    #[arg(long)]
    store: Option<PathBuf>,
    /// Sleep this long after a commit of four or more writes. Commits then grow, which saves CPU and adds latency.
    #[arg(long, default_value = "0")]
    pause_ms: u64,
}

fn main() -> Result<()> {
    let options = Options::parse();
    runtime()?.block_on(async {
        let log = match &options.store {
            Some(path) => Log::create(path, Duration::from_millis(options.pause_ms))?,
            None => Log::discarding(),
        };
        // Leaked, so that calls can share it without counting references.
        let hop: &Hop = Box::leak(Box::new(Hop::new(options.agent_port, log)?));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await?;
        loop {
            let (socket, _) = listener.accept().await?;
            socket.set_nodelay(true)?;
            tokio::spawn(async move {
                let service = service_fn(|request| hop.answer(request));
                if let Err(error) =
                    http1::Builder::new().serve_connection(TokioIo::new(socket), service).await
                {
                    eprintln!("a connection failed: {error:?}");
                }
            });
        }
    })
}
