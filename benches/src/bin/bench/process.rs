//! A server process on a loopback port, and what the kernel says that it has used.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sched::CpuSet;
use nix::sys::signal::{Signal, kill};
use nix::time::ClockId;
use nix::unistd::Pid;
use tokio::time::sleep;

use crate::cores::spawn_on;

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Ended when dropped.
pub struct Process {
    child: Child,
    log: File,
    /// What ends it.
    pub signal: Signal,
}

impl Process {
    /// Starts `command`, and waits until `probe` succeeds.
    pub async fn start(
        mut command: Command,
        cores: &CpuSet,
        probe: impl AsyncFn() -> Result<()>,
    ) -> Result<Self> {
        let log = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let mut process = Self { child: spawn_on(cores, &mut command)?, log, signal: Signal::SIGKILL };
        let ready = process.ready(probe).await;
        ready.with_context(|| format!("{command:?} did not start. {}", process.last_words()))?;
        Ok(process)
    }

    async fn ready(&mut self, probe: impl AsyncFn() -> Result<()>) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while let Err(error) = tokio::time::timeout_at(deadline.into(), probe()).await? {
            if let Some(status) = self.child.try_wait()? {
                bail!("it ended with {status}");
            }
            if Instant::now() > deadline {
                return Err(error);
            }
            sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// User and system time of all its threads.
    pub fn cpu(&self) -> Result<Duration> {
        cpu_of(self.pid()?)
    }

    /// The same with its child processes, both those that run and those that have ended.
    pub fn cpu_with_children(&self) -> Result<Duration> {
        let own = self.pid()?;
        let mut total = self.cpu()? + Stat::read(own)?.ended_children_cpu;
        for entry in fs::read_dir("/proc")? {
            let Ok(pid) = entry?.file_name().to_string_lossy().parse().map(Pid::from_raw) else { continue };
            // A process can end while the list is read, so a failure to read one is no error.
            if Stat::read(pid).is_ok_and(|stat| stat.parent == own) {
                total += cpu_of(pid).unwrap_or_default();
            }
        }
        Ok(total)
    }

    /// Its CPU time once it has gone quiet (or after two seconds).
    /// Waiting charges a server for the work that it puts off until after its replies.
    pub async fn settled_cpu(&self) -> Result<Duration> {
        let mut used = self.cpu()?;
        for _ in 0..40 {
            sleep(Duration::from_millis(50)).await;
            let before = std::mem::replace(&mut used, self.cpu()?);
            if used - before < Duration::from_millis(1) {
                break;
            }
        }
        Ok(used)
    }

    pub fn resident_mib(&self) -> Result<f64> {
        self.status_mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> Result<f64> {
        self.status_mib("VmHWM:")
    }

    fn status_mib(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        Ok(kib.with_context(|| format!("the process has no {field}"))?.trim().parse::<f64>()? / 1024.0)
    }

    /// The end of its output, to explain a failure.
    pub fn last_words(&self) -> String {
        let mut output = String::new();
        let mut log = &self.log;
        if let Err(error) = log.rewind().and_then(|()| log.read_to_string(&mut output)) {
            return format!("Its output is unreadable: {error}");
        }
        let lines: Vec<_> = output.lines().collect();
        if lines.is_empty() {
            return "It printed nothing.".to_owned();
        }
        format!("Its last output:\n{}", lines[lines.len().saturating_sub(10)..].join("\n"))
    }

    /// Sends its signal and waits for the end.
    pub fn kill(&mut self) -> Result<()> {
        if self.child.try_wait()?.is_none() {
            kill(self.pid()?, self.signal)?;
            self.child.wait()?;
        }
        Ok(())
    }

    fn pid(&self) -> Result<Pid> {
        Ok(Pid::from_raw(self.child.id().try_into()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Err(error) = self.kill() {
            eprintln!("cannot end process {}: {error}", self.child.id());
        }
    }
}

/// User and system time of all the threads of a process.
pub fn cpu_of(pid: Pid) -> Result<Duration> {
    Ok(ClockId::pid_cpu_clock_id(pid)?.now()?.into())
}

/// Some fields of `/proc/PID/stat`.
struct Stat {
    parent: Pid,
    ended_children_cpu: Duration,
}

impl Stat {
    /// The unit of the file's times.
    const TICK: Duration = Duration::from_millis(10);

    fn read(pid: Pid) -> Result<Self> {
        let line = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        // The second field is the program's name in parentheses, and may itself hold spaces.
        let (_, after_name) = line.rsplit_once(") ").context("the process has no name")?;
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| after_name.split(' ').nth(number - 3).context("a field is missing");
        Ok(Self {
            parent: Pid::from_raw(field(4)?.parse()?),
            ended_children_cpu: Self::TICK * (field(16)?.parse::<u32>()? + field(17)?.parse::<u32>()?),
        })
    }
}

/// Distinct loopback ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let mut ports = [0; N];
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}
