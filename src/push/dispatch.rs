//! Starts a worker for each receiver that has a webhook due.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::guard::WebhookGuard;
use super::settings::Settings;

use super::context::{DeliveryContext, PolicyOf};
use super::worker::ReceiverWorker;
use super::{pacing, permits, post};
use crate::store::Storage;
use crate::telemetry::Telemetry;

/// Delivers webhooks until `shutdown`, and returns once their progress is saved.
pub(crate) async fn run(
    storage: Storage,
    policy_of: PolicyOf,
    telemetry: Arc<Telemetry>,
    settings: Settings,
    shutdown: CancellationToken,
) {
    let (client, attempts) = (
        post::WebhookClient::new(WebhookGuard::new(&settings), settings.vault, settings.proxy),
        settings.attempts.get(),
    );
    let (store, pacing) = (storage.store.clone(), pacing::Pacing::new());
    let context = Arc::new(DeliveryContext {
        storage,
        policy_of,
        pacing,
        store,
        telemetry,
        client,
        permits: permits::DeliveryPermits::new(),
        attempts,
        shutdown,
    });
    let outbox = context.store.outbox();
    let mut dispatcher =
        Dispatcher { context: context.clone(), running: JoinSet::new(), wakeup: HashMap::new() };
    context
        .retry_store_call(|| outbox.receivers())
        .await
        .into_iter()
        .flatten()
        .for_each(|receiver| dispatcher.wake(receiver));
    loop {
        tokio::select! {
            biased;
            () = context.shutdown.cancelled() => break,
            Some(Ok(worker)) = dispatcher.running.join_next() => dispatcher.on_worker_ended(worker),
            receivers = outbox.woken() => receivers.into_iter().for_each(|receiver| dispatcher.wake(receiver)),
        }
    }
    while dispatcher.running.join_next().await.is_some() {}
}

struct Dispatcher {
    context: Arc<DeliveryContext>,
    running: JoinSet<ReceiverWorker>,
    wakeup: HashMap<String, watch::Sender<()>>,
}

impl Dispatcher {
    fn wake(&mut self, receiver: String) {
        if self.wakeup.get(&receiver).is_none_or(|wakeup| wakeup.send(()).is_err()) {
            let (wake, wakeup) = watch::channel(());
            self.wakeup.insert(receiver.clone(), wake);
            self.running.spawn(ReceiverWorker { receiver, wakeup }.run(self.context.clone()));
        }
    }

    /// Handles a worker that has ended. It starts again if it was woken after it last found its queue empty.
    fn on_worker_ended(&mut self, worker: ReceiverWorker) {
        if worker.wakeup.has_changed().unwrap_or(false) {
            self.running.spawn(worker.run(self.context.clone()));
        } else {
            self.wakeup.remove(&worker.receiver);
        }
    }
}
