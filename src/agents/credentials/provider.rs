//! One request to a provider of credentials, and what its failure means.

use std::time::Duration;

use bytes::Bytes;
use http::header::USER_AGENT;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use serde_json::Value;
use tower::BoxError;
use url::Url;

use super::secrets::Secrets;
use super::source::ProviderError;
use crate::net::{self, Connector, Proxy, Resolver, Tls};

const TOKEN_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const TOKEN_REPLY_SIZE: usize = 256 << 10;

/// The most characters of a provider's reason that an error quotes.
const REASON_LENGTH: usize = 400;

#[derive(Clone)]
pub(super) struct ProviderClient(Client<Connector, Full<Bytes>>);

/// A provider's answer, whatever its status.
pub(super) struct ProviderResponse {
    pub response: Response<Bytes>,
    /// The request's URL, without its query.
    url: String,
    /// The request's secrets, which the response may quote.
    secrets: Secrets,
}

impl ProviderClient {
    pub(super) fn new(tls: Tls, proxy: &Proxy) -> Self {
        Self::with_resolver(Resolver::default(), tls, proxy)
    }

    pub(super) fn with_resolver(resolver: Resolver, tls: Tls, proxy: &Proxy) -> Self {
        Self(net::client().build(Connector::with_resolver(resolver, tls, proxy.clone())))
    }

    pub(super) async fn send(&self, mut request: Request<Bytes>) -> Result<ProviderResponse, ProviderError> {
        let url = Url::parse(&request.uri().to_string()).map(|url| net::without_secrets(&url));
        let url =
            url.map_err(|error| ProviderError::refused(format!("the provider's URL is not valid: {error}")))?;
        let secrets = Secrets::of_token_request(&request);
        request.headers_mut().insert(USER_AGENT, net::USER_AGENT);
        let exchange = async {
            let (head, body) = self.0.request(request.map(Full::new)).await?.into_parts();
            let body = Limited::new(body, TOKEN_REPLY_SIZE).collect().await?.to_bytes();
            Ok::<_, BoxError>(Response::from_parts(head, body))
        };
        let why = match tokio::time::timeout(TOKEN_REQUEST_TIMEOUT, exchange).await {
            Ok(Ok(response)) => return Ok(ProviderResponse { response, url, secrets }),
            Ok(Err(error)) => net::root_cause(&*error),
            Err(_) => format!("no answer within {} s", TOKEN_REQUEST_TIMEOUT.as_secs()),
        };
        Err(ProviderError::Unavailable { why: format!("{url} cannot be reached ({why})"), retry_after: None })
    }
}

impl ProviderResponse {
    /// A body that is not JSON reads as null.
    pub(super) fn json(&self) -> Value {
        serde_json::from_slice(self.response.body()).unwrap_or_default()
    }

    /// `None` if the response is a success.
    pub(super) fn failure(&self) -> Option<ProviderError> {
        let status = Some(self.response.status()).filter(|status| !status.is_success())?;
        let reply = self.json();
        let why = format!("{} answered {status} ({})", self.url, self.reason(&reply));
        Some(if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            ProviderError::Unavailable { why, retry_after: net::retry_after(self.response.headers()) }
        } else {
            ProviderError::Refused { why, code: reply["error"].as_str().unwrap_or_default().to_owned() }
        })
    }

    /// The reason from an error in OAuth's, Google's or App Service's format, or else the start of the body.
    fn reason(&self, reply: &Value) -> String {
        let fields =
            [&reply["error"], &reply["error_description"], &reply["error"]["message"], &reply["message"]];
        let words = match &fields.into_iter().filter_map(Value::as_str).collect::<Vec<_>>()[..] {
            [] => String::from_utf8_lossy(self.response.body()).into_owned(),
            words => words.join(": "),
        };
        let line = self.secrets.scrub(&words).split_whitespace().collect::<Vec<_>>().join(" ");
        line.chars().filter(|letter| !letter.is_control()).take(REASON_LENGTH).collect()
    }
}

/// Validates a setting that names a provider, to which secrets are sent.
pub(super) fn provider_url(key: &str, text: &str) -> Result<String, String> {
    net::provider_url(text)
        .map(|_| text.trim_end_matches('/').to_owned())
        .map_err(|why| format!("{key}: {why}"))
}

/// The scheme, host and port of a metadata service. It is local to its machine, and so has no TLS.
pub(super) fn metadata_url(text: &str) -> Result<String, String> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "http" && url.path() == "/");
    let url = url.ok_or("metadata_url must be http://HOST or http://HOST:PORT")?;
    Ok(url.origin().ascii_serialization())
}

/// An environment variable. An empty one counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
