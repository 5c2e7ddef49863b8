//! Serves the queue of one receiver's webhooks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::context::{DeliveryContext, now};
use super::delivery;

/// How many webhooks of one receiver are delivered at once.
const CONCURRENT_DELIVERIES: usize = 32;

pub(super) struct ReceiverWorker {
    pub receiver: String,
    /// Signaled when a webhook has joined the queue.
    pub wakeup: watch::Receiver<()>,
}

impl ReceiverWorker {
    /// Ends when the queue is empty, or the gateway stops.
    pub(super) async fn run(mut self, context: Arc<DeliveryContext>) -> Self {
        let reserve_claim = Arc::new(Semaphore::new(1));
        let mut deliveries = JoinSet::new();
        // A webhook stays in the store's queue during its delivery, so this keeps it from being started twice.
        let mut serving = HashMap::new();
        while !context.shutdown.is_cancelled() {
            self.wakeup.mark_unchanged();
            let front = context
                .retry_store_call(|| context.store.outbox().queue(&self.receiver, CONCURRENT_DELIVERIES))
                .await;
            let Some(front) = front.filter(|front| !front.is_empty() || !serving.is_empty()) else { break };
            let (now, mut wait) = (now(), None);
            for (due, id) in front {
                if due > now {
                    wait = Some(Duration::from_millis(due.abs_diff(now)));
                    break;
                }
                if serving.len() < CONCURRENT_DELIVERIES && !serving.values().any(|&served| served == id) {
                    let delivery =
                        deliveries.spawn(delivery::run(context.clone(), reserve_claim.clone(), id));
                    serving.insert(delivery.id(), id);
                }
            }
            let has_room = serving.len() < CONCURRENT_DELIVERIES;
            let first = tokio::select! {
                Some(ended) = deliveries.join_next_with_id() => Some(ended),
                _ = self.wakeup.changed(), if has_room => None,
                () = tokio::time::sleep(wait.unwrap_or_default()), if has_room && wait.is_some() => None,
                () = context.shutdown.cancelled() => None,
            };
            for ended in first.into_iter().chain(std::iter::from_fn(|| deliveries.try_join_next_with_id())) {
                serving.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
            }
        }
        while deliveries.join_next().await.is_some() {}
        self
    }
}
