//! A bound on deliveries at once that slow and dead receivers cannot use up for the others.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Each pool's size. Both together stay well under the usual limit of 1,024 open files.
const POOL: usize = 256;

pub(super) struct Slots {
    shared: Semaphore,
    /// A receiver can hold one of these, and never for a retry.
    reserved: Semaphore,
}

pub(super) type Slot<'a> = [Option<SemaphorePermit<'a>>; 2];

impl Slots {
    pub(super) fn new() -> Self {
        Self { shared: Semaphore::new(POOL), reserved: Semaphore::new(POOL) }
    }

    /// `ticket` is the receiver's one claim on the reserve.
    pub(super) async fn take<'a>(&'a self, ticket: &'a Semaphore, is_retry: bool) -> Slot<'a> {
        let reserved = async { [ticket.acquire().await.ok(), self.reserved.acquire().await.ok()] };
        tokio::select! {
            biased;
            shared = self.shared.acquire() => [shared.ok(), None],
            reserved = reserved, if !is_retry => reserved,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_receiver_that_takes_all_it_can_leaves_room_for_another() {
        let (slots, greedy, other) = (Slots::new(), Semaphore::new(1), Semaphore::new(1));
        let held: Vec<_> = std::iter::from_fn(|| slots.take(&greedy, false).now_or_never()).collect();
        assert_eq!(held.len(), POOL + 1);
        assert!(slots.take(&other, true).now_or_never().is_none());
        assert!(slots.take(&other, false).now_or_never().is_some());
    }
}
