//! Times the whole admission of a request whose credential is known. It is a test, so that the library exports nothing
//! for it: `cargo test --release --lib access::timing -- --ignored --nocapture`.

use std::hint::black_box;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Instant;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use super::{Access, AccessRules, AdminRules, HostPolicy, Peer, Settings};

const ROUNDS: usize = 9;
const CHECKS: u32 = 100_000;

const KEY: &str = "a2a_0123456789abcdefghijklmnopqrstuvwxyzABCDEFG";
const ISSUER: &str = "https://issuer.example";

fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64_simd::URL_SAFE_NO_PAD.encode_to_string(bytes)
}

/// Writes a new issuer's key to `jwks_file`, and gives a token of that issuer that is as long as a typical RS256 one.
fn issue_token(jwks_file: &Path) -> String {
    let key = Ed25519KeyPair::generate().unwrap();
    let keys = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": base64(key.public_key())}]});
    std::fs::write(jwks_file, keys.to_string()).unwrap();

    let claims =
        json!({"iss": ISSUER, "aud": "a2a", "sub": "billing", "exp": u32::MAX, "more": "x".repeat(600)});
    let signed = format!("{}.{}", base64(r#"{"alg":"EdDSA"}"#), base64(claims.to_string()));
    format!("{signed}.{}", base64(key.sign(signed.as_bytes())))
}

#[tokio::test]
#[ignore = "it is a measurement, and needs a release build"]
async fn the_admission_of_a_known_credential() {
    let jwks = tempfile::NamedTempFile::new().unwrap();
    let jwt = issue_token(jwks.path());
    let auth = format!(
        "keys = [{{ caller = 'billing', key = '{KEY}' }}]
         jwt = [{{ issuer = '{ISSUER}', jwks_file = '{}', audience = 'a2a' }}]",
        jwks.path().display()
    );
    println!("| credential | bytes | ns per request, median of {ROUNDS} rounds |\n|---|--:|--:|");
    for (name, auth, header, value) in [
        ("none configured", "", "accept", String::new()),
        ("API key", &auth, "x-api-key", KEY.to_owned()),
        ("known JWT", &auth, "authorization", format!("Bearer {jwt}")),
    ] {
        let settings = Settings { auth: toml::from_str(auth).unwrap(), ..Settings::default() };
        let access =
            Access::new(AccessRules::new(settings, HostPolicy::default(), AdminRules::default()).unwrap());
        let peer = Peer { address: Ipv4Addr::LOCALHOST.into(), certified: None };
        let request = http::Request::builder().header(header, &value).extension(peer);
        let (head, ()) = request.body(()).unwrap().into_parts();
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let started = Instant::now();
            for _ in 0..CHECKS {
                assert!(black_box(access.admit(&head, 1).await.is_ok()), "{name} was refused");
            }
            rounds.push(started.elapsed() / CHECKS);
        }
        rounds.sort();
        println!("| {name} | {} | {} |", value.len(), rounds[ROUNDS / 2].as_nanos());
    }
}
