//! One notification as one HTTP request.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use tokio::time::timeout;

use super::guard::WebhookGuard;
use super::guard::credentials;
use super::notification::Notification;
use crate::net::{self, Connector, PrivateAddress, Proxy, Resolver, Tls};
use crate::protocol::TaskPushNotificationConfig;
use crate::store::{Vault, Webhook};

/// The time from connecting until the response's headers arrive.
const POST_TIMEOUT: Duration = Duration::from_secs(30);

/// Limits on the response's body, which is read only so that the connection can be reused.
const BODY_SIZE: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct WebhookClient {
    client: Client<Connector, Full<Bytes>>,
    guard: WebhookGuard,
    vault: Vault,
}

/// Why a notification was not acknowledged. The reason contains no path, query or response body, which may be
/// secret.
pub(super) struct PostError {
    pub reason: String,
    pub retry: Retry,
}

pub(super) enum Retry {
    /// Retry, but no sooner than the receiver's `Retry-After`.
    After(Duration),
    Never,
}

impl WebhookClient {
    pub(super) fn new(guard: WebhookGuard, vault: Vault, proxy: Proxy) -> Self {
        let connector =
            Connector::with_resolver(guard.addresses.around(Resolver::default()), Tls::system(), proxy);
        Self { client: net::client().build(connector), guard, vault }
    }

    pub(super) async fn post(&self, to: &Webhook, notification: Notification) -> Result<(), PostError> {
        let temporary = |reason| PostError { reason, retry: Retry::After(Duration::ZERO) };
        let permanent = |reason| PostError { reason, retry: Retry::Never };
        let to = self.vault.open(to).map_err(|locked| permanent(locked.to_string()))?;
        let request = self.request(&to, notification).map_err(permanent)?;
        let (head, body) = match timeout(POST_TIMEOUT, self.client.request(request)).await {
            Ok(Ok(response)) => response.into_parts(),
            Ok(Err(error)) if net::causes(&error).any(<dyn std::error::Error>::is::<PrivateAddress>) => {
                return Err(permanent(net::root_cause(&error)));
            }
            Ok(Err(error)) => return Err(temporary(net::root_cause(&error))),
            Err(_) => return Err(temporary(format!("no answer within {} s", POST_TIMEOUT.as_secs()))),
        };
        let _ = timeout(BODY_TIMEOUT, Limited::new(body, BODY_SIZE).collect()).await;
        let reason = || format!("it answered {}", head.status);
        match head.status {
            status if status.is_success() => Ok(()),
            status if status.is_redirection() => {
                Err(temporary(reason() + ", and redirects are not followed"))
            }
            StatusCode::GONE => Err(permanent(reason())),
            _ => Err(PostError {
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
