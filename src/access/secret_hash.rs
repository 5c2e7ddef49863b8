//! Makes API keys, and hashes secrets.

use aws_lc_rs::digest::SHA256;

/// Secrets are stored and compared as SHA-256 hashes, so a comparison's timing reveals nothing about them.
pub(super) type SecretHash = [u8; 32];

pub(super) fn digest(secret: &[u8]) -> SecretHash {
    let mut bytes = SecretHash::default();
    bytes.copy_from_slice(aws_lc_rs::digest::digest(&SHA256, secret).as_ref());
    bytes
}

/// A new API key: 256 random bits, with a prefix that secret scanners can search for.
pub(crate) fn generate_key() -> String {
    let mut random = [0; 32];
    aws_lc_rs::rand::fill(&mut random).expect("the system has a source of randomness");
    format!("a2a_{}", base64_simd::URL_SAFE_NO_PAD.encode_to_string(random))
}

/// The `sha256` that stands for a key in the settings.
pub(crate) fn key_hash(key: &str) -> String {
    digest(key.as_bytes()).iter().map(|byte| format!("{byte:02x}")).collect()
}
