//! Checks a signed token against a JWK set.
//!
//! aws-lc-rs does all the cryptography. `jsonwebtoken` 12 would make the same calls, but it has neither ES512 nor
//! the name `Ed25519`, and it panics if another crate in a program turns on its second back end.

use aws_lc_rs::signature::{
    self as lc, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::BASE64;

/// A JWS in its compact form. Nothing in it can be trusted before [`KeySet::verify`].
pub(crate) struct CompactJws<'a> {
    header: Header,
    pub payload: Vec<u8>,
    signed: &'a [u8],
    signature: Vec<u8>,
}

/// Members that point to a key, such as `jku` and `jwk`, are ignored, since the token's sender controls them.
#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

/// Public-key algorithms only: with `none` or an HMAC, whoever can read the keys could make tokens.
enum Algorithm {
    Rsa(&'static RsaParameters),
    Curve(&'static str, &'static dyn VerificationAlgorithm),
}

#[derive(Deserialize, PartialEq)]
pub(crate) struct KeySet {
    keys: Vec<Jwk>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
struct Jwk {
    kid: Option<String>,
    alg: Option<String>,
    r#use: Option<String>,
    crv: Option<String>,
    n: Option<String>,
    e: Option<String>,
    x: Option<String>,
    y: Option<String>,
}

pub(crate) enum SignatureError {
    /// A newer set might have the key.
    UnknownKey,
    WrongSignature,
}

impl<'a> CompactJws<'a> {
    pub(crate) fn parse(token: &'a [u8]) -> Option<Self> {
        let (signed, signature) = str::from_utf8(token).ok()?.rsplit_once('.')?;
        let (header, payload) = signed.split_once('.')?;
        Some(Self {
            header: serde_json::from_slice(&decode(header)?).ok()?,
            payload: decode(payload)?,
            signed: signed.as_bytes(),
            signature: decode(signature)?,
        })
    }

    pub(crate) fn is_supported(&self) -> bool {
        self.algorithm().is_some()
    }

    fn algorithm(&self) -> Option<Algorithm> {
        use Algorithm::{Curve, Rsa};
        Some(match &*self.header.alg {
            // `crit` lists extensions that a verifier must understand, and none is supported.
            _ if self.header.crit.is_some() => return None,
            "RS256" => Rsa(&lc::RSA_PKCS1_2048_8192_SHA256),
            "RS384" => Rsa(&lc::RSA_PKCS1_2048_8192_SHA384),
            "RS512" => Rsa(&lc::RSA_PKCS1_2048_8192_SHA512),
            "PS256" => Rsa(&lc::RSA_PSS_2048_8192_SHA256),
            "PS384" => Rsa(&lc::RSA_PSS_2048_8192_SHA384),
            "PS512" => Rsa(&lc::RSA_PSS_2048_8192_SHA512),
            "ES256" => Curve("P-256", &lc::ECDSA_P256_SHA256_FIXED),
            "ES384" => Curve("P-384", &lc::ECDSA_P384_SHA384_FIXED),
            "ES512" => Curve("P-521", &lc::ECDSA_P521_SHA512_FIXED),
            "EdDSA" | "Ed25519" => Curve("Ed25519", &lc::ED25519),
            _ => return None,
        })
    }
}

impl KeySet {
    pub(crate) fn has_public_key(&self) -> bool {
        self.keys.iter().any(|key| key.n.is_some() || key.x.is_some())
    }

    pub(crate) fn verify(&self, token: &CompactJws) -> Result<(), SignatureError> {
        let kid = &token.header.kid;
        let mut named = self.keys.iter().filter(|key| kid.is_none() || key.kid == *kid).peekable();
        let is_known = kid.is_some() && named.peek().is_some();
        let verified = named.find_map(|key| key.verify(token));
        verified.ok_or(if is_known { SignatureError::WrongSignature } else { SignatureError::UnknownKey })
    }
}

impl Jwk {
    fn verify(&self, token: &CompactJws) -> Option<()> {
        let permits = |member: &Option<String>, wanted: &str| member.as_ref().is_none_or(|it| it == wanted);
        if !permits(&self.r#use, "sig") || !permits(&self.alg, &token.header.alg) {
            return None;
        }
        let bytes = |member: &Option<String>| decode(member.as_ref()?.trim_end_matches('='));
        match token.algorithm()? {
            Algorithm::Rsa(parameters) => {
                let (n, e) = (bytes(&self.n)?, bytes(&self.e)?);
                // Some issuers write the modulus as a signed number, with a leading zero byte.
                let key = RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(&n), e: &e[..] };
                key.verify(parameters, token.signed, &token.signature).ok()
            }
            Algorithm::Curve(curve, algorithm) if self.crv.as_deref() == Some(curve) => {
                let x = bytes(&self.x)?;
                let point = bytes(&self.y).map(|y| [&[4], &x[..], &y].concat()).unwrap_or(x);
                UnparsedPublicKey::new(algorithm, point).verify(token.signed, &token.signature).ok()
            }
            Algorithm::Curve(..) => None,
        }
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64.decode_to_vec(text).ok()
}
