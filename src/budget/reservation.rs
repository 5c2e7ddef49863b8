//! Memory for an agent's reply or a read of the store, which waits if the budget is full.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::memory_budget::{MemoryBudget, UNCOUNTED_SIZE, full};
use crate::protocol::Error;

/// How many copies of content are in memory at once: as it arrived, decoded, in its task, and encoded again.
const COPIES: usize = 4;

/// A reservation is huge if it exceeds the limit divided by this. Huge ones may fill only half of the budget, so
/// that a few slow readers of huge answers do not block ordinary ones.
const HUGE_FRACTION: usize = 64;

/// How long a client's read waits for memory.
const RESERVATION_TIMEOUT: Duration = Duration::from_secs(60);

/// The memory reserved for one piece of work, measured in bytes of content.
///
/// It starts empty. Its holder resizes it before loading content and after dropping some. Clones share the one
/// reservation, which is released when the last clone is dropped. The default value belongs to no budget, and
/// always succeeds.
#[derive(Clone, Default)]
pub(crate) struct Reservation(Option<Arc<ReservationInner>>);

struct ReservationInner {
    budget: MemoryBudget,
    caller: Arc<str>,
    released_by: ReleasedBy,
    state: Mutex<ReservedBytes>,
}

/// Who determines how soon a reservation is released.
#[derive(Clone, Copy, PartialEq)]
enum ReleasedBy {
    Client,
    Gateway,
}

#[derive(Default)]
struct ReservedBytes {
    bytes: usize,
    /// The largest earlier value of `bytes`.
    most: usize,
    /// The bytes charged to the budget. Those held on the overdraft are not included.
    counted: usize,
    overdraft: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ReservationTimeout;

impl MemoryBudget {
    /// A reservation for content that a client or a webhook's receiver reads at its own pace. Its `resize` can time
    /// out.
    pub(crate) fn reservation(&self, caller: &Arc<str>) -> Reservation {
        self.new_reservation(ReleasedBy::Client, caller)
    }

    /// A reservation for work that finishes without any client. It waits without a time-out.
    pub(crate) fn reservation_for_work(&self, caller: &Arc<str>) -> Reservation {
        self.new_reservation(ReleasedBy::Gateway, caller)
    }

    fn new_reservation(&self, released_by: ReleasedBy, caller: &Arc<str>) -> Reservation {
        let (budget, caller) = (self.clone(), caller.clone());
        Reservation(Some(Arc::new(ReservationInner { budget, caller, released_by, state: Mutex::default() })))
    }
}

impl Reservation {
    /// Whether it holds enough to count.
    pub(crate) fn is_large(&self) -> bool {
        self.large_size() > 0
    }

    /// How many bytes it holds, or 0 if they are too few to count.
    pub(crate) fn large_size(&self) -> usize {
        self.0
            .as_ref()
            .map(|held| held.state.lock().bytes)
            .filter(|bytes| *bytes > UNCOUNTED_SIZE)
            .unwrap_or(0)
    }

    pub(crate) fn try_add(&self, bytes: usize) -> bool {
        self.try_change(|held| held + bytes)
    }

    /// Grows by `bytes`, and waits without a time-out.
    pub(crate) async fn add(&self, bytes: usize) {
        self.change(|held| held + bytes).await;
    }

    pub(crate) fn remove(&self, bytes: usize) {
        self.try_change(|held| held.saturating_sub(bytes));
    }

    /// Resizes if that needs no waiting. Shrinking always succeeds.
    pub(crate) fn try_resize(&self, bytes: usize) -> bool {
        self.try_change(|_| bytes)
    }

    pub(crate) async fn resize(&self, bytes: usize) -> Result<(), ReservationTimeout> {
        if self.try_resize(bytes) {
            return Ok(());
        }
        // Boxed, so that this rare path does not add to the size of every reader's future.
        let change = Box::pin(self.change(|_| bytes));
        if self.0.as_ref().is_some_and(|held| held.released_by == ReleasedBy::Client) {
            return Box::pin(timeout(RESERVATION_TIMEOUT, change)).await.map_err(|_| ReservationTimeout);
        }
        change.await;
        Ok(())
    }

    async fn change(&self, change: impl Fn(usize) -> usize) {
        let Some(held) = &self.0 else { return };
        // Created outside the loop, so that it keeps its position in the semaphore's queue.
        let mut overdraft = pin!(held.take_overdraft());
        loop {
            let freed = held.budget.0.freed.notified();
            if self.try_change(&change) {
                return;
            }
            tokio::select! {
                () = freed => {}
                permit = &mut overdraft => {
                    held.apply(&mut held.state.lock(), &change, permit);
                    // Another call on this reservation may be waiting, and can now use the overdraft too.
                    return held.budget.0.freed.notify_waiters();
                }
            }
        }
    }

