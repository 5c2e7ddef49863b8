//! Encrypts webhooks' credentials before any store sees them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64_simd::STANDARD as BASE64;
use serde::Deserialize;
use serde::de::{Deserializer, Error};

use super::Webhook;
use crate::protocol::{AuthenticationInfo, TaskPushNotificationConfig};

/// Characters in a key. It is used as it is, with no stretching, so it must be random and not a password.
const KEY_LENGTH: usize = 32;

/// The first key encrypts, and each of them decrypts. With none, credentials are stored as they came.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Vault(Arc<[Key]>);

struct Key {
    cipher: LessSafeKey,
    nonces: [u8; 32],
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("its credentials were encrypted with a key that is not in the gateway's `[push] encryption_keys`")]
pub(crate) struct Locked;

type Credentials = (String, Option<AuthenticationInfo>);

impl Vault {
    fn new(keys: &[String]) -> Result<Self, String> {
        if keys.iter().any(|key| key.trim().len() < KEY_LENGTH) {
            let advice = "`openssl rand -base64 32` makes one";
            return Err(format!(
                "an encryption key must be at least {KEY_LENGTH} random characters; {advice}"
            ));
        }
        Ok(Self(keys.iter().map(|key| Key::derive(key.trim().as_bytes())).collect()))
    }

    pub(crate) fn seal(&self, mut webhook: Webhook) -> Webhook {
        let TaskPushNotificationConfig { url, token, authentication, .. } = &mut webhook.config;
        if let Some(key) = self.0.first().filter(|_| !token.is_empty() || authentication.is_some()) {
            let credentials: Credentials = (std::mem::take(token), authentication.take());
            let plain = serde_json::to_vec(&credentials).expect("strings can be written");
            webhook.sealed = Some(BASE64.encode_to_string(key.encrypt(plain, url)));
        }
        webhook
    }

    /// The config as its client gave it.
    pub(crate) fn open<'a>(
        &self,
        webhook: &'a Webhook,
    ) -> Result<Cow<'a, TaskPushNotificationConfig>, Locked> {
        let Webhook { config, sealed: Some(sealed), .. } = webhook else {
            return Ok(Cow::Borrowed(&webhook.config));
        };
        let sealed = BASE64.decode_to_vec(sealed).map_err(|_| Locked)?;
        let (token, authentication) =
            self.0.iter().find_map(|key| key.decrypt(&sealed, &config.url)).ok_or(Locked)?;
        Ok(Cow::Owned(TaskPushNotificationConfig { token, authentication, ..config.clone() }))
    }
}

/// Both directions are bound to the URL, so that whoever can write to the store cannot redirect the credentials.
impl Key {
    fn derive(secret: &[u8]) -> Self {
        let key = blake3::derive_key("a2a-gateway webhook credentials: cipher", secret);
        let cipher = LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, &key).expect("the key has 256 bits"));
        Self { cipher, nonces: blake3::derive_key("a2a-gateway webhook credentials: nonces", secret) }
    }

    /// The nonce comes from the content, since a store must see that a webhook which is set again is unchanged.
    fn encrypt(&self, mut text: Vec<u8>, url: &str) -> Vec<u8> {
        let mut nonce = [0; NONCE_LEN];
        blake3::Hasher::new_keyed(&self.nonces)
            .update(&text)
            .update(url.as_bytes())
            .finalize_xof()
            .fill(&mut nonce);
        let sealed = self.cipher.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(url),
            &mut text,
        );
        sealed.expect("credentials are far below the cipher's limit");
        [&nonce, &text[..]].concat()
    }

    fn decrypt(&self, sealed: &[u8], url: &str) -> Option<Credentials> {
        let (nonce, text) = sealed.split_first_chunk()?;
        let mut text = text.to_vec();
        let plain =
            self.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(url), &mut text);
        serde_json::from_slice(plain.ok()?).ok()
    }
}

impl<'de> Deserialize<'de> for Vault {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own words would quote a key that was written without its list.
        let keys = Vec::deserialize(deserializer).map_err(|_| D::Error::custom("expected a list of keys"))?;
        Self::new(&keys).map_err(D::Error::custom)
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.nonces == other.nonces
    }
}

impl fmt::Debug for Vault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Vault({} keys)", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::contract::webhook;

    fn vault(letters: &str) -> Vault {
        Vault::new(&letters.chars().map(|it| it.to_string().repeat(KEY_LENGTH)).collect::<Vec<_>>()).unwrap()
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
