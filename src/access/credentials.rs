//! Finds a request's credential, and the caller that it belongs to.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use http::header::{AUTHORIZATION, COOKIE};
use http::request::Parts;
use http::{HeaderMap, HeaderName};
use tokio::sync::Semaphore;

use super::error::CredentialError;
use super::keys::RegisteredKeys;
use super::secret_hash::{SecretHash, digest};
use super::settings::KeyPlace;
use super::tokens::TokenVerifier;
use super::{Auth, Identity, Peer};
use crate::net::Proxy;

pub(super) struct Authenticator {
    /// Empty if there are no keys.
    pub key_places: Vec<KeyPlace>,
    keys: HashMap<SecretHash, Arc<Identity>>,
    /// Whether keys can be created at run time. If so, callers need a credential even while no key exists.
    pub takes_registered_keys: bool,
    pub registered: Arc<RegisteredKeys>,
    pub tokens: TokenVerifier,
    pub takes_certificates: bool,
}

pub(super) enum PresentedCredential<'a> {
    Key(SecretHash),
    Bearer(SecretHash, &'a [u8]),
    Certificate(Arc<Identity>),
}

impl Authenticator {
    pub(super) fn new(
        auth: Auth,
        takes_registered_keys: bool,
        takes_certificates: bool,
        public_url: Option<String>,
        proxy: &Proxy,
    ) -> Result<Self, String> {
        let mut keys = HashMap::new();
        for key in auth.keys {
            if let Some(other) =
                keys.insert(key.digest, Arc::new(Identity::of_key(&key.caller, key.entitlements)))
            {
                return Err(format!("the callers {:?} and {:?} have the same key", other.name, key.caller.0));
            }
        }
        let header = || vec![KeyPlace::Header(HeaderName::from_static("x-api-key"), "X-API-Key".to_owned())];
        let key_places = if keys.is_empty() && !takes_registered_keys {
            Vec::new()
        } else {
            auth.api_key_in.unwrap_or_else(header)
        };
        Ok(Self {
            key_places,
            keys,
            takes_registered_keys,
            registered: Arc::default(),
            tokens: TokenVerifier::new(auth.jwt, auth.introspection, public_url, proxy)?,
            takes_certificates,
        })
    }

    pub(super) fn exist(&self) -> bool {
        self.takes_bearer() || self.takes_certificates
    }

    pub(super) fn is_key(&self, secret: &[u8]) -> bool {
        let digest = digest(secret);
        self.keys.contains_key(&digest) || self.registered.find(&digest).is_some()
    }

    pub(super) fn callers_with_keys(&self) -> impl Iterator<Item = &Identity> {
        self.keys.values().map(Arc::as_ref)
    }

    pub(super) fn takes_bearer(&self) -> bool {
        !self.keys.is_empty() || self.takes_registered_keys || self.tokens.exist()
    }

    /// Finds the request's credential, and the header that holds only that credential, if there is one.
    ///
    /// Only the first credential counts, so that an invalid one never falls back to another identity. An API key
    /// comes first, since `Authorization` may be meant for the agent. Cookies and client certificates come last,
    /// since they are sent automatically.
    pub(super) fn find<'a>(
        &self,
        head: &'a Parts,
        peer: &Peer,
    ) -> Option<(PresentedCredential<'a>, Option<HeaderName>)> {
        let key = |in_cookie: bool| {
            let mut places =
                self.key_places.iter().filter(|it| matches!(it, KeyPlace::Cookie(_)) == in_cookie);
            places.find_map(|place| {
                let key = place.read(head).filter(|key| !key.is_empty())?;
                let header = if let KeyPlace::Header(name, _) = place { Some(name.clone()) } else { None };
                Some((PresentedCredential::Key(digest(&key)), header))
            })
        };
        let bearer = || {
            let token = self.takes_bearer().then(|| authorization(&head.headers, "Bearer"))??;
            Some((PresentedCredential::Bearer(digest(token), token), Some(AUTHORIZATION)))
        };
        let certificate = || {
            let identity = peer.certified.clone().filter(|_| self.takes_certificates)?;
            Some((PresentedCredential::Certificate(identity), None))
        };
        key(false).or_else(bearer).or_else(|| key(true)).or_else(certificate)
    }

    /// The caller, if that can be determined without waiting.
    pub(super) fn recognize(&self, credential: &PresentedCredential) -> Option<Arc<Identity>> {
        match credential {
            PresentedCredential::Key(digest) => self.holder_of(digest),
            PresentedCredential::Bearer(digest, _) => {
                self.holder_of(digest).or_else(|| self.tokens.cached(digest))
            }
            PresentedCredential::Certificate(identity) => Some(identity.clone()),
        }
    }

    fn holder_of(&self, key: &SecretHash) -> Option<Arc<Identity>> {
        self.keys.get(key).cloned().or_else(|| self.registered.find(key)?.identity())
    }

    /// Verifies a credential that `recognize` did not know. With a `throttle`, a call to the provider first waits
    /// for one of its permits.
    pub(super) async fn verify(
        &self,
        credential: &PresentedCredential<'_>,
        throttle: Option<&Semaphore>,
    ) -> Result<Arc<Identity>, CredentialError> {
        match credential {
            PresentedCredential::Key(digest) | PresentedCredential::Bearer(digest, _)
                if self.registered.find(digest).is_some() =>
            {
                Err(CredentialError::ExpiredKey)
            }
            PresentedCredential::Bearer(digest, token) => self.tokens.verify(*digest, token, throttle).await,
            _ => Err(CredentialError::Invalid("the API key is not known")),
        }
    }
}

impl KeyPlace {
    fn read<'a>(&self, head: &'a Parts) -> Option<Cow<'a, [u8]>> {
        match self {
            Self::Header(name, _) => Some(head.headers.get(name)?.as_bytes().trim_ascii().into()),
            Self::Query(name) => {
                let mut query = form_urlencoded::parse(head.uri.query()?.as_bytes());
                query.find(|(key, _)| key == name).map(|(_, value)| value.into_owned().into_bytes().into())
            }
            Self::Cookie(name) => {
                let lists = head.headers.get_all(COOKIE).iter();
                let mut cookies = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b';'));
                let value = cookies
                    .find_map(|it| it.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
                Some(value.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(value).into())
            }
        }
    }
}

/// What follows `scheme` in the `Authorization` header.
pub(super) fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a [u8]> {
    let (name, rest) = headers.get(AUTHORIZATION)?.as_bytes().split_at_checked(scheme.len())?;
    Some(rest.strip_prefix(b" ")?.trim_ascii()).filter(|_| name.eq_ignore_ascii_case(scheme.as_bytes()))
}
