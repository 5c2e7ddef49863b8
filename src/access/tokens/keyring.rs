//! One issuer's public keys: from a file, or fetched when first needed, and again when they are old or lack a token's key.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until, timeout};

use super::claims::same_issuer;
use super::provider::{IssuerClient, ProviderUrl};
use super::{CredentialError, Jwt};
use crate::net::{self, Proxy, Tls};
use crate::signing::{CompactJws, KeySet, SignatureError};

/// How long fetched keys are used before they are fetched again.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);

/// How long a request waits for that refresh before it uses the old keys.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(1);

/// The least time between fetches, however many tokens name unknown keys.
const COOLDOWN: Duration = Duration::from_secs(1);

const FORGED: CredentialError = CredentialError::Invalid("the token's signature is not its issuer's");

pub(super) enum IssuerKeys {
    InFile(Arc<KeySet>),
    Fetched(Arc<Keyring>),
}

pub(super) struct Keyring {
    issuer: ProviderUrl,
    jwks_url: Option<ProviderUrl>,
    /// Read for each fetch, since the platform replaces the file before its token expires.
    token_file: Option<PathBuf>,
    provider: IssuerClient,
    /// The keys, and when to refresh them.
    keys: Mutex<Option<(Arc<KeySet>, Instant)>>,
    /// When the last fetch began, and its result. The lock is held during a fetch.
    last_fetch: Arc<tokio::sync::Mutex<Option<(Instant, Fetched)>>>,
}

type Fetched = Result<(), CredentialError>;

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
}

impl IssuerKeys {
    pub(super) fn new(settings: &Jwt, proxy: &Proxy) -> Result<Self, String> {
        let Jwt { issuer, jwks_url, jwks_file, jwks_token_file, ca, .. } = settings;
        match jwks_file {
            Some(_) if jwks_url.is_some() || jwks_token_file.is_some() || ca.is_some() => {
                Err("with `jwks_file` nothing is fetched, so remove `jwks_url`, `jwks_token_file` and `ca`"
                    .to_owned())
            }
            Some(file) => {
                read(file).map(|keys| Self::InFile(keys.into())).map_err(|why| format!("jwks_file: {why}"))
            }
            None => Ok(Self::Fetched(Arc::new(Keyring {
                issuer: issuer.clone(),
                jwks_url: jwks_url.clone(),
                token_file: jwks_token_file.clone(),
                provider: IssuerClient::new(Tls::from_files(ca.as_deref(), None, None)?, proxy),
                keys: Mutex::default(),
                last_fetch: Default::default(),
            }))),
        }
    }

    /// Takes the keys that `earlier` has fetched, if they came from the same place.
    pub(super) fn inherit(&self, earlier: &Self) {
        fn origin(keyring: &Keyring) -> (&str, Option<&str>) {
            (keyring.issuer.as_str(), keyring.jwks_url.as_ref().map(ProviderUrl::as_str))
        }
        if let (Self::Fetched(own), Self::Fetched(earlier)) = (self, earlier)
            && origin(own) == origin(earlier)
        {
            own.keys.lock().clone_from(&earlier.keys.lock());
        }
    }

    /// Verifies the signature, and returns the key set that verified it.
    pub(super) async fn verify(&self, jwt: &CompactJws<'_>) -> Result<Arc<KeySet>, CredentialError> {
        match self {
            _ if !jwt.is_supported() => {
                Err(CredentialError::Invalid("the token is not signed with RSA, ECDSA or Ed25519"))
            }
            Self::InFile(keys) => keys.verify(jwt).map(|()| keys.clone()).or(Err(FORGED)),
            Self::Fetched(keyring) => keyring.verify(jwt).await,
        }
    }
}

fn read(file: &Path) -> Result<KeySet, String> {
    let bytes = std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let text = crate::protocol::text::utf8(&bytes).map_err(|why| format!("the file {why}"))?;
    let keys = serde_json::from_str(text).ok().filter(KeySet::has_public_key);
    keys.ok_or_else(|| {
        r#"the file must be a JWK set with a public key, such as {"keys": [{"kty": "RSA", …}]}"#.to_owned()
    })
}

