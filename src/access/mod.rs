//! Who is calling, whether they may, and how often.
//!
//! Everything that the settings decide is one value, [`Rules`], which a request takes once and keeps. What
//! must outlast a change of settings, the counts behind the limits and the registered keys, is in [`Access`].

mod address;
mod admin;
mod allow;
mod audit;
mod card;
mod credentials;
mod identity;
mod keys;
mod roles;
mod rules;
mod settings;
mod site;
#[cfg(test)]
mod timing;
mod tls;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use http::request::Parts;
use parking_lot::RwLock;
use tokio::sync::Semaphore;

use crate::protocol::{Error, ErrorKind, Result};
use crate::quota::limiter::{self, Limiter, Rate};
use crate::task::Lineage;
use credentials::{Credential, Failure};

pub(crate) use address::{Network, Peer};
pub(crate) use admin::{ADMIN, AdminRules, AdminSettings, AdminUser, presented_token};
pub(crate) use allow::{AgentAccess, Allow};
pub(crate) use audit::Audit;
pub(crate) use card::JWKS_PATH;
pub(crate) use credentials::{generate_key, key_hash};
pub(crate) use identity::{CallerName, Identity, Label};
pub(crate) use keys::{KeyId, RegisteredKey, RegisteredKeys};
pub(crate) use roles::{AgentPattern, Operator, Role};
pub(crate) use rules::{Rules, Settings};
pub(crate) use settings::{Auth, Cors, Limits, Secret, read_size};
pub(crate) use site::{Site, host};
pub(crate) use tls::{Tls, TlsFiles};
pub(crate) use tokens::{Login, OidcSettings};

/// How many tokens from addresses over their limit of failed logins an identity provider is asked about at once.
const SUSPECT_CALLS: usize = 2;

/// About how long a caller over its rate waits to hear so. Refused at once, one who floods would ask again at
/// once, and take the gateway's whole time from the others.
const REFUSAL_PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Access {
    rules: RwLock<Arc<Rules>>,
    pub keys: Arc<RegisteredKeys>,
    /// By caller.
    requests: Limiter,
    /// By address.
    failed_logins: Limiter,
    suspects: Semaphore,
}

/// A request that has been let in.
#[derive(Clone)]
pub(crate) struct Pass {
    pub identity: Arc<Identity>,
    /// The header that authenticated the caller, if one did.
    pub login_header: Option<HeaderName>,
    pub rules: Arc<Rules>,
    peer: Peer,
}

