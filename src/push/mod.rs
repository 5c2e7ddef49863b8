//! Webhook delivery from the store's outbox: at least once, and in order for each webhook.
//!
//! Each receiver with work has a [`Lane`], which runs a [`delivery`] for each webhook that is due. The store
//! says when there is news, so nothing is polled, and it holds every queue, so a backlog costs no memory.

mod delivery;
mod guard;
mod lane;
mod notification;
mod pacing;
mod post;
mod settings;
mod slots;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub(crate) use guard::Guard;
pub(crate) use settings::Settings;

use crate::agents::Policy;
use crate::store::{self, Storage, Store};
use crate::task::Millis;
use crate::telemetry::Telemetry;
use lane::Lane;

/// How long to wait for a store that has failed.
const STORE_PAUSE: Duration = Duration::from_secs(1);

/// Gives an agent's present settings.
pub(crate) type PolicyOf = Box<dyn Fn(&str) -> Arc<Policy> + Send + Sync>;

/// What all deliveries share.
struct Sender {
    storage: Storage,
    policy_of: PolicyOf,
    pacing: pacing::Pacing,
    store: Arc<dyn Store>,
    telemetry: Arc<Telemetry>,
    poster: post::Poster,
    slots: slots::Slots,
    attempts: u32,
    shutdown: CancellationToken,
}

/// Delivers until `shutdown`, and returns once progress is saved.
pub(crate) async fn run(
    storage: Storage,
    policy_of: PolicyOf,
    telemetry: Arc<Telemetry>,
    settings: Settings,
    shutdown: CancellationToken,
) {
    let (poster, attempts) =
        (post::Poster::new(Guard::new(&settings), settings.vault, settings.proxy), settings.attempts.get());
    let (store, pacing) = (storage.store.clone(), pacing::Pacing::new());
    let sender = Arc::new(Sender {
        storage,
        policy_of,
        pacing,
        store,
        telemetry,
        poster,
        slots: slots::Slots::new(),
        attempts,
        shutdown,
    });
    let outbox = sender.store.outbox();
    let mut lanes = Lanes { sender: sender.clone(), running: JoinSet::new(), news: HashMap::new() };
    sender
        .insist(|| outbox.receivers())
        .await
        .into_iter()
        .flatten()
        .for_each(|receiver| lanes.wake(receiver));
    loop {
        tokio::select! {
            biased;
            () = sender.shutdown.cancelled() => break,
            Some(Ok(lane)) = lanes.running.join_next() => lanes.retire(lane),
            receivers = outbox.woken() => receivers.into_iter().for_each(|receiver| lanes.wake(receiver)),
        }
    }
    while lanes.running.join_next().await.is_some() {}
}

struct Lanes {
    sender: Arc<Sender>,
    running: JoinSet<Lane>,
    news: HashMap<String, watch::Sender<()>>,
}

impl Lanes {
    fn wake(&mut self, receiver: String) {
        if self.news.get(&receiver).is_none_or(|news| news.send(()).is_err()) {
            let (tell, news) = watch::channel(());
            self.news.insert(receiver.clone(), tell);
            self.running.spawn(Lane { receiver, news }.run(self.sender.clone()));
        }
    }

    /// News may have come after the lane last saw its queue empty.
    fn retire(&mut self, lane: Lane) {
        if lane.news.has_changed().unwrap_or(false) {
            self.running.spawn(lane.run(self.sender.clone()));
        } else {
            self.news.remove(&lane.receiver);
        }
    }
}

impl Sender {
    /// Repeats a call until the store is back. `None` if the gateway stops first.
    async fn insist<T, F: Future<Output = store::Result<T>>>(&self, call: impl Fn() -> F) -> Option<T> {
        loop {
            match call().await {
                Ok(value) => return Some(value),
                Err(error) => tracing::debug!(%error, "webhooks wait for the store"),
            }
            self.shutdown.run_until_cancelled(tokio::time::sleep(STORE_PAUSE)).await?;
        }
    }
}

fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
