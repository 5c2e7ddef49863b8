//! Stops a gateway without cutting a call or losing a task.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Running, counts};

/// How long a cluster node keeps answering on its open connections after it stops accepting new ones. A proxy may
/// send a request on one at any moment, and does not retry a POST that meets a closing connection.
const OPEN_CONNECTION_GRACE: Duration = Duration::from_secs(1);

/// How long webhooks get to save their progress, and clients to read their last error.
const FINAL_STEP_TIMEOUT: Duration = Duration::from_secs(2);

impl Running {
    /// Stops once the calls in flight have ended, or after `drain`. Open tasks go on at another node or the next start.
    pub async fn shutdown(self) {
        self.shutdown_unless(std::future::pending()).await;
    }

    /// Shuts down gracefully, but stops waiting for calls once `hurry` completes.
    pub(super) async fn shutdown_unless(mut self, hurry: impl Future<Output = ()>) {
        let config = self.registry.config();
        tracing::info!(drain = ?config.drain, "shutting down when the calls in flight have ended; a second signal ends them");
        self.service.leaving.cancel();
        let drain_over = self.engine.stages.drain_over.clone();
        let waiting = async {
            sleep(config.shutdown_delay).await;
            self.engine.begin_drain();
            drain_over.run_until_cancelled(self.drain()).await;
        };
        tokio::select! {
            () = waiting => {}
            () = hurry => drain_over.cancel(),
        }
        if let calls @ 1.. = self.clients.open_calls() {
            tracing::warn!(
                calls,
                "the drain is over, and calls are cut; their tasks go on if their agents keep them"
            );
        }
        // Stop webhooks before the engine, whose shutdown gives up this node's leases.
        _ = timeout(FINAL_STEP_TIMEOUT, self.webhooks.stop()).await;
        self.engine.shutdown().await;
        _ = timeout(FINAL_STEP_TIMEOUT, counts::write_last(&self.engine)).await;
        self.stop.cancel();
        _ = timeout(FINAL_STEP_TIMEOUT, self.workers.wait()).await;
        _ = timeout(FINAL_STEP_TIMEOUT, self.engine.telemetry().flush()).await;
    }

    async fn drain(&self) {
        if self.engine.nodes() > 1 {
            // Refusing connections is the only signal that makes every proxy and client try another node.
            self.clients.stop_accepting_connections();
            self.engine.hand_over_tasks();
            sleep(OPEN_CONNECTION_GRACE).await;
        } else {
            // No other node can take the tasks over, and an open call may be waiting for any of them. So they keep
            // running, and the listener stays open for the calls that agents make on their behalf.
            self.clients.calls_ended().await;
            self.engine.hand_over_tasks();
        }
        self.become_idle().await;
        self.clients.close_idle_connections();
        self.become_idle().await;
    }

    /// Waits until no call and no runner is left. It loops because a call can start a runner, and a runner's agent
    /// can make a call.
    async fn become_idle(&self) {
        loop {
            self.clients.calls_ended().await;
            self.engine.runners_ended().await;
            if self.clients.open_calls() == 0 {
                return;
            }
        }
    }
}
