//! How much of this gateway's work a replica has in hand.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::replica::Replica;
use crate::protocol::Update;

/// A working task is polled about once a second, so one that is not seen for this long is no longer ours.
const POLL_MEMORY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Load {
    calls: AtomicUsize,
    polled: Mutex<Polled>,
}

/// Working tasks that have no stream, each with when it was last seen.
#[derive(Default)]
struct Polled {
    tasks: HashMap<String, Instant>,
    swept_at: Option<Instant>,
}

impl Load {
    pub(super) fn count(&self) -> usize {
        let mut polled = self.polled.lock();
        polled.sweep();
        self.calls.load(Relaxed) + polled.tasks.len()
    }
}

impl Polled {
    fn sweep(&mut self) {
        if !self.tasks.is_empty() && self.swept_at.is_none_or(|at| at.elapsed() >= POLL_MEMORY) {
            let now = *self.swept_at.insert(Instant::now());
            self.tasks.retain(|_, seen_at| now - *seen_at < POLL_MEMORY);
        }
    }
}

/// Counts one call against its replica, until it is dropped.
pub(in crate::agents::remote) struct Busy {
    pub replica: Arc<Replica>,
    /// Whether the agent has other replicas.
    pub(super) has_rivals: bool,
}

impl Busy {
    pub(super) fn new(replica: Arc<Replica>, has_other_sites: bool) -> Self {
        replica.load.calls.fetch_add(1, Relaxed);
        Self { has_rivals: has_other_sites || replica.is_pinned, replica }
    }

    /// Counts a task that goes on working between polls.
    pub(in crate::agents::remote) fn note(&self, answer: &Update) {
        let (true, Update::Task(task)) = (self.has_rivals, answer) else { return };
        if self.replica.directory.known().is_some_and(|link| link.streams()) {
            return;
        }
        let mut polled = self.replica.load.polled.lock();
        polled.sweep();
        if task.state().is_terminal() || task.state().is_interrupted() {
            polled.tasks.remove(&task.id);
        } else {
            polled.tasks.insert(task.id.clone(), Instant::now());
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.replica.load.calls.fetch_sub(1, Relaxed);
    }
}
