//! The slots of an agent's `concurrency`, whose number changes with a reload and with the number of nodes.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Slots {
    semaphore: Arc<Semaphore>,
    counts: Mutex<SlotCounts>,
}

#[derive(Default)]
struct SlotCounts {
    limit: usize,
    /// How many permits exist, free or taken. After the limit was lowered, the surplus goes as turns end.
    permits: usize,
}

impl Default for Slots {
    fn default() -> Self {
        Self { semaphore: Arc::new(Semaphore::new(0)), counts: Mutex::default() }
    }
}

impl Slots {
    pub fn set_limit(&self, limit: usize) {
        let mut counts = self.counts.lock();
        counts.limit = limit.min(Semaphore::MAX_PERMITS);
        let missing = counts.limit.saturating_sub(counts.permits);
        self.semaphore.add_permits(missing);
        counts.permits += missing;
        counts.permits -= self.semaphore.forget_permits(counts.permits - counts.limit);
    }

    /// Waits for a slot, in the order of arrival.
    pub async fn take(&self) -> Option<OwnedSemaphorePermit> {
        loop {
            if let Some(slot) = self.unless_surplus(self.semaphore.clone().acquire_owned().await.ok()?) {
                return Some(slot);
            }
        }
    }

    pub fn try_take(&self) -> Option<OwnedSemaphorePermit> {
        self.unless_surplus(self.semaphore.clone().try_acquire_owned().ok()?)
    }

    fn unless_surplus(&self, permit: OwnedSemaphorePermit) -> Option<OwnedSemaphorePermit> {
        let mut counts = self.counts.lock();
        if counts.permits <= counts.limit {
            return Some(permit);
        }
        counts.permits -= 1;
        permit.forget();
        None
    }
}
