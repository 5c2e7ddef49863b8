//! Verifies bearer tokens from identity providers, and caches those that are valid.

mod claims;
mod introspection;
mod keyring;
mod login;
mod provider;
mod verified;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use super::Identity;
use super::error::CredentialError;
use super::secret_hash::SecretHash;
use super::settings::{Introspection, Jwt};
use crate::net::Proxy;
use crate::signing::CompactJws;
use claims::Claims;
use introspection::{Introspector, Throttle};
use keyring::IssuerKeys;
use verified::{VerifiedToken, caller_prefix};

pub(crate) use login::{Login, OidcSettings};
pub(super) use provider::ProviderUrl;

/// The `Retry-After` for a token that could not be checked.
pub(super) const TOKEN_RETRY_AFTER: Duration = Duration::from_secs(1);

/// How many verified tokens are cached. Others are verified again.
const CACHED_TOKENS: usize = 20_000;

pub(super) struct TokenVerifier {
    issuers: Vec<Issuer>,
    introspector: Option<Introspector>,
    /// MCP clients get tokens whose audience is a URL under this one. The request's `Host` cannot be used instead,
    /// since its sender could then use a token that is meant for any other server.
    public_url: Option<String>,
    verified: Cache<SecretHash, VerifiedToken>,
}

struct Issuer {
    settings: Jwt,
    keys: IssuerKeys,
}

/// A source of tokens, as the card describes it.
pub(super) struct TokenSource<'a> {
    pub name: Option<&'a str>,
    pub discovery_url: Option<String>,
    pub token_url: Option<&'a ProviderUrl>,
}

impl TokenVerifier {
    pub(super) fn new(
        issuers: Vec<Jwt>,
        introspection: Option<Introspection>,
        public_url: Option<String>,
        proxy: &Proxy,
    ) -> Result<Self, String> {
        let urls =
            issuers.iter().map(|it| it.issuer.as_str()).chain(introspection.iter().map(|it| it.url.as_str()));
        let labels = issuers.iter().map(|it| &it.name).chain(introspection.iter().map(|it| &it.name));
        let mut seen = HashSet::new();
        if let Some(name) = urls.chain(labels.flatten().map(|it| &*it.0)).find(|name| !seen.insert(*name)) {
            return Err(format!("the issuer {name:?} is given twice"));
        }
        Ok(Self {
            issuers: issuers
                .into_iter()
                .map(|settings| Issuer::new(settings, proxy))
                .collect::<Result<_, _>>()?,
            introspector: introspection.map(|settings| Introspector::new(settings, proxy)),
            public_url,
            verified: Cache::new(CACHED_TOKENS),
        })
    }

    /// Keeps the keys of issuers that are unchanged, so that a reload needs no provider to be up.
    pub(super) fn inherit(&mut self, earlier: &Self) {
        for issuer in &self.issuers {
            earlier.issuers.iter().for_each(|known| issuer.keys.inherit(&known.keys));
        }
    }

    /// The prefix of callers' names, for each source of tokens.
    pub(super) fn name_prefixes(&self) -> Vec<String> {
        let signed = self
            .issuers
            .iter()
            .map(|it| format!("{}#", caller_prefix(it.settings.name.as_ref(), &it.settings.issuer)));
        let opaque =
            self.introspector.iter().map(|it| caller_prefix(it.settings.name.as_ref(), &it.settings.url));
        signed.chain(opaque.flat_map(|prefix| [format!("{prefix}#"), format!("client:{prefix}#")])).collect()
    }

    pub(super) fn exist(&self) -> bool {
        !self.issuers.is_empty() || self.introspector.is_some()
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = TokenSource<'_>> {
        let signed = self.issuers.iter().map(|Issuer { settings, .. }| TokenSource {
            name: settings.name.as_ref().map(|name| &*name.0),
            discovery_url: (settings.jwks_url.is_none() && settings.jwks_file.is_none())
                .then(|| settings.issuer.discovery()),
            token_url: settings.token_url.as_ref(),
        });
        signed.chain(self.introspector.iter().map(|Introspector { settings, .. }| TokenSource {
            name: settings.name.as_ref().map(|name| &*name.0),
            discovery_url: None,
            token_url: settings.token_url.as_ref(),
        }))
    }

    /// The issuers of signed tokens. Introspection is left out, since nobody can log in at its endpoint.
    pub(super) fn issuers(&self) -> impl Iterator<Item = &str> {
        self.issuers.iter().map(|issuer| issuer.settings.issuer.as_str())
    }

    pub(super) fn cached(&self, digest: &SecretHash) -> Option<Arc<Identity>> {
        self.verified.get(digest).filter(VerifiedToken::is_current).map(|entry| entry.identity)
    }

    pub(super) async fn verify(
        &self,
        digest: SecretHash,
        token: &[u8],
        throttle: Option<&Semaphore>,
    ) -> Result<Arc<Identity>, CredentialError> {
        let was_good = self.verified.remove_if(&digest, |entry| !entry.is_current()).is_some();
        let throttle = throttle.filter(|_| !was_good).map(Throttle::join);
        // Concurrent requests with the same new token share one check.
        Ok(self.verified.get_or_insert_async(&digest, self.verify_uncached(token, throttle)).await?.identity)
    }

    async fn verify_uncached(
        &self,
        token: &[u8],
        throttle: Option<Throttle<'_>>,
    ) -> Result<VerifiedToken, CredentialError> {
        let jwt = CompactJws::parse(token).and_then(|jwt| Some((Claims::parse(&jwt.payload)?, jwt)));
        if let Some((claims, jwt)) = &jwt
            && let Some(issuer) = self.issuers.iter().find(|it| claims.is_from(it.settings.issuer.as_str()))
        {
            return issuer.verify_uncached(jwt, claims, self.public_url.as_deref()).await;
        }
        match (&self.introspector, jwt) {
            (Some(introspector), _) => {
                introspector.verify_uncached(token, throttle, self.public_url.as_deref()).await
            }
            (None, Some(_)) => Err(CredentialError::Invalid("the token's issuer is not trusted here")),
            (None, None) => Err(CredentialError::Invalid("the bearer token is not known")),
        }
    }
}

impl Issuer {
    fn new(settings: Jwt, proxy: &Proxy) -> Result<Self, String> {
        let keys = IssuerKeys::new(&settings, proxy);
        Ok(Self {
            keys: keys.map_err(|why| format!("the issuer {}: {why}", settings.issuer.as_str()))?,
            settings,
        })
    }

    async fn verify_uncached(
        &self,
        jwt: &CompactJws<'_>,
        claims: &Claims,
        public_url: Option<&str>,
    ) -> Result<VerifiedToken, CredentialError> {
        let Jwt { issuer, audience, client_ids, name, groups_claim, .. } = &self.settings;
        let keys = self.keys.verify(jwt).await?;
        if !client_ids.is_empty() {
            claims.require_client(client_ids)?;
        }
        // A token with an audience is valid only for that audience, whichever application it was issued to.
        let only_agent = match client_ids.is_empty() || claims.has_audience() {
            true => claims.require_audience(audience.as_deref(), public_url)?,
            false => None,
        };
        claims.exp.ok_or(CredentialError::Invalid("the token has no expiry"))?;
        let entry = VerifiedToken::new(
            caller_prefix(name.as_ref(), issuer),
            claims.sub.as_deref(),
            claims,
            groups_claim.as_deref(),
            only_agent,
        )?;
        Ok(VerifiedToken { keys: Some(Arc::downgrade(&keys)), ..entry })
    }
}
