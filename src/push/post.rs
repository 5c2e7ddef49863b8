//! One notification as one HTTP request.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use tokio::time::timeout;

use super::guard::Guard;
use super::notification::Notification;
use crate::net::{self, Connector, PrivateAddress, Proxy, Resolver, Tls};
use crate::protocol::TaskPushNotificationConfig;
use crate::store::{Vault, Webhook};

/// The time from connecting until the response's headers arrive.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Limits on the response's body, which is read only so that the connection can be reused.
const BODY_SIZE: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_millis(250);

/// The most bytes in a token or in credentials. Few servers accept a longer header.
const HEADER_LENGTH: usize = 16 << 10;

/// Receivers built on different SDKs look for different names.
const TOKEN_HEADERS: [&str; 2] = ["x-a2a-notification-token", "a2a-notification-token"];

pub(super) struct Poster {
    client: Client<Connector, Full<Bytes>>,
    guard: Guard,
    vault: Vault,
}

/// Why a notification was not acknowledged. The reason contains no path, query or response body, which may be
/// secret.
pub(super) struct Miss {
    pub reason: String,
    pub retry: Retry,
}

pub(super) enum Retry {
    /// Retry, but no sooner than the receiver's `Retry-After`.
    After(Duration),
    Never,
}

impl Poster {
    pub(super) fn new(guard: Guard, vault: Vault, proxy: Proxy) -> Self {
        let connector =
            Connector::with_resolver(guard.addresses.around(Resolver::default()), Tls::system(), proxy);
        Self { client: net::client().build(connector), guard, vault }
    }

    pub(super) async fn post(&self, to: &Webhook, notification: Notification) -> Result<(), Miss> {
        let passing = |reason| Miss { reason, retry: Retry::After(Duration::ZERO) };
        let lasting = |reason| Miss { reason, retry: Retry::Never };
        let to = self.vault.open(to).map_err(|locked| lasting(locked.to_string()))?;
        let request = self.request(&to, notification).map_err(lasting)?;
        let (head, body) = match timeout(TIMEOUT, self.client.request(request)).await {
            Ok(Ok(response)) => response.into_parts(),
            Ok(Err(error)) if net::causes(&error).any(<dyn std::error::Error>::is::<PrivateAddress>) => {
                return Err(lasting(net::root_cause(&error)));
            }
            Ok(Err(error)) => return Err(passing(net::root_cause(&error))),
            Err(_) => return Err(passing(format!("no answer within {} s", TIMEOUT.as_secs()))),
        };
        let _ = timeout(BODY_TIMEOUT, Limited::new(body, BODY_SIZE).collect()).await;
        let reason = || format!("it answered {}", head.status);
        match head.status {
            status if status.is_success() => Ok(()),
            status if status.is_redirection() => Err(passing(reason() + ", and redirects are not followed")),
            StatusCode::GONE => Err(lasting(reason())),
            _ => Err(Miss {
                reason: reason(),
                retry: Retry::After(net::retry_after(&head.headers).unwrap_or_default()),
            }),
        }
    }

    fn request(
        &self,
        to: &TaskPushNotificationConfig,
        notification: Notification,
    ) -> Result<Request<Full<Bytes>>, String> {
        let mut headers = credentials(to)?;
        headers.extend([
            (CONTENT_TYPE, HeaderValue::from_static(notification.media_type)),
            (CONTENT_LENGTH, notification.body.len().into()),
            (USER_AGENT, net::USER_AGENT),
            (HeaderName::from_static("a2a-event-id"), notification.position.into()),
        ]);
        let mut request = Request::new(Full::from(notification.body));
        // Checked again: an address in the URL never reaches the resolver, and the settings may have changed.
        *request.uri_mut() = self.guard.target(&to.url)?;
        *request.method_mut() = Method::POST;
        *request.headers_mut() = headers;
        Ok(request)
    }
}

/// The headers with which the receiver authenticates a notification.
pub(super) fn credentials(config: &TaskPushNotificationConfig) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    if !config.token.is_empty() {
        let token = secret("token", &config.token)?;
        headers.extend(TOKEN_HEADERS.map(|name| (HeaderName::from_static(name), token.clone())));
    }
    if let Some(given) = config.authentication.as_ref().filter(|given| !given.credentials.is_empty()) {
        let value = format!("{} {}", given.scheme, given.credentials);
        headers.insert(AUTHORIZATION, secret("authentication", value.trim_start())?);
    }
    Ok(headers)
}

fn secret(field: &str, text: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::from_str(text).ok().filter(|value| value.len() <= HEADER_LENGTH).ok_or_else(|| {
        format!("`{field}` must fit in an HTTP header: no control characters, and at most {HEADER_LENGTH} bytes")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
