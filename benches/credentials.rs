//! Times the whole admission of a request whose credential is known: `cargo bench --bench credentials`.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

const ROUNDS: usize = 9;
const CHECKS: u32 = 100_000;

const KEY: &str = "a2a_0123456789abcdefghijklmnopqrstuvwxyzABCDEFG";

fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64_simd::URL_SAFE_NO_PAD.encode_to_string(bytes)
}

/// Serves an issuer's key on loopback. Gives its URL, and a token as long as a typical RS256 one.
async fn issue() -> Result<(String, String), Box<dyn Error>> {
    let key = Ed25519KeyPair::generate().or(Err("cannot make a key"))?;
    let keys = json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": base64(key.public_key())}]}).to_string();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async move || keys)).into_future());

    let claims =
        json!({"iss": url, "aud": "a2a", "sub": "billing", "exp": u32::MAX, "more": "x".repeat(600)});
    let signed = format!("{}.{}", base64(r#"{"alg":"EdDSA"}"#), base64(claims.to_string()));
    Ok((url, format!("{signed}.{}", base64(key.sign(signed.as_bytes())))))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (issuer, jwt) = issue().await?;
    let auth = format!(
        "keys = [{{ caller = 'billing', key = '{KEY}' }}]
         jwt = [{{ issuer = '{issuer}', jwks_url = '{issuer}', audience = 'a2a' }}]"
    );
    println!("| credential | bytes | ns per request, median of {ROUNDS} rounds |\n|---|--:|--:|");
    for (name, auth, header, value) in [
        ("none configured", "", "accept", String::new()),
        ("API key", &auth, "x-api-key", KEY.to_owned()),
        ("known JWT", &auth, "authorization", format!("Bearer {jwt}")),
    ] {
        let (head, ()) = http::Request::builder().header(header, &value).body(())?.into_parts();
        let admit = a2a_gateway::admission(auth, head)?;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let started = Instant::now();
            for _ in 0..CHECKS {
                assert!(black_box(admit().await), "{name} was refused");
            }
            rounds.push(started.elapsed() / CHECKS);
        }
        rounds.sort();
        println!("| {name} | {} | {} |", value.len(), rounds[ROUNDS / 2].as_nanos());
    }
    Ok(())
}
