//! What an agent's reply, or a read of the store, holds.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::pool::{Pool, SMALL, full};
use crate::protocol::Error;

/// How often content is in memory at once: as it arrived, decoded, in its task, and encoded again.
const COPIES: usize = 4;

/// How long a client's read waits for room.
const PATIENCE: Duration = Duration::from_secs(60);

/// A number of bytes of content that one piece of work holds. They go back when the last clone is dropped.
///
/// The default one counts against nothing.
#[derive(Clone, Default)]
pub(crate) struct Room(Option<Arc<Held>>);

struct Held {
    pool: Pool,
    caller: Arc<str>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bytes: usize,
    overdraft: Option<OwnedSemaphorePermit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct NoRoom;

impl Pool {
    pub(crate) fn room(&self, caller: &Arc<str>) -> Room {
        Room(Some(Arc::new(Held { pool: self.clone(), caller: caller.clone(), state: Mutex::default() })))
    }
}

impl Room {
    /// Whether it holds enough to count.
    pub(crate) fn is_large(&self) -> bool {
        self.0.as_ref().is_some_and(|held| held.state.lock().bytes > SMALL)
    }

    pub(crate) fn try_add(&self, bytes: usize) -> bool {
        self.try_change(|held| held + bytes)
    }

    /// Waits for as long as it takes.
    pub(crate) async fn add(&self, bytes: usize) {
        self.change(|held| held + bytes).await;
    }

    pub(crate) fn remove(&self, bytes: usize) {
        self.try_change(|held| held.saturating_sub(bytes));
    }

    /// It always succeeds in holding less.
    pub(crate) fn try_resize(&self, bytes: usize) -> bool {
        self.try_change(|_| bytes)
    }

    pub(crate) async fn resize(&self, bytes: usize) -> Result<(), NoRoom> {
        if self.try_resize(bytes) {
            return Ok(());
        }
        // Boxed, so that this rare path does not add to the size of every reader's future.
        Box::pin(timeout(PATIENCE, self.change(|_| bytes))).await.map_err(|_| NoRoom)
    }

    async fn change(&self, change: impl Fn(usize) -> usize) {
        let Some(held) = &self.0 else { return };
        // Kept across rounds, so that it keeps its place among those that wait.
        let mut overdraft = pin!(held.pool.0.overdraft.clone().acquire_owned());
        loop {
            let freed = held.pool.0.freed.notified();
            if self.try_change(&change) {
                return;
            }
            tokio::select! {
                () = freed => {}
                permit = &mut overdraft => {
                    held.apply(&mut held.state.lock(), &change, permit.ok());
                    // Another call of the same task may be waiting, and may go on too.
                    return held.pool.0.freed.notify_waiters();
                }
            }
        }
    }

    fn try_change(&self, change: impl Fn(usize) -> usize) -> bool {
        self.0.as_ref().is_none_or(|held| held.apply(&mut held.state.lock(), change, None))
    }
}

impl Held {
    fn apply(
        &self,
        state: &mut State,
        change: impl Fn(usize) -> usize,
        overdraft: Option<OwnedSemaphorePermit>,
    ) -> bool {
        let counted = |bytes| if bytes > SMALL { bytes * COPIES } else { 0 };
        let bytes = change(state.bytes);
        let (own, wanted) = (counted(state.bytes), counted(bytes));
        state.overdraft = overdraft.or(state.overdraft.take()).filter(|_| wanted > 0);
        if wanted > own {
            let (mut usage, limit) = (self.pool.0.usage.lock(), self.pool.0.limit.load(Relaxed));
            if state.overdraft.is_none() && !usage.has_room(&self.caller, own, wanted, limit) {
                return false;
            }
            usage.take(&self.caller, wanted - own);
        } else if wanted < own {
            self.pool.give_back(&self.caller, own - wanted);
        }
        state.bytes = bytes;
        true
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.apply(&mut self.state.lock(), |_| 0, None);
    }
}

impl fmt::Debug for Room {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Room").field(&self.0.as_ref().map(|held| held.state.lock().bytes)).finish()
    }
}

impl From<NoRoom> for Error {
    fn from(_: NoRoom) -> Self {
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
        let pool = Pool::default();
        pool.set_limit(40 * MIB);
        let grow = async |caller: &str| {
            let (room, mut most) = (pool.room(&caller.into()), 0);
            for _ in 0..5 {
                room.add(MIB).await;
                most = most.max(pool.0.usage.lock().total);
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            most
        };
        let peaks = join_all(["", "ann", "bob"].repeat(20).into_iter().map(grow)).await;
        assert!(peaks.into_iter().all(|peak| peak <= (40 + 5 * COPIES) * MIB));
        assert_eq!(pool.0.usage.lock().total, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_pool_holds_up_only_what_is_large() {
        let (pool, nobody) = (Pool::default(), Arc::from(""));
        let rooms = [(); 3].map(|()| pool.room(&nobody));
        assert_eq!((rooms[0].resize(64 * MIB).await, rooms[1].resize(64 * MIB).await), (Ok(()), Ok(())));
        assert!(rooms[2].try_resize(SMALL));
        assert_eq!(rooms[2].resize(MIB).await, Err(NoRoom));
        assert!(pool.expect(&Default::default(), "", MIB, 256 * MIB).is_err());
        rooms[1].remove(64 * MIB);
        assert_eq!(rooms[2].resize(MIB).await, Ok(()));
    }
}
