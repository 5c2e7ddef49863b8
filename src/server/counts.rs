//! Writes this node's usage counts to the store, and returns the quota that it has reserved and not used.

use std::time::Duration;

use tokio::time::sleep;

use crate::engine::Engine;

/// How often surplus quota is returned, and so how soon what one node has refunded can be used on another.
const GIVE_BACK_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn write_forever(engine: Engine) {
    let store = &**engine.store();
    let usage = async {
        loop {
            engine.usage.is_due().await;
            _ = engine.usage.write(store, engine.now()).await;
        }
    };
    let quotas = async {
        loop {
            sleep(GIVE_BACK_INTERVAL).await;
            engine.quotas.messages.give_back_surplus(store).await;
        }
    };
    tokio::join!(usage, quotas);
}

pub(super) async fn write_last(engine: &Engine) {
    let store = &**engine.store();
    if let (Err(error), ()) =
        tokio::join!(engine.usage.write(store, engine.now()), engine.quotas.messages.give_back_all(store))
    {
        tracing::warn!(%error, "the latest usage was not stored");
    }
}
