//! A token that has been verified: its caller, and how long it may be cached.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use super::claims::{Claims, GROUPS_CLAIM};
use super::provider::ProviderUrl;
use crate::access::Identity;
use crate::access::error::CredentialError;
use crate::access::identity::Label;
use crate::signing::KeySet;

/// How long a verified token is cached, which bounds how late a revocation is noticed.
const CACHE_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct VerifiedToken {
    pub identity: Arc<Identity>,
    pub until: SystemTime,
    /// The key set that verified a JWT. When the issuer rotates its keys, this is dropped, which invalidates the
    /// entry.
    pub keys: Option<Weak<KeySet>>,
}

impl VerifiedToken {
    pub(super) fn new(
        issuer: &str,
        subject: Option<&str>,
        claims: &Claims,
        groups_claim: Option<&str>,
        only_agent: Option<String>,
    ) -> Result<Self, CredentialError> {
        let groups_claim = groups_claim.unwrap_or(GROUPS_CLAIM);
        let identity = subject
            .and_then(|subject| Identity::of_token(issuer, subject, claims.entitlements(groups_claim)));
        let identity = identity.ok_or(CredentialError::Invalid("the token has no usable subject"))?;
        let identity =
            Identity { only_agent, has_unlisted_groups: claims.leaves_out(groups_claim), ..identity }.into();
        let now = SystemTime::now();
        Ok(Self { identity, until: now + claims.time_left(now)?.min(CACHE_LIFETIME), keys: None })
    }

    pub(super) fn is_current(&self) -> bool {
        SystemTime::now() < self.until && self.keys.as_ref().is_none_or(|keys| keys.strong_count() > 0)
    }
}

pub(super) fn caller_prefix<'a>(name: Option<&'a Label>, url: &'a ProviderUrl) -> &'a str {
    name.map_or(url.as_str(), |name| &name.0)
}
