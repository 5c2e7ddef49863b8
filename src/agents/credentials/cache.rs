//! Caches one credential and renews it before it expires, with one request to its source at a time.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::source::{Credential, CredentialSource};
use crate::agents::{AgentError, Call};

/// How long a failure is cached, so that a failing provider is not flooded with requests.
const FAILURE_CACHE_TIME: Duration = Duration::from_secs(1);

/// An agent that refuses every credential gets a new one no more often than this.
const MIN_REPLACEMENT_INTERVAL: Duration = Duration::from_secs(5);

pub struct CredentialCache {
    source: Box<dyn CredentialSource>,
    state: Mutex<CredentialState>,
    /// Held during a request to the source.
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct CredentialState {
    entry: Option<CachedCredential>,
    failure: Option<(Instant, AgentError)>,
    /// When a credential was last replaced because the agent refused it.
    replaced_at: Option<Instant>,
}

#[derive(Clone)]
struct CachedCredential {
    credential: Credential,
    renew_at: Instant,
    last_use: Instant,
}

impl CredentialCache {
    pub(super) fn new(source: impl CredentialSource) -> Arc<Self> {
        Arc::new(Self { source: Box::new(source), state: Mutex::default(), fetching: Arc::default() })
    }

    pub(super) async fn add_to(self: &Arc<Self>, call: &mut Call) -> Result<(), AgentError> {
        self.get().await.map(|credential| credential.add_to(call))
    }

    /// Gives the call a new credential after the agent has refused one. Returns whether it got a different one.
    pub async fn replace(self: &Arc<Self>, call: &mut Call) -> Result<bool, AgentError> {
        {
            let CredentialState { entry, replaced_at, .. } = &mut *self.state.lock();
            let is_due = replaced_at.is_none_or(|at| at.elapsed() >= MIN_REPLACEMENT_INTERVAL);
            // Only mark it for renewal. Other calls keep using it, since the agent may have refused a caller's own
            // header instead.
            if let Some(entry) = entry.as_mut().filter(|entry| is_due && entry.credential.is_in(call)) {
                (entry.renew_at, *replaced_at) = (Instant::now(), Some(Instant::now()));
            }
        }
        let _guard = self.fetching.lock().await;
        let credential = match self.renew().await {
            Err(error) if error.is_not_delivered() && call.has_own_credentials => return Ok(false),
            renewed => renewed?,
        };
        let is_new = !credential.is_in(call);
        credential.add_to(call);
        Ok(is_new)
    }

    /// Why calls go without a credential, if they do.
    pub(super) fn why_absent(&self) -> Option<String> {
        match &self.state.lock().entry.as_ref()?.credential {
            Credential::Absent(why) => Some(why.clone()),
            _ => None,
        }
    }

    /// Returns the cached credential, and waits for the source only if there is no valid one.
    async fn get(self: &Arc<Self>) -> Result<Credential, AgentError> {
        let (now, known) = (Instant::now(), self.state.lock().entry.clone());
        let Some(entry) = known.filter(|entry| now < entry.last_use) else {
            let _guard = self.fetching.lock().await;
            return Box::pin(self.renew()).await;
        };
        if now >= entry.renew_at {
            self.renew_in_background();
        }
        Ok(entry.credential)
    }

    fn renew_in_background(self: &Arc<Self>) {
        let Ok(guard) = self.fetching.clone().try_lock_owned() else { return };
        let cache = self.clone();
        tokio::spawn(async move {
            // `renew` logs a failure, and the old credential stays in use.
            cache.renew().await.ok();
            drop(guard);
        });
    }

    /// Asks the source, unless the previous holder of `fetching` has just done so.
    async fn renew(&self) -> Result<Credential, AgentError> {
        let now = Instant::now();
        match &*self.state.lock() {
            CredentialState { entry: Some(entry), .. } if now < entry.renew_at => {
                return Ok(entry.credential.clone());
            }
            CredentialState { failure: Some((at, error)), .. } if now < *at + FAILURE_CACHE_TIME => {
                return Err(error.clone());
            }
            _ => {}
        }
        let outcome = self.source.fetch().await;
        let mut state = self.state.lock();
        match outcome {
            Ok((credential, lifetime)) => {
                // The last tenth of its lifetime is not used, to allow for network delay and clock skew.
                let (renew_at, last_use) = (now + lifetime * 3 / 4, now + lifetime * 9 / 10);
                let entry = CachedCredential { credential: credential.clone(), renew_at, last_use };
                (state.entry, state.failure) = (Some(entry), None);
                Ok(credential)
            }
            Err(error) => {
                let earlier = state.failure.replace((Instant::now(), error.clone()));
                if earlier.is_none_or(|(_, earlier)| earlier.outcome() != error.outcome()) {
                    tracing::warn!("{error}");
                }
                Err(error)
            }
        }
    }
}
