//! Calls to an identity provider.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION};
use http::{Request, request::Builder};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::net::{self, Connector, Proxy, Tls};

const PROVIDER_TIMEOUT: Duration = Duration::from_secs(5);
const ISSUER_REPLY_SIZE: usize = 1 << 20;

/// The `Accept` header. Kubernetes serves its keys only as the second type.
const ACCEPTED_TYPES: &str = "application/json, application/jwk-set+json";

/// A provider's URL, as it was written. Whoever could change its answers could be any caller, so it needs TLS.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(in crate::access) struct ProviderUrl(String);

impl TryFrom<String> for ProviderUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        net::provider_url(&text).map(|_| Self(text))
    }
}

impl ProviderUrl {
    pub(in crate::access) fn as_str(&self) -> &str {
        &self.0
    }

    /// The URL of this issuer's OpenID Connect discovery document.
    pub(super) fn discovery(&self) -> String {
        format!("{}/.well-known/openid-configuration", self.0.trim_end_matches('/'))
    }
}

pub(super) struct IssuerClient(Client<Connector, Full<Bytes>>);

impl IssuerClient {
    pub(super) fn new(tls: Tls, proxy: &Proxy) -> Self {
        Self(net::client().build(Connector::new(tls, proxy.clone())))
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: &str, token: Option<&str>) -> Result<T, String> {
        let head = token
            .iter()
            .fold(Request::get(url), |head, token| head.header(AUTHORIZATION, format!("Bearer {token}")));
        self.call(head, String::new()).await.map_err(|why| format!("{url}: {why}"))
    }

    /// Errors quote neither the request nor the reply, which may hold secrets.
    pub(super) async fn call<T: DeserializeOwned>(&self, head: Builder, body: String) -> Result<T, String> {
        let request = head.header(ACCEPT, ACCEPTED_TYPES).body(body.into());
        let exchange = async {
            let request = request.map_err(|error| error.to_string())?;
            let response = self.0.request(request).await.map_err(|error| net::root_cause(&error))?;
            if !response.status().is_success() {
                return Err(format!("the answer was {}", response.status()));
            }
            let body = Limited::new(response.into_body(), ISSUER_REPLY_SIZE).collect().await;
            let body = body.map_err(|error| error.to_string())?.to_bytes();
            serde_json::from_slice(&body)
                .map_err(|_| "the answer is not the JSON that was expected".to_owned())
        };
        timeout(PROVIDER_TIMEOUT, exchange)
            .await
            .map_err(|_| format!("no answer within {} s", PROVIDER_TIMEOUT.as_secs()))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_for_loopback_only() {
        let is_allowed = |url: &str| ProviderUrl::try_from(url.to_owned()).is_ok();
        for url in ["https://a.example/realm", "http://localhost:1", "http://127.0.0.1", "http://[::1]:1/"] {
            assert!(is_allowed(url), "{url}");
        }
        for url in
            ["http://a.example", "http://localhost.example", "https://a.example#b", "cert:a", "https://a:b@c"]
        {
            assert!(!is_allowed(url), "{url}");
        }
    }
}
