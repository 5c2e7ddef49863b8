//! Asks a provider about an opaque token (RFC 7662).

use std::time::Duration;

use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::claims::Claims;
use super::provider::IssuerClient;
use super::verified::{VerifiedToken, caller_prefix};
use super::{CredentialError, Introspection};
use crate::net::{self, Proxy, Tls};

/// The most concurrent calls, so that a flood of made-up tokens does not flood the provider.
const CONCURRENT_CALLS: usize = 32;

/// A longer token is refused without a call, since no provider issues one.
const TOKEN_LENGTH: usize = 16 << 10;

const INACTIVE: CredentialError = CredentialError::Invalid("the token is not active");

/// How long a token may wait in a [`Throttle`].
const THROTTLE_TIMEOUT: Duration = Duration::from_secs(2);

/// A token's wait for one of the few calls allowed to addresses that have failed too often.
pub(super) struct Throttle<'a> {
    slots: &'a Semaphore,
    until: Instant,
}

impl<'a> Throttle<'a> {
    pub(super) fn join(slots: &'a Semaphore) -> Self {
        Self { slots, until: Instant::now() + THROTTLE_TIMEOUT }
    }
}

pub(super) struct Introspector {
    pub settings: Introspection,
    provider: IssuerClient,
    calls: Semaphore,
}

impl Introspector {
    pub(super) fn new(settings: Introspection, proxy: &Proxy) -> Self {
        Self {
            settings,
            provider: IssuerClient::new(Tls::system(), proxy),
            calls: Semaphore::new(CONCURRENT_CALLS),
        }
    }

    pub(super) async fn verify_uncached(
        &self,
        token: &[u8],
        throttle: Option<Throttle<'_>>,
        public_url: Option<&str>,
    ) -> Result<VerifiedToken, CredentialError> {
        let Introspection { url, audience, name, groups_claim, .. } = &self.settings;
        if token.len() > TOKEN_LENGTH {
            return Err(INACTIVE);
        }
        let _turn = match throttle {
            Some(Throttle { slots, until }) => {
                Some(timeout_at(until, slots.acquire()).await.map_err(|_| CredentialError::Throttled)?)
            }
            None => None,
        };
        let claims = self.ask(token).await.map_err(|why| {
            tracing::warn!(url = url.as_str(), why, "cannot introspect a token");
            CredentialError::Unreachable
        })?;
        if claims.active != Some(true) {
            return Err(INACTIVE);
        }
        let only_agent =
            if audience == "*" { None } else { claims.require_audience(Some(audience), public_url)? };
        let issuer = caller_prefix(name.as_ref(), url);
        match &claims.sub {
            Some(subject) => {
                VerifiedToken::new(issuer, Some(subject), &claims, groups_claim.as_deref(), only_agent)
            }
            // A client's own token often has no subject. Its name gets a prefix, since a user may have the client's
            // name.
            None => VerifiedToken::new(
                &format!("client:{issuer}"),
                claims.client_id.as_deref(),
                &claims,
                groups_claim.as_deref(),
                only_agent,
            ),
        }
    }

    async fn ask(&self, token: &[u8]) -> Result<Claims, String> {
        let Introspection { url, client_id, client_secret, .. } = &self.settings;
        let encode = |text: &[u8]| form_urlencoded::byte_serialize(text).collect::<String>();
        let head = Request::post(url.as_str())
            .header(AUTHORIZATION, net::client_login(client_id, &client_secret.0))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let _call = self.calls.acquire().await;
        self.provider.call(head, format!("token={}&token_type_hint=access_token", encode(token))).await
    }
}
