//! Authentication, authorization and request rates: who is calling, whether they may, and how often.
//!
//! Everything that the settings decide is in one immutable value, [`AccessRules`]. A request takes it once and
//! keeps it, so a reload never changes the rules in the middle of a request. The state that must survive a reload,
//! which is the rate counters and the registered keys, is in [`Access`].

mod address;
mod admin;
mod admission;
mod allow;
mod audit;
mod card;
mod card_signer;
mod credentials;
mod error;
mod host_policy;
mod identity;
mod keys;
mod roles;
mod rules;
mod secret_hash;
mod settings;
#[cfg(test)]
mod timing;
mod tls;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use crate::protocol::{Error, ErrorKind, Result};
use crate::quota::limiter::{self, Limiter, Rate};
use credentials::PresentedCredential;
use error::CredentialError;

pub(crate) use address::{Network, Peer};
pub(crate) use admin::{ADMIN, AdminRules, AdminSettings, AdminUser, presented_token};
pub(crate) use admission::Admission;
pub(crate) use allow::{AgentAccess, Allow};
pub(crate) use audit::Audit;
pub(crate) use card_signer::JWKS_PATH;
pub(crate) use host_policy::{HostPolicy, host};
pub(crate) use identity::{CallerName, Identity, Label};
pub(crate) use keys::{KeyId, RegisteredKey, RegisteredKeys};
pub(crate) use roles::{AgentPattern, Operator, Role};
pub(crate) use rules::{AccessRules, Settings};
pub(crate) use secret_hash::{generate_key, key_hash};
pub(crate) use settings::{Auth, Cors, Limits, Secret, read_size};
pub(crate) use tls::{ServerTls, TlsFiles};
pub(crate) use tokens::{Login, OidcSettings};

/// The most concurrent introspection calls for tokens from addresses that are over their limit of failed logins.
const THROTTLED_CALLS: usize = 2;

/// About how long a rate-limited caller waits for its 429. A flooding client that is refused at once retries at
/// once, and would use up the gateway's CPU.
const RATE_LIMIT_DELAY: Duration = Duration::from_millis(50);

/// Authenticates requests and applies the limits on their rate. One instance lasts for the life of the gateway, and
/// [`reconfigure`](Self::reconfigure) replaces its rules.
pub(crate) struct Access {
    rules: RwLock<Arc<AccessRules>>,
    pub keys: Arc<RegisteredKeys>,
    /// By caller.
    requests: Limiter,
    /// By address.
    failed_logins: Limiter,
    throttled_calls: Semaphore,
}

impl Access {
    pub(crate) fn new(rules: AccessRules) -> Self {
        Self {
            keys: rules.credentials.registered.clone(),
            rules: RwLock::new(rules.into()),
            requests: Limiter::new(),
            failed_logins: Limiter::new(),
            throttled_calls: Semaphore::new(THROTTLED_CALLS),
        }
    }

    pub(crate) fn rules(&self) -> Arc<AccessRules> {
        self.rules.read().clone()
    }

    /// Takes effect for new requests. A limiter's counts are kept unless its rate has changed, because they are
    /// stored as times that are meaningful only at that rate.
    pub(crate) fn reconfigure(&self, mut rules: AccessRules) {
        rules.credentials.registered = self.keys.clone();
        let new = rules.limits.clone();
        let old = std::mem::replace(&mut *self.rules.write(), rules.into());
        if old.limits.rate() != new.rate() {
            self.requests.clear();
        }
        if old.limits.failed_logins_per_minute != new.failed_logins_per_minute {
            self.failed_logins.clear();
        }
    }

    /// Authenticates a request from its headers, and applies the caller's rate. Each of the cluster's `nodes`
    /// enforces its share of that rate.
    pub(crate) async fn admit(&self, head: &Parts, nodes: usize) -> Result<Admission> {
        let rules = self.rules();
        let peer = Peer::of(head, &rules.trusted_proxies)?;
        let (credential, login_header) = rules.credentials.find(head, &peer).unzip();
        let identity = match credential {
            Some(credential) => match rules.credentials.recognize(&credential) {
                Some(identity) => identity,
                // Boxed, so that a call to a provider does not add to the size of every request's future.
                None => Box::pin(self.log_in(&rules, &credential, &peer)).await?,
            },
            None => rules.identity_without_credentials(&peer)?,
        };
        if let Some(rate) = rules.limits.rate()
            && let Err(wait) = self.requests.take(identity.account(), rate.shared_by(nodes))
        {
            // With jitter, or the caller's connections would all retry at the same moment.
            tokio::time::sleep(RATE_LIMIT_DELAY.mul_f32(0.5 + fastrand::f32())).await;
            return Err(limiter::refusal("you are over your limit of requests per second", wait));
        }
        Ok(Admission { identity, login_header: login_header.flatten(), rules, peer })
    }

    /// Verifies a credential that is not cached. Other failed logins from the same address never refuse a valid key
    /// or JWT. They can only delay or refuse a new opaque token.
    async fn log_in(
        &self,
        rules: &AccessRules,
        credential: &PresentedCredential<'_>,
        peer: &Peer,
    ) -> Result<Arc<Identity>> {
        let (address, rate) = (peer.account(), Rate::per_minute(rules.limits.failed_logins_per_minute));
        let throttle = self.failed_logins.is_spent(&address, rate).then_some(&self.throttled_calls);
        let error = match rules.credentials.verify(credential, throttle).await {
            Ok(identity) => return Ok(identity),
            Err(failure @ CredentialError::Invalid(_)) => {
                self.failed_logins.take(&address, rate).map_err(|wait| {
                    limiter::refusal(&format!("{failure}, and this address has failed too often"), wait)
                })?;
                Error::new(ErrorKind::Unauthenticated, failure.to_string())
            }
            // An expired credential is not a guess, so it does not count as a failed login. Its holder needs the
            // 401 to know that it should renew.
            Err(failure @ (CredentialError::Expired | CredentialError::ExpiredKey)) => {
                Error::new(ErrorKind::Unauthenticated, failure.to_string())
            }
            Err(failure @ CredentialError::Throttled) => {
                return Err(limiter::refusal(&failure.to_string(), tokens::TOKEN_RETRY_AFTER));
            }
            Err(failure @ CredentialError::Unreachable) => Error {
                retry_after: Some(tokens::TOKEN_RETRY_AFTER),
                ..Error::new(ErrorKind::Unavailable, failure.to_string())
            },
        };
        audit::failed_login(peer, &error);
        Err(error)
    }
}
