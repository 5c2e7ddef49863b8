//! What a token says: a JWT's payload and an introspection's answer have the same members.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use super::Failure;

/// An issuer's clock may be this far ahead of ours without its new tokens being refused.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Claims {
    pub active: Option<bool>,
    pub sub: Option<String>,
    pub client_id: Option<String>,
    pub exp: Option<f64>,
    nbf: Option<f64>,
    iss: Option<String>,
    aud: Option<Strings>,
    scope: Option<Strings>,
    /// Entra ID's and Okta's name for `scope`.
    scp: Option<Strings>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

impl Claims {
    pub(super) fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    pub(super) fn is_from(&self, issuer: &str) -> bool {
        self.iss.as_deref().is_some_and(|iss| same_issuer(iss, issuer))
    }

    pub(super) fn require_audience(&self, audience: &str) -> Result<(), Failure> {
        let is_named = self.aud.iter().flat_map(Strings::all).any(|named| named == audience);
        is_named.then_some(()).ok_or(Failure::Invalid("the token is not meant for this gateway's audience"))
    }

    pub(super) fn scopes(&self) -> Vec<String> {
        let lists = self.scope.iter().chain(&self.scp).flat_map(Strings::all);
        lists.flat_map(|list| list.split_ascii_whitespace()).map(str::to_owned).collect()
    }

    pub(super) fn time_left(&self, now: SystemTime) -> Result<Duration, Failure> {
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        match self.exp.unwrap_or(f64::INFINITY) - now {
            _ if self.nbf.is_some_and(|start| start > now + CLOCK_SKEW_SECONDS) => {
                Err(Failure::Invalid("the token is not valid yet"))
            }
            ..=0.0 => Err(Failure::Expired),
            seconds => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        }
    }
}

/// Some issuers end their name with a slash, and operators rarely know which.
pub(super) fn same_issuer(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
}
