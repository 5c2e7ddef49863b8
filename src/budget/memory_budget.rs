//! Counts the bytes in use, in total and by caller.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::protocol::{Error, ErrorKind, limits};

/// A request, reply or read of up to this size is not counted, and so is never refused or delayed. An open stream
/// uses about as much memory anyway.
pub(crate) const UNCOUNTED_SIZE: usize = 64 << 10;

const FULL_RETRY_AFTER: Duration = Duration::from_secs(1);

/// A number of bytes that concurrent work shares. Clones share their state.
#[derive(Clone, Default)]
pub(crate) struct MemoryBudget(pub(super) Arc<BudgetState>);

pub(super) struct BudgetState {
    pub usage: Mutex<BytesInUse>,
    /// The limit for replies and reads. A request is checked against the limit in the rules that admitted it.
    pub limit: AtomicUsize,
    pub freed: Notify,
    /// An overdraft lets one reservation at a time exceed the limit. Without it, half-read replies could fill the
    /// budget and all wait for each other. The gateway's own work has a separate overdraft, since a slow client may
    /// hold one for long.
    pub overdraft_for_clients: Arc<Semaphore>,
    pub overdraft_for_work: Arc<Semaphore>,
    /// Of the tasks that have not had a huge reply yet, only one at a time may queue for the overdraft. So tasks
    /// that already hold such a reply get the overdraft soon, finish, and free their memory.
    pub newcomers: Semaphore,
}

#[derive(Default)]
pub(super) struct BytesInUse {
    pub total: usize,
    by_caller: HashMap<Arc<str>, usize>,
}

impl Default for BudgetState {
    fn default() -> Self {
        Self {
            usage: Mutex::default(),
            limit: limits::IN_FLIGHT.into(),
            freed: Notify::new(),
            overdraft_for_clients: Semaphore::new(1).into(),
            overdraft_for_work: Semaphore::new(1).into(),
            newcomers: Semaphore::new(1),
        }
    }
}

impl MemoryBudget {
    pub(crate) fn set_limit(&self, bytes: usize) {
        self.0.limit.store(bytes, Relaxed);
        self.0.freed.notify_waiters();
    }

    pub(super) fn give_back(&self, caller: &Arc<str>, bytes: usize) {
        let mut usage = self.0.usage.lock();
        usage.total -= bytes;
        if let Some(held) = usage.by_caller.remove(caller).filter(|held| *held > bytes) {
            usage.by_caller.insert(caller.clone(), held - bytes);
        }
        drop(usage);
        self.0.freed.notify_waiters();
    }
}

impl BytesInUse {
    /// Whether a holder of `own` bytes may grow to `wanted`. A named caller may use only half of the limit, so that
    /// it cannot shut out the others.
    pub(super) fn can_grow(&self, caller: &str, own: usize, wanted: usize, limit: usize) -> bool {
        // The only holder always fits, whatever its size, so that a retry can always succeed.
        let fits = |held: usize, limit| held == own || held - own + wanted <= limit;
        let callers = self.by_caller.get(caller).copied().unwrap_or(0);
        fits(self.total, limit) && (caller.is_empty() || fits(callers, limit / 2))
    }

    pub(super) fn take(&mut self, caller: &Arc<str>, bytes: usize) {
        self.total += bytes;
        *self.by_caller.entry(caller.clone()).or_default() += bytes;
    }
}

pub(super) fn full() -> Error {
    let message =
        "the gateway's memory for large requests and answers (limits.in_flight) is in use; try again";
    Error { retry_after: Some(FULL_RETRY_AFTER), ..Error::new(ErrorKind::Unavailable, message) }
}