impl Access {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            keys: rules.credentials.registered.clone(),
            rules: RwLock::new(rules.into()),
            requests: Limiter::new(),
            failed_logins: Limiter::new(),
            suspects: Semaphore::new(SUSPECT_CALLS),
        }
    }

    pub(crate) fn rules(&self) -> Arc<Rules> {
        self.rules.read().clone()
    }

    /// Takes effect for new requests. Counts are kept, unless their rate has changed: a debt is a time.
    pub(crate) fn reconfigure(&self, mut rules: Rules) {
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

    /// Decides on a request by its head alone. Each of the cluster's `nodes` takes its share of a rate.
    pub(crate) async fn admit(&self, head: &Parts, nodes: usize) -> Result<Pass> {
        let rules = self.rules();
        let peer = Peer::of(head, &rules.trusted_proxies)?;
        let (credential, login_header) = rules.credentials.find(head, &peer).unzip();
        let identity = match credential {
            Some(credential) => match rules.credentials.recognize(&credential) {
                Some(identity) => identity,
                // Boxed, so that a call to a provider does not add to the size of every request's future.
                None => Box::pin(self.log_in(&rules, &credential, &peer)).await?,
            },
            None => rules.stranger(&peer)?,
        };
        if let Some(rate) = rules.limits.rate()
            && let Err(wait) = self.requests.take(identity.account(), rate.shared_by(nodes))
        {
            // Spread, or its connections would all come back together.
            tokio::time::sleep(REFUSAL_PAUSE.mul_f32(0.5 + fastrand::f32())).await;
            return Err(limiter::refusal("you are over your limit of requests per second", wait));
        }
        Ok(Pass { identity, login_header: login_header.flatten(), rules, peer })
    }

    /// Checks a credential that is not known yet. Only a new opaque token can be held up by its neighbours.
    async fn log_in(&self, rules: &Rules, credential: &Credential<'_>, peer: &Peer) -> Result<Arc<Identity>> {
        let (address, rate) = (peer.account(), Rate::per_minute(rules.limits.failed_logins_per_minute));
        let lane = self.failed_logins.is_spent(&address, rate).then_some(&self.suspects);
        let error = match rules.credentials.verify(credential, lane).await {
            Ok(identity) => return Ok(identity),
            Err(failure @ Failure::Invalid(_)) => {
                self.failed_logins.take(&address, rate).map_err(|wait| {
                    limiter::refusal(&format!("{failure}, and this address has failed too often"), wait)
                })?;
                Error::new(ErrorKind::Unauthenticated, failure.to_string())
            }
            // No guess, and its holder needs the 401 to know that it should renew.
            Err(failure @ (Failure::Expired | Failure::ExpiredKey)) => {
                Error::new(ErrorKind::Unauthenticated, failure.to_string())
            }
            Err(failure @ Failure::Crowded) => {
                return Err(limiter::refusal(&failure.to_string(), tokens::RETRY_AFTER));
            }
            Err(failure @ Failure::Unreachable) => Error {
                retry_after: Some(tokens::RETRY_AFTER),
                ..Error::new(ErrorKind::Unavailable, failure.to_string())
            },
        };
        audit::failed_login(peer, &error);
        Err(error)
    }
}

impl Pass {
    /// Whether the caller may use the agent for some user. Only one that `is_agent` can call for another user than itself.
    pub(crate) fn may_use(
        &self,
        agent: &str,
        access: &AgentAccess,
        is_agent: impl FnOnce(&str) -> bool,
    ) -> bool {
        let Identity { name, entitlements, only_agent, .. } = &*self.identity;
        let admits = |list: Option<&Allow>| list.is_none_or(|list| list.admits(name, entitlements));
        only_agent.as_ref().is_none_or(|only| only == agent)
            && admits(access.allow.as_ref())
            && (admits(access.allow_users.as_ref()) || is_agent(name))
    }

    /// Whether the request's bearer token is one of the gateway's own keys.
    pub(crate) fn has_key_as_bearer(&self, headers: &http::HeaderMap) -> bool {
        credentials::authorization(headers, "Bearer")
            .is_some_and(|token| self.rules.credentials.is_key(token))
    }

    /// Checks `allow_users` for a task with this lineage.
    pub(crate) fn authorize_user(
        &self,
        agent: &str,
        access: &AgentAccess,
        lineage: Option<&Lineage>,
    ) -> Result<()> {
        let Some(allowed) = &access.allow_users else { return Ok(()) };
        let Identity { name, entitlements, .. } = &*self.identity;
        let message = match lineage.and_then(Lineage::as_child).map(|lineage| &lineage.user) {
            Some(user) if allowed.admits(&user.name, &user.entitlements) => return Ok(()),
            Some(user) => format!("the user {:?} may not use the agent {agent}", user.name),
            None if allowed.admits(name, entitlements) => return Ok(()),
            None => format!(
                "the caller {name:?} may use the agent {agent} only for a user: send A2A-Parent-Task with the open task that the call is for"
            ),
        };
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }

    /// The error for a caller that may not use the agent.
    pub(crate) fn refusal(&self, agent: &str) -> Error {
        if self.identity.address.is_some() {
            Error::new(ErrorKind::Unauthenticated, format!("the agent {agent} needs credentials"))
        } else {
            let mut message = format!("the caller {:?} may not use the agent {agent}", self.identity.name);
            if self.identity.has_unlisted_groups {
                message.push_str("; its groups are not known, since it has too many for its token to list");
            }
            Error::new(ErrorKind::PermissionDenied, message)
        }
    }
}
