//! A new PostgreSQL on a loopback port, with its default settings, so it syncs every commit.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sched::CpuSet;
use nix::sys::signal::Signal;
use nix::unistd::geteuid;

use crate::process::{Process, free_ports};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    /// The postmaster, whose children serve the connections and write the files.
    pub process: Process,
    pub url: String,
}

impl Postgres {
    pub async fn start(directory: &Path, cores: &CpuSet) -> Result<Self> {
        let data = std::path::absolute(directory.join("postgres"))?;
        fs::create_dir(&data)?;
        let root = geteuid().is_root();
        if root {
            fs::set_permissions(directory, Permissions::from_mode(0o711))?;
            chown(&data, Some(NOBODY), Some(NOBODY))?;
        }
        let program = |name| {
            let mut command = Command::new(name);
            command.current_dir("/").arg("-D").arg(&data);
            if root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let made = program("initdb")
            .args(["--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "bench"])
            .output();
        let made = made.context("cannot start initdb")?;
        ensure!(made.status.success(), "initdb failed: {}", String::from_utf8_lossy(&made.stderr));
        // Otherwise the first measured commits would wait for what initdb wrote.
        ensure!(program("initdb").arg("--sync-only").output()?.status.success(), "initdb could not sync");

        let [port] = free_ports()?;
        let mut command = program("postgres");
        command.args(["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        let ready = async || {
            let status = fs::read_to_string(data.join("postmaster.pid"))?;
            ensure!(status.trim_end().ends_with("ready"), "PostgreSQL is still starting");
            Ok(())
        };
        let mut process = Process::start(command, cores, ready).await?;
        // Its quickest stop that also ends its children and frees its shared memory.
        process.signal = Signal::SIGQUIT;
        Ok(Self { process, url: format!("postgres://bench@127.0.0.1:{port}/postgres?sslmode=disable") })
    }
}
