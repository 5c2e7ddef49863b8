//! Which webhooks may be registered and posted.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use url::Url;

use super::settings::Settings;
use crate::net::AddressGuard;
use crate::protocol::TaskPushNotificationConfig;

/// The most bytes in a webhook's URL, which is stored and is sent with every notification.
const URL_LENGTH: usize = 8192;

/// The most bytes in a token or in credentials. Few servers accept a longer header.
const HEADER_LENGTH: usize = 16 << 10;

/// Receivers built on different SDKs look for different names.
const TOKEN_HEADERS: [&str; 2] = ["x-a2a-notification-token", "a2a-notification-token"];

/// Validates a webhook's URL and credentials, when it is registered and again before each post.
#[derive(Clone)]
pub(crate) struct WebhookGuard {
    pub(super) addresses: AddressGuard,
}

impl WebhookGuard {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { addresses: AddressGuard::new(settings.allow.clone(), "[push] allow") }
    }

    /// Validates a webhook, as far as is possible without DNS.
    pub(crate) fn check(&self, config: &TaskPushNotificationConfig) -> Result<(), String> {
        self.target(&config.url).and(credentials(config)).map(drop)
    }

    /// Checks a URL and returns it normalized, so that the host that is connected to is the one that was checked.
    pub(super) fn target(&self, url: &str) -> Result<Uri, String> {
        if url.len() > URL_LENGTH {
            return Err(format!("the URL is longer than {URL_LENGTH} bytes"));
        }
        let url = Url::parse(url).map_err(|error| format!("not a URL: {error}"))?;
        let Some(host) = url.host().filter(|_| matches!(url.scheme(), "http" | "https")) else {
            return Err("the URL must start with http:// or https://".into());
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("credentials belong in `authentication`, not in the URL".into());
        }
        self.addresses.check(&host).map_err(|refusal| refusal.to_string())?;
        url.as_str().parse().map_err(|error| format!("not a URL: {error}"))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::AuthenticationInfo;

    #[test]
    fn refuses_what_cannot_be_posted() {
        let at = |url: &str| TaskPushNotificationConfig { url: url.into(), ..Default::default() };
        let with = |scheme: &str, credentials: &str| TaskPushNotificationConfig {
            authentication: Some(AuthenticationInfo {
                scheme: scheme.into(),
                credentials: credentials.into(),
            }),
            ..at("https://example.com")
        };
        for (config, cause) in [
            (at(""), "not a URL"),
            (at("http://10.0.0.1/"), "[push] allow"),
            (at("file:///notes"), "http://"),
            (at("https://name:secret@example.com"), "authentication"),
            (at(&format!("https://example.com/{}", "x".repeat(URL_LENGTH))), "longer"),
            (
                TaskPushNotificationConfig { token: "secret\r\nA: b".into(), ..at("https://example.com") },
                "token",
            ),
            (with("Bearer", "secret\n"), "authentication"),
            (with("Bearer", &"secret".repeat(10_000)), "authentication"),
        ] {
            let refusal = WebhookGuard::new(&Settings::default()).check(&config).unwrap_err();
            assert!(refusal.contains(cause) && !refusal.contains("secret"), "{refusal}");
        }
        assert_eq!(WebhookGuard::new(&Settings::default()).check(&with("Bearer", "secret")), Ok(()));
    }
}