impl Keyring {
    async fn verify(self: &Arc<Self>, jwt: &CompactJws<'_>) -> Result<Arc<KeySet>, CredentialError> {
        if self.claim_refresh() {
            _ = timeout(REFRESH_TIMEOUT, self.refresh()).await;
        }
        let check = || {
            let keys = self.current().ok_or(SignatureError::UnknownKey)?;
            keys.verify(jwt).map(|()| keys)
        };
        match check() {
            Err(SignatureError::UnknownKey) => {
                self.refresh().await?;
                check()
            }
            checked => checked,
        }
        .or(Err(FORGED))
    }

    fn current(&self) -> Option<Arc<KeySet>> {
        self.keys.lock().as_ref().map(|(keys, _)| keys.clone())
    }

    /// Whether the keys are due for a refresh. It returns true to only one request.
    fn claim_refresh(&self) -> bool {
        let (now, mut keys) = (Instant::now(), self.keys.lock());
        keys.as_mut().filter(|(_, due)| *due <= now).map(|(_, due)| *due = now + KEYS_LIFETIME).is_some()
    }

    /// Waits for a fetch that began after this call, or for the first keys. So a token signed with a key newer than
    /// the last fetch is delayed, not refused.
    async fn refresh(self: &Arc<Self>) -> Fetched {
        let (this, asked, had_none) = (self.clone(), Instant::now(), self.current().is_none());
        let mut last = self.last_fetch.clone().lock_owned().await;
        let earliest = match *last {
            Some((began, outcome)) if began >= asked => return outcome,
            _ if had_none && self.current().is_some() => return Ok(()),
            Some((began, _)) => began + COOLDOWN,
            None => asked,
        };
        // Spawned, so that a client cannot cancel the fetch by disconnecting.
        let fetching = tokio::spawn(async move {
            sleep_until(earliest).await;
            let began = Instant::now();
            let outcome = this.fetch().await.map(|keys| this.keep(keys)).map_err(|why| {
                tracing::warn!(issuer = this.issuer.as_str(), why, "cannot fetch an issuer's keys");
                CredentialError::Unreachable
            });
            last.insert((began, outcome)).1
        });
        fetching.await.unwrap_or(Err(CredentialError::Unreachable))
    }

    /// Stores fetched keys. An unchanged set keeps its `Arc`, because cached tokens are valid only while that
    /// lives.
    fn keep(&self, fetched: KeySet) {
        let mut keys = self.keys.lock();
        let unchanged = keys.take().map(|(known, _)| known).filter(|known| **known == fetched);
        *keys = Some((unchanged.unwrap_or_else(|| fetched.into()), Instant::now() + KEYS_LIFETIME));
    }

    async fn fetch(&self) -> Result<KeySet, String> {
        let token = match &self.token_file {
            Some(file) => Some(
                net::read_token(file)
                    .await
                    .map_err(|error| format!("cannot read `jwks_token_file`: {error}"))?,
            ),
            None => None,
        };
        if let Some(url) = &self.jwks_url {
            return self.provider.get(url.as_str(), token.as_deref()).await;
        }
        let found: Discovery = self.provider.get(&self.issuer.discovery(), token.as_deref()).await?;
        if !same_issuer(&found.issuer, self.issuer.as_str()) {
            return Err(format!("it calls itself {:?}; use that as `issuer`", found.issuer));
        }
        let url = ProviderUrl::try_from(found.jwks_uri).map_err(|why| format!("its jwks_uri: {why}"))?;
        // Send the token only to the issuer's own origin. To send it to another server, the operator sets
        // `jwks_url`.
        let origin = |url: &ProviderUrl| url::Url::parse(url.as_str()).map(|url| url.origin());
        self.provider
            .get(url.as_str(), token.as_deref().filter(|_| origin(&url) == origin(&self.issuer)))
            .await
    }
}
