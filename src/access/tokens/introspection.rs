//! Asks a provider about an opaque token (RFC 7662).

use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use tokio::sync::Semaphore;

use super::claims::Claims;
use super::provider::Provider;
use super::{Failure, Introspection, Verdict, caller_prefix};
use crate::net;

/// Questions in flight. A flood of made-up tokens must not become a flood at the provider.
const CALLS: usize = 32;

/// No provider issues a longer one.
const TOKEN_LENGTH: usize = 16 << 10;

const INACTIVE: Failure = Failure::Invalid("the token is not active");

pub(super) struct Introspector {
    pub settings: Introspection,
    provider: Provider,
    calls: Semaphore,
}

impl Introspector {
    pub(super) fn new(settings: Introspection) -> Self {
        Self { settings, provider: Provider::new(), calls: Semaphore::new(CALLS) }
    }

    pub(super) async fn judge(&self, token: &[u8], lane: Option<&Semaphore>) -> Result<Verdict, Failure> {
        let Introspection { url, audience, name, .. } = &self.settings;
        if token.len() > TOKEN_LENGTH {
            return Err(INACTIVE);
        }
        let _turn = futures_util::future::OptionFuture::from(lane.map(Semaphore::acquire)).await;
        let claims = self.ask(token).await.map_err(|why| {
            tracing::warn!(url = url.as_str(), why, "cannot introspect a token");
            Failure::Unreachable
        })?;
        if claims.active != Some(true) {
            return Err(INACTIVE);
        }
        if audience != "*" {
            claims.require_audience(audience)?;
        }
        // A token that a client got for itself often has no subject.
        let subject = claims.sub.as_deref().or(claims.client_id.as_deref());
        Verdict::new(caller_prefix(name.as_ref(), url), subject, &claims)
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