    fn try_change(&self, change: impl Fn(usize) -> usize) -> bool {
        self.0.as_ref().is_none_or(|held| held.apply(&mut held.state.lock(), change, None))
    }
}

impl ReservationInner {
    async fn take_overdraft(&self) -> Option<OwnedSemaphorePermit> {
        let budget = &self.budget.0;
        let is_newcomer = self.state.lock().most * COPIES <= budget.limit.load(Relaxed) / HUGE_FRACTION;
        let (overdraft, _turn) = match self.released_by {
            ReleasedBy::Client => (&budget.overdraft_for_clients, None),
            ReleasedBy::Gateway if is_newcomer => {
                (&budget.overdraft_for_work, budget.newcomers.acquire().await.ok())
            }
            ReleasedBy::Gateway => (&budget.overdraft_for_work, None),
        };
        overdraft.clone().acquire_owned().await.ok()
    }

    /// Applies a change if the budget can cover it, or else if the reservation has the overdraft. It keeps the
    /// overdraft until the budget covers it again.
    fn apply(
        &self,
        state: &mut ReservedBytes,
        change: impl Fn(usize) -> usize,
        overdraft: Option<OwnedSemaphorePermit>,
    ) -> bool {
        let (bytes, limit) = (change(state.bytes), self.budget.0.limit.load(Relaxed));
        state.most = state.most.max(state.bytes);
        let wanted = if bytes > UNCOUNTED_SIZE { (bytes * COPIES).min(limit / 2) } else { 0 };
        if wanted < state.counted {
            self.budget.give_back(&self.caller, state.counted - wanted);
        }
        if wanted <= state.counted || self.take(state.counted, wanted, limit) {
            *state = ReservedBytes { bytes, most: state.most, counted: wanted, overdraft: None };
            return true;
        }
        state.overdraft = overdraft.or(state.overdraft.take());
        if state.overdraft.is_some() {
            state.bytes = bytes;
        }
        state.overdraft.is_some()
    }

    fn take(&self, own: usize, wanted: usize, limit: usize) -> bool {
        let mut usage = self.budget.0.usage.lock();
        let fits = usage.can_grow(&self.caller, own, wanted, limit)
            && (wanted <= limit / HUGE_FRACTION || usage.total - own + wanted <= limit / 2);
        if fits {
            usage.take(&self.caller, wanted - own);
        }
        fits
    }
}

impl Drop for ReservationInner {
    fn drop(&mut self) {
        self.apply(&mut self.state.lock(), |_| 0, None);
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Reservation").field(&self.0.as_ref().map(|held| held.state.lock().bytes)).finish()
    }
}

impl From<ReservationTimeout> for Error {
    fn from(_: ReservationTimeout) -> Self {
        full()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    const MIB: usize = 1 << 20;

    #[tokio::test(start_paused = true)]
    async fn work_that_grows_bit_by_bit_always_ends_and_stays_near_the_limit() {
        let budget = MemoryBudget::default();
        budget.set_limit(40 * MIB);
        let grow = async |caller: &str| {
            let (reservation, mut most) = (budget.reservation(&caller.into()), 0);
            for _ in 0..5 {
                reservation.add(MIB).await;
                most = most.max(budget.0.usage.lock().total);
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            most
        };
        let peaks = join_all(["", "ann", "bob"].repeat(20).into_iter().map(grow)).await;
        assert!(peaks.into_iter().all(|peak| peak <= 40 * MIB));
        assert_eq!(budget.0.usage.lock().total, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn slow_readers_of_huge_answers_hold_up_only_other_such_readers() {
        let (budget, nobody) = (MemoryBudget::default(), Arc::from(""));
        let rooms = [(); 3].map(|()| budget.reservation(&nobody));
        assert_eq!((rooms[0].resize(64 * MIB).await, rooms[1].resize(64 * MIB).await), (Ok(()), Ok(())));
        assert!(rooms[2].try_resize(MIB));
        assert!(budget.expect(&Default::default(), "", 32 * MIB, 256 * MIB).is_ok());
        assert_eq!(budget.reservation_for_work(&nobody).resize(64 * MIB).await, Ok(()));
        assert_eq!(rooms[2].resize(2 * MIB).await, Err(ReservationTimeout));
        rooms[1].remove(64 * MIB);
        assert_eq!(rooms[2].resize(2 * MIB).await, Ok(()));
    }
}
