//! Webhook delivery as a worker that can be replaced. Its queues are in the store, so none is lost.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::engine::Engine;
use crate::push;

pub(super) struct Webhooks {
    stop: CancellationToken,
    worker: JoinHandle<()>,
}

impl Webhooks {
    /// Delivers until it is stopped, or `gateway` is.
    pub(super) fn start(engine: &Engine, settings: push::Settings, gateway: &CancellationToken) -> Self {
        let (store, stop) = (engine.store().clone(), gateway.child_token());
        Self {
            worker: tokio::spawn(push::run(store, engine.telemetry().clone(), settings, stop.clone())),
            stop,
        }
    }

    /// Returns once progress is saved.
    pub(super) async fn stop(&mut self) {
        self.stop.cancel();
        // A handle must not be awaited again once it has given its result.
        if !self.worker.is_finished() {
            _ = (&mut self.worker).await;
        }
    }
}
