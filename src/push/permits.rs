//! Limits the number of concurrent deliveries, in a way that keeps slow or dead receivers from blocking the others.

use tokio::sync::{Semaphore, SemaphorePermit};

/// The size of each of the two semaphores. Together they stay well under the usual limit of 1,024 open files.
const PERMITS: usize = 256;

pub(super) struct DeliveryPermits {
    shared: Semaphore,
    /// For when `shared` is used up. A receiver can hold only one of these permits, and never for a retry.
    reserved: Semaphore,
}

pub(super) type DeliveryPermit<'a> = [Option<SemaphorePermit<'a>>; 2];

impl DeliveryPermits {
    pub(super) fn new() -> Self {
        Self { shared: Semaphore::new(PERMITS), reserved: Semaphore::new(PERMITS) }
    }

    /// Waits for a permit. `reserve_claim` is the receiver's own semaphore, whose one permit limits its use of
    /// `reserved`.
    pub(super) async fn take<'a>(
        &'a self,
        reserve_claim: &'a Semaphore,
        is_retry: bool,
    ) -> DeliveryPermit<'a> {
        let reserved = async { [reserve_claim.acquire().await.ok(), self.reserved.acquire().await.ok()] };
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
        let (slots, greedy, other) = (DeliveryPermits::new(), Semaphore::new(1), Semaphore::new(1));
        let held: Vec<_> = std::iter::from_fn(|| slots.take(&greedy, false).now_or_never()).collect();
        assert_eq!(held.len(), PERMITS + 1);
        assert!(slots.take(&other, true).now_or_never().is_none());
        assert!(slots.take(&other, false).now_or_never().is_some());
    }
}
