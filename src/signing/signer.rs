//! The gateway's private key.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RSA_PKCS1_SHA256,
    RsaKeyPair,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use x509_cert::der::{Decode, asn1::UintRef};

use super::BASE64;

/// Signs cards and tokens.
pub(crate) struct Signer {
    key: PrivateKey,
    jwk: Value,
}

enum PrivateKey {
    P256(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

/// The three parts of a signature, each in base64url.
pub(crate) struct Jws {
    pub protected: String,
    pub payload: String,
    pub signature: String,
}

impl Signer {
    /// A new P-256 key as PKCS#8 PEM. Every JOSE library can check its ES256.
    pub(crate) fn generate() -> String {
        let der = EcdsaKeyPair::generate(&P256).and_then(|key| key.to_pkcs8v1());
        let der = der.expect("a key on a fixed curve can always be made");
        let lines = der.as_ref().chunks(48).map(|line| base64_simd::STANDARD.encode_to_string(line) + "\n");
        format!("-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----", lines.collect::<String>())
    }

    pub(crate) fn from_pem(pem: &str) -> Result<Self, String> {
        let read = || {
            let key = PrivateKey::read(
                PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).ok()?.secret_pkcs8_der(),
            )?;
            Some(Self { jwk: key.jwk()?, key })
        };
        read().ok_or_else(|| {
            "expected a P-256, Ed25519 or RSA key as PKCS#8 PEM (BEGIN PRIVATE KEY); \
             `a2a-gateway keygen signing` makes one"
                .to_owned()
        })
    }

    /// The public key, as a JWK.
    pub(crate) fn jwk(&self) -> &Value {
        &self.jwk
    }

    /// A JWT with these claims.
    pub(crate) fn jwt(&self, claims: &Value) -> String {
        let jws = self.sign(json!({"typ": "JWT"}), claims.to_string().as_bytes());
        [jws.protected, jws.payload, jws.signature].join(".")
    }

    /// Signs `payload` under `header`, to which the key's `alg` and `kid` are added.
    pub(crate) fn sign(&self, mut header: Value, payload: &[u8]) -> Jws {
        for member in ["alg", "kid"] {
            header[member] = self.jwk[member].clone();
        }
        let (protected, payload) =
            (BASE64.encode_to_string(header.to_string()), BASE64.encode_to_string(payload));
        let signature = BASE64.encode_to_string(self.key.sign(format!("{protected}.{payload}").as_bytes()));
        Jws { protected, payload, signature }
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Signer({})", self.jwk["kid"])
    }
}

impl PrivateKey {
    fn read(pkcs8: &[u8]) -> Option<Self> {
        (EcdsaKeyPair::from_pkcs8(&P256, pkcs8).map(Self::P256))
            .or_else(|_| Ed25519KeyPair::from_pkcs8(pkcs8).map(Self::Ed25519))
            .or_else(|_| RsaKeyPair::from_pkcs8(pkcs8).map(Self::Rsa))
            .ok()
    }

    fn jwk(&self) -> Option<Value> {
        let text = |bytes: &[u8]| BASE64.encode_to_string(bytes);
        let (algorithm, mut jwk) = match self {
            Self::P256(key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                ("ES256", json!({"crv": "P-256", "kty": "EC", "x": text(x), "y": text(y)}))
            }
            Self::Ed25519(key) => {
                ("EdDSA", json!({"crv": "Ed25519", "kty": "OKP", "x": text(key.public_key().as_ref())}))
            }
            Self::Rsa(key) => {
                let [n, e] = <[UintRef; 2]>::from_der(key.public_key().as_ref()).ok()?;
                ("RS256", json!({"e": text(e.as_bytes()), "kty": "RSA", "n": text(n.as_bytes())}))
            }
        };
        // The RFC 7638 thumbprint, so that every node gives the same key the same id.
        jwk["kid"] = text(digest(&SHA256, jwk.to_string().as_bytes()).as_ref()).into();
        jwk["alg"] = algorithm.into();
        jwk["use"] = "sig".into();
        Some(jwk)
    }

    fn sign(&self, input: &[u8]) -> Vec<u8> {
        let signature = match self {
            Self::P256(key) => key.sign(&SystemRandom::new(), input).map(|it| it.as_ref().to_vec()),
            Self::Ed25519(key) => Ok(key.sign(input).as_ref().to_vec()),
            Self::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), input, &mut signature).map(|()| signature)
            }
        };
        signature.expect("a key that was checked when it was read can sign")
    }
}
