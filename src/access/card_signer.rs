//! Signs cards, and caches their signatures.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;

use quick_cache::sync::Cache;
use serde_json::{Value, json};

use crate::protocol::AgentCardSignature;
use crate::signing::Signer;

pub(crate) const JWKS_PATH: &str = "/.well-known/jwks.json";

/// How many signatures are cached. Anyone can ask for a card, and that must not cost a signature each time.
const CACHED_SIGNATURES: usize = 1024;

pub(super) struct CardSigner {
    pub signer: Arc<Signer>,
    made: Cache<blake3::Hash, AgentCardSignature>,
}

impl CardSigner {
    pub(super) fn new(signer: Arc<Signer>) -> Self {
        Self { signer, made: Cache::new(CACHED_SIGNATURES) }
    }

    pub(super) fn sign(&self, card: &Value, base_url: &impl Display) -> Option<AgentCardSignature> {
        let payload = serde_json_canonicalizer::to_vec(card).ok()?;
        let Ok(signature) = self.made.get_or_insert_with(&blake3::hash(&payload), || {
            let jws =
                self.signer.sign(json!({"typ": "JOSE", "jku": format!("{base_url}{JWKS_PATH}")}), &payload);
            Ok::<_, Infallible>(AgentCardSignature {
                protected: jws.protected,
                signature: jws.signature,
                header: None,
            })
        });
        Some(signature)
    }
}
