//! JSON Web Signatures: signing with the gateway's own key, and verifying with other parties' keys.

mod signer;
mod verify;

use base64_simd::URL_SAFE_NO_PAD as BASE64;

pub(crate) use signer::Signer;
pub(crate) use verify::{CompactJws, KeySet, SignatureError};
