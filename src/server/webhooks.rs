//! Runs webhook delivery as a worker that a reload can replace. Its queues are in the store, so nothing is lost.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::engine::Engine;
use crate::push;

pub(super) struct WebhookWorker {
    stop: CancellationToken,
    worker: JoinHandle<()>,
}

impl WebhookWorker {
    /// Delivers until [`stop`](Self::stop) is called, or the `gateway` token is canceled.
    pub(super) fn start(engine: &Engine, settings: push::Settings, gateway: &CancellationToken) -> Self {
        let (storage, stop, settings_holder) =
            (engine.storage().clone(), gateway.child_token(), engine.clone());
        let policy_of = Box::new(move |agent: &str| settings_holder.policy(agent));
        Self {
            worker: tokio::spawn(push::run(
                storage,
                policy_of,
                engine.telemetry().clone(),
                settings,
                stop.clone(),
            )),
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
