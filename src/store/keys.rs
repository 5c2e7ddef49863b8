//! A list of keys for AES-256-GCM-SIV, of which the first encrypts and each decrypts. No I/O.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey};
use serde::Deserialize;
use serde::de::{Deserializer, Error};

/// The fewest characters in a key. There is no key stretching, so a key must be random and not a password.
const KEY_LENGTH: usize = 32;

/// How many bytes encryption adds.
pub(super) const ENCRYPTION_OVERHEAD: usize = NONCE_LEN + MAX_TAG_LEN;

/// The keys from one `encryption_keys` setting. There is at least one.
#[derive(Clone)]
pub(crate) struct Keys(Arc<[EncryptionKey]>);

struct EncryptionKey {
    cipher: LessSafeKey,
    nonces: [u8; 32],
    fingerprint: String,
}

impl Keys {
    /// Derives keys from the secrets, different ones for each `purpose`. `None` if there are no secrets.
    pub(super) fn new(purpose: &str, secrets: &[String]) -> Result<Option<Self>, String> {
        if secrets.iter().any(|secret| secret.trim().len() < KEY_LENGTH) {
            let advice = "`openssl rand -base64 32` makes one";
            return Err(format!(
                "an encryption key must be at least {KEY_LENGTH} random characters; {advice}"
            ));
        }
        let derive = |secret: &String| {
            let derive = |part| {
                blake3::derive_key(&format!("a2a-gateway {purpose}: {part}"), secret.trim().as_bytes())
            };
            let cipher = UnboundKey::new(&AES_256_GCM_SIV, &derive("cipher")).expect("the key has 256 bits");
            let fingerprint = blake3::Hash::from(derive("fingerprint")).to_hex()[..12].to_owned();
            EncryptionKey { cipher: LessSafeKey::new(cipher), nonces: derive("nonces"), fingerprint }
        };
        Ok((!secrets.is_empty()).then(|| Self(secrets.iter().map(derive).collect())))
    }

    pub(super) fn read<'de, D: Deserializer<'de>>(
        purpose: &str,
        deserializer: D,
    ) -> Result<Option<Self>, D::Error> {
        // serde's own error would quote a key that was not written as a list.
        let secrets =
            Vec::deserialize(deserializer).map_err(|_| D::Error::custom("expected a list of keys"))?;
        Self::new(purpose, &secrets).map_err(D::Error::custom)
    }

    /// Identifiers for the keys that do not reveal them.
    pub(super) fn fingerprints(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|key| &*key.fingerprint)
    }

    /// Appends `plain`, encrypted so that it decrypts only with the same `subject` (the associated data).
    ///
    /// The nonce is derived from `nonce_input` and `subject`, because a retried write must produce the same bytes.
    /// A repeated nonce is safe with this cipher: it reveals only whether two texts are equal.
    pub(super) fn encrypt_into(&self, out: &mut Vec<u8>, subject: &[u8], nonce_input: &[u8], plain: &[u8]) {
        let (key, mut nonce) = (&self.0[0], [0; NONCE_LEN]);
        blake3::Hasher::new_keyed(&key.nonces)
            .update(nonce_input)
            .update(subject)
            .finalize_xof()
            .fill(&mut nonce);
        out.reserve(plain.len() + ENCRYPTION_OVERHEAD);
        out.extend_from_slice(&nonce);
        let start = out.len();
        out.extend_from_slice(plain);
        let tag = key.cipher.seal_in_place_separate_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(subject),
            &mut out[start..],
        );
        out.extend_from_slice(tag.expect("no text comes near the cipher's limit").as_ref());
    }

    /// Encrypts a short text, and derives the nonce from the text itself.
    pub(super) fn encrypt(&self, subject: &[u8], plain: &[u8]) -> Vec<u8> {
        let mut encrypted = Vec::new();
        self.encrypt_into(&mut encrypted, subject, plain, plain);
        encrypted
    }

    /// `None` if no key decrypts it.
    pub(super) fn decrypt(&self, subject: &[u8], encrypted: &[u8]) -> Option<Vec<u8>> {
        let (nonce, text) = encrypted.split_first_chunk()?;
        self.0.iter().find_map(|key| {
            let mut text = text.to_vec();
            let plain =
                key.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(subject), &mut text);
            let length = plain.ok()?.len();
            text.truncate(length);
            Some(text)
        })
    }
}

impl PartialEq for Keys {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprints().eq(other.fingerprints())
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.fingerprints()).finish()
    }
}

#[cfg(test)]
impl Keys {
    /// One key for each letter.
    pub(super) fn of_letters(letters: &str) -> Option<Self> {
        Self::new("tests", &letters.chars().map(|it| it.to_string().repeat(KEY_LENGTH)).collect::<Vec<_>>())
            .unwrap()
    }
}
