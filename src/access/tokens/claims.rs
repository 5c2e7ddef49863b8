//! A token's claims. A JWT's payload and an introspection response have the same members.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::CredentialError;
use crate::task::Entitlements;

/// An issuer's clock may be this far ahead of ours without its new tokens being refused.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

pub(super) const GROUPS_CLAIM: &str = "groups";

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
    /// Left untyped, because issuers give these many shapes and an unexpected one must not fail the token.
    #[serde(flatten)]
    others: Map<String, Value>,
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

    /// Checks that the token is for `audience`, or for an MCP endpoint under `public_url`. If it is only for one
    /// agent's endpoint, that agent is returned.
    pub(super) fn require_audience(
        &self,
        audience: Option<&str>,
        public_url: Option<&str>,
    ) -> Result<Option<String>, CredentialError> {
        let named = || self.aud.iter().flat_map(Strings::all);
        let paths = || named().filter_map(|url| url.strip_prefix(public_url?)?.strip_suffix("/mcp"));
        if named().any(|named| Some(&**named) == audience) || paths().any(str::is_empty) {
            return Ok(None);
        }
        let agent = paths().find_map(|path| path.strip_prefix('/').filter(|name| !name.contains('/')));
        let agent =
            agent.ok_or(CredentialError::Invalid("the token is not meant for this gateway's audience"))?;
        Ok(Some(agent.to_owned()))
    }

    pub(super) fn has_audience(&self) -> bool {
        self.aud.is_some()
    }

    /// Checks that it is an access token of one of these applications.
    pub(super) fn require_client(&self, client_ids: &[String]) -> Result<(), CredentialError> {
        // Cognito issues ID tokens under the same issuer, and those do not authorize calls.
        if self.others.get("token_use").is_some_and(|kind| kind != "access") {
            return Err(CredentialError::Invalid("the token is an ID token; send the access token"));
        }
        // The client's id is `azp` in OpenID Connect, `appid` in older Entra ID tokens, and `cid` at Okta.
        let under_another_name =
            || ["azp", "appid", "cid"].iter().find_map(|name| self.others.get(*name)?.as_str());
        match self.client_id.as_deref().or_else(under_another_name) {
            Some(client) if client_ids.iter().any(|id| id == client) => Ok(()),
            _ => {
                Err(CredentialError::Invalid("the token was issued to an application that is not known here"))
            }
        }
    }

    pub(super) fn entitlements(&self, groups_claim: &str) -> Entitlements {
        let scopes = self.scope.iter().chain(&self.scp).flat_map(Strings::all);
        Entitlements {
            scopes: scopes.flat_map(|list| list.split_ascii_whitespace()).map(str::to_owned).collect(),
            roles: self.names_in("roles"),
            groups: self.names_in(groups_claim),
        }
    }

    /// Whether the issuer omitted this claim and says where to fetch it, as Entra ID does for over 200 groups.
    pub(super) fn leaves_out(&self, claim: &str) -> bool {
        self.others.get("_claim_names").is_some_and(|names| names.get(claim).is_some())
    }

    /// `claim` is a claim's whole name, which may hold dots, or else a path such as `realm_access.roles`.
    fn names_in(&self, claim: &str) -> Vec<String> {
        let by_path = || {
            let mut path = claim.split('.');
            let first = self.others.get(path.next()?)?;
            path.try_fold(first, |value, name| value.get(name))
        };
        let names = match self.others.get(claim).or_else(by_path) {
            Some(Value::Array(names)) => names,
            name => name.map(std::slice::from_ref).unwrap_or_default(),
        };
        names.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub(super) fn time_left(&self, now: SystemTime) -> Result<Duration, CredentialError> {
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        match self.exp.unwrap_or(f64::INFINITY) - now {
            _ if self.nbf.is_some_and(|start| start > now + CLOCK_SKEW_SECONDS) => {
                Err(CredentialError::Invalid("the token is not valid yet"))
            }
            ..=0.0 => Err(CredentialError::Expired),
            seconds => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        }
    }
}

/// Ignores a trailing slash, since operators rarely know whether their issuer's name has one.
pub(super) fn same_issuer(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
}
