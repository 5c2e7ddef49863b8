//! What all deliveries share.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{pacing, permits, post};
use crate::agents::Policy;
use crate::store::{self, Storage, Store};
use crate::task::Millis;
use crate::telemetry::Telemetry;

/// How long to wait before retrying a store call that failed.
pub(super) const STORE_RETRY_DELAY: Duration = Duration::from_secs(1);

/// Looks up an agent's current policy by its name.
pub(crate) type PolicyOf = Box<dyn Fn(&str) -> Arc<Policy> + Send + Sync>;

/// The store, the HTTP client and the limits that every worker and delivery uses.
pub(super) struct DeliveryContext {
    pub storage: Storage,
    pub policy_of: PolicyOf,
    pub pacing: pacing::Pacing,
    pub store: Arc<dyn Store>,
    pub telemetry: Arc<Telemetry>,
    pub client: post::WebhookClient,
    pub permits: permits::DeliveryPermits,
    pub attempts: u32,
    pub shutdown: CancellationToken,
}

impl DeliveryContext {
    /// Retries a store call until it succeeds. `None` if the gateway stops first.
    pub(super) async fn retry_store_call<T, F: Future<Output = store::Result<T>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Option<T> {
        loop {
            match call().await {
                Ok(value) => return Some(value),
                Err(error) => tracing::debug!(%error, "webhooks wait for the store"),
            }
            self.shutdown.run_until_cancelled(tokio::time::sleep(STORE_RETRY_DELAY)).await?;
        }
    }
}

pub(super) fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}
