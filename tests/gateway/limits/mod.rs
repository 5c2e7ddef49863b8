//! What docs/limits.md states, through every binding and dialect, with the gateway under caps of memory and time.

mod connections;
mod doors;
mod memory;
mod sizes;

use tempfile::TempDir;
use tokio::process::Command;

use crate::support::*;

const MIB: usize = 1 << 20;

/// A gateway that the system ends if it takes 512 MiB of data or a minute of CPU. It may open `files` files.
async fn capped(settings: &str, files: usize) -> Gateway {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("gateway.toml"), settings).unwrap();
    let script = format!(r#"ulimit -d 524288 && ulimit -t 60 && ulimit -n {files} && exec "$0" serve "$@""#);
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_a2a-gateway"), "--config=gateway.toml"]);
    command.args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
    // Each thread's stack counts as data.
    command.env("TOKIO_WORKER_THREADS", "2").env("RUST_LOG", "error");
    command.current_dir(folder.path()).kill_on_drop(true);
    Gateway::run(command, folder).await
}

/// A capped gateway in front of a puppet, with these keys under `[limits]`.
async fn limited(limits: &str) -> Rig {
    let puppet = Puppet::start().await;
    let settings = format!("[agents.a]\nurl = '{}'\nbinding = 'grpc'\n[limits]\n{limits}", puppet.url);
    Rig { gateway: capped(&settings, 1024).await, puppet }
}

/// The most memory that the gateway has had.
fn peak(gateway: &Gateway) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", gateway.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}
