//! Encrypts only webhooks' credentials, for a gateway that does not [encrypt all content](super::encryption).

use std::borrow::Cow;

use base64_simd::STANDARD as BASE64;
use serde::{Deserialize, Deserializer};

use super::Webhook;
use super::keys::Keys;
use crate::protocol::{AuthenticationInfo, TaskPushNotificationConfig};

/// Encrypts and decrypts webhooks' credentials. With no keys they stay in clear text. They are bound to the
/// webhook's URL, so that someone who can write to the store cannot redirect them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Vault(Option<Keys>);

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("its credentials were encrypted with a key that is not in the gateway's `[push] encryption_keys`")]
pub(crate) struct Locked;

type WebhookCredentials = (String, Option<AuthenticationInfo>);

impl Vault {
    pub(crate) fn seal(&self, mut webhook: Webhook) -> Webhook {
        let TaskPushNotificationConfig { url, token, authentication, .. } = &mut webhook.config;
        if let Some(keys) = self.0.as_ref().filter(|_| !token.is_empty() || authentication.is_some()) {
            let credentials: WebhookCredentials = (std::mem::take(token), authentication.take());
            let plain = serde_json::to_vec(&credentials).expect("strings can be written");
            webhook.sealed = Some(BASE64.encode_to_string(keys.encrypt(url.as_bytes(), &plain)));
        }
        webhook
    }

    /// The config with its credentials decrypted.
    pub(crate) fn open<'a>(
        &self,
        webhook: &'a Webhook,
    ) -> Result<Cow<'a, TaskPushNotificationConfig>, Locked> {
        let Webhook { config, sealed: Some(sealed), .. } = webhook else {
            return Ok(Cow::Borrowed(&webhook.config));
        };
        let sealed = BASE64.decode_to_vec(sealed).map_err(|_| Locked)?;
        let plain =
            self.0.as_ref().and_then(|keys| keys.decrypt(config.url.as_bytes(), &sealed)).ok_or(Locked)?;
        let (token, authentication): WebhookCredentials =
            serde_json::from_slice(&plain).map_err(|_| Locked)?;
        Ok(Cow::Owned(TaskPushNotificationConfig { token, authentication, ..config.clone() }))
    }
}

impl<'de> Deserialize<'de> for Vault {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Keys::read("webhook credentials", deserializer).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::contract::webhook;

    fn vault(letters: &str) -> Vault {
        Vault(Keys::of_letters(letters))
    }

    #[test]
    fn credentials_open_only_with_their_key_and_for_their_url() {
        let mut plain = webhook("w", "https://a.example/");
        plain.config.token = "t0ken".into();
        let mut sealed = vault("a").seal(plain.clone());
        assert!(!serde_json::to_string(&sealed).unwrap().contains("t0ken"));
        assert_eq!(vault("ab").seal(plain.clone()), sealed);

        assert_eq!(vault("ba").open(&sealed).as_deref(), Ok(&plain.config));
        assert_eq!(vault("a").open(&plain).as_deref(), Ok(&plain.config));
        assert_eq!([vault("").open(&sealed), vault("b").open(&sealed)], [Err(Locked), Err(Locked)]);
        sealed.config.url = "https://b.example/".into();
        assert_eq!(vault("a").open(&sealed), Err(Locked));
    }
}
