//! Keeps the measured process on one core, and the driver and the agent on another.

use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

pub struct Cores {
    pub measured: CpuSet,
    pub load: CpuSet,
    allowed: CpuSet,
}

impl Cores {
    /// Chooses the cores, and keeps this thread on the load's until they are dropped.
    pub fn claim(pinned: bool) -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        if !pinned {
            return Ok(Self { measured: allowed, load: allowed, allowed });
        }
        let cores: Vec<_> = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect();
        let [first, .., last] = cores[..] else {
            bail!("pinning needs two cores; pass --unpinned to run on one");
        };
        let cores = Self { measured: only(last)?, load: only(first)?, allowed };
        sched_setaffinity(THIS_THREAD, &cores.load)?;
        Ok(cores)
    }
}

impl Drop for Cores {
    fn drop(&mut self) {
        if let Err(error) = sched_setaffinity(THIS_THREAD, &self.allowed) {
            eprintln!("cannot unpin the driver: {error}");
        }
    }
}

/// Starts a process that inherits `cores`, so it sizes its thread pools for them from the outset.
pub fn spawn_on(cores: &CpuSet, command: &mut Command) -> Result<Child> {
    let own = sched_getaffinity(THIS_THREAD)?;
    sched_setaffinity(THIS_THREAD, cores)?;
    let child = command.spawn();
    sched_setaffinity(THIS_THREAD, &own)?;
    child.with_context(|| format!("cannot start {}", command.get_program().display()))
}

fn only(core: usize) -> Result<CpuSet> {
    let mut set = CpuSet::new();
    set.set(core)?;
    Ok(set)
}
