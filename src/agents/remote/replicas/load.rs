//! How much of this gateway's work a replica has in hand.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::protocol::Task;

/// A working task is polled about once a second, so one that is not seen for this long is no longer ours.
const POLLED_TASK_LIFETIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Load {
    pub open_calls: AtomicUsize,
    polled: Mutex<PolledTasks>,
}

/// Working tasks that have no stream, each with when it was last seen.
#[derive(Default)]
struct PolledTasks {
    tasks: HashMap<String, Instant>,
    swept_at: Option<Instant>,
}

impl Load {
    pub(super) fn total(&self) -> usize {
        let mut polled = self.polled.lock();
        polled.sweep();
        self.open_calls.load(Relaxed) + polled.tasks.len()
    }

    /// Counts a task that goes on working between polls.
    pub(super) fn note_polled(&self, task: &Task) {
        let mut polled = self.polled.lock();
        polled.sweep();
        if task.state().ends_turn() {
            polled.tasks.remove(&task.id);
        } else {
            polled.tasks.insert(task.id.clone(), Instant::now());
        }
    }
}

impl PolledTasks {
    fn sweep(&mut self) {
        if !self.tasks.is_empty() && self.swept_at.is_none_or(|at| at.elapsed() >= POLLED_TASK_LIFETIME) {
            let now = *self.swept_at.insert(Instant::now());
            self.tasks.retain(|_, seen_at| now - *seen_at < POLLED_TASK_LIFETIME);
        }
    }
}
