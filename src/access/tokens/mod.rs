//! Verifies bearer tokens from identity providers, and caches those that are valid.

mod claims;
mod introspection;
mod keyring;
mod login;
mod provider;

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use super::Identity;
use super::credentials::{Digest, Failure};
use super::identity::Label;
use super::settings::{Introspection, Jwt};
use crate::net::Proxy;
use crate::signing::{Compact, KeySet};
use claims::{Claims, GROUPS_CLAIM};
use introspection::{Introspector, Lane};
use keyring::IssuerKeys;

pub(crate) use login::{Login, OidcSettings};
pub(super) use provider::ProviderUrl;

/// The `Retry-After` for a token that could not be checked.
pub(super) const RETRY_AFTER: Duration = Duration::from_secs(1);

/// How many verified tokens are cached. Others are verified again.
const REMEMBERED: usize = 20_000;

/// How long a verified token is cached, which bounds how late a revocation is noticed.
const RECHECK: Duration = Duration::from_secs(60);

pub(super) struct Tokens {
    issuers: Vec<Issuer>,
    introspector: Option<Introspector>,
    /// MCP clients get tokens whose audience is a URL under this one. The request's `Host` cannot be used instead,
    /// since its sender could then use a token that is meant for any other server.
    public_url: Option<String>,
    verdicts: Cache<Digest, Verdict>,
}

struct Issuer {
    settings: Jwt,
    keys: IssuerKeys,
}

#[derive(Clone)]
struct Verdict {
    identity: Arc<Identity>,
    until: SystemTime,
    /// The key set that verified a JWT. When the issuer rotates its keys, this is dropped, which invalidates the
    /// entry.
    keys: Option<Weak<KeySet>>,
}

/// A source of tokens, as the card describes it.
pub(super) struct Source<'a> {
    pub name: Option<&'a str>,
    pub discovery_url: Option<String>,
    pub token_url: Option<&'a ProviderUrl>,
}

impl Tokens {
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
            verdicts: Cache::new(REMEMBERED),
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

    pub(super) fn sources(&self) -> impl Iterator<Item = Source<'_>> {
        let signed = self.issuers.iter().map(|Issuer { settings, .. }| Source {
            name: settings.name.as_ref().map(|name| &*name.0),
            discovery_url: (settings.jwks_url.is_none() && settings.jwks_file.is_none())
                .then(|| settings.issuer.discovery()),
            token_url: settings.token_url.as_ref(),
        });
        signed.chain(self.introspector.iter().map(|Introspector { settings, .. }| Source {
            name: settings.name.as_ref().map(|name| &*name.0),
            discovery_url: None,
            token_url: settings.token_url.as_ref(),
        }))
    }

    /// The issuers of signed tokens. Introspection is left out, since nobody can log in at its endpoint.
    pub(super) fn issuers(&self) -> impl Iterator<Item = &str> {
        self.issuers.iter().map(|issuer| issuer.settings.issuer.as_str())
    }

    pub(super) fn recall(&self, digest: &Digest) -> Option<Arc<Identity>> {
        self.verdicts.get(digest).filter(Verdict::stands).map(|verdict| verdict.identity)
    }

    pub(super) async fn verify(
        &self,
        digest: Digest,
        token: &[u8],
        lane: Option<&Semaphore>,
    ) -> Result<Arc<Identity>, Failure> {
        let was_good = self.verdicts.remove_if(&digest, |verdict| !verdict.stands()).is_some();
        let lane = lane.filter(|_| !was_good).map(Lane::join);
        // Concurrent requests with the same new token share one check.
        Ok(self.verdicts.get_or_insert_async(&digest, self.judge(token, lane)).await?.identity)
    }

    async fn judge(&self, token: &[u8], lane: Option<Lane<'_>>) -> Result<Verdict, Failure> {
        let jwt = Compact::parse(token).and_then(|jwt| Some((Claims::parse(&jwt.payload)?, jwt)));
        if let Some((claims, jwt)) = &jwt
            && let Some(issuer) = self.issuers.iter().find(|it| claims.is_from(it.settings.issuer.as_str()))
        {
            return issuer.judge(jwt, claims, self.public_url.as_deref()).await;
        }
        match (&self.introspector, jwt) {
            (Some(introspector), _) => introspector.judge(token, lane, self.public_url.as_deref()).await,
            (None, Some(_)) => Err(Failure::Invalid("the token's issuer is not trusted here")),
            (None, None) => Err(Failure::Invalid("the bearer token is not known")),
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

    async fn judge(
        &self,
        jwt: &Compact<'_>,
        claims: &Claims,
        public_url: Option<&str>,
    ) -> Result<Verdict, Failure> {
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
        claims.exp.ok_or(Failure::Invalid("the token has no expiry"))?;
        let verdict = Verdict::new(
            caller_prefix(name.as_ref(), issuer),
            claims.sub.as_deref(),
            claims,
            groups_claim.as_deref(),
            only_agent,
        )?;
        Ok(Verdict { keys: Some(Arc::downgrade(&keys)), ..verdict })
    }
}

impl Verdict {
    fn new(
        issuer: &str,
        subject: Option<&str>,
        claims: &Claims,
        groups_claim: Option<&str>,
        only_agent: Option<String>,
    ) -> Result<Self, Failure> {
        let groups_claim = groups_claim.unwrap_or(GROUPS_CLAIM);
        let identity = subject
            .and_then(|subject| Identity::of_token(issuer, subject, claims.entitlements(groups_claim)));
        let identity = identity.ok_or(Failure::Invalid("the token has no usable subject"))?;
        let identity =
            Identity { only_agent, has_unlisted_groups: claims.leaves_out(groups_claim), ..identity }.into();
        let now = SystemTime::now();
        Ok(Self { identity, until: now + claims.time_left(now)?.min(RECHECK), keys: None })
    }

    fn stands(&self) -> bool {
        SystemTime::now() < self.until && self.keys.as_ref().is_none_or(|keys| keys.strong_count() > 0)
    }
}

fn caller_prefix<'a>(name: Option<&'a Label>, url: &'a ProviderUrl) -> &'a str {
    name.map_or(url.as_str(), |name| &name.0)
}
