//! The `[auth]`, `[limits]` and `[cors]` tables.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use http::HeaderName;
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use super::identity::Label;
use super::secret_hash::{SecretHash, digest};
use super::tokens::ProviderUrl;
use crate::protocol::limits::{DELEGATION_DEPTH, DELEGATION_TASKS, IN_FLIGHT, MESSAGE_SIZE};
use crate::quota::limiter::{Rate, read_rate};
use crate::task::Entitlements;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Auth {
    /// Whether callers without credentials are served.
    pub anonymous: bool,
    pub(super) api_key_in: Option<Vec<KeyPlace>>,
    pub(super) keys: Vec<Key>,
    pub(super) jwt: Vec<Jwt>,
    /// Only one, since a token that nobody knows would otherwise be shown to every provider.
    pub(super) introspection: Option<Introspection>,
}

impl Auth {
    /// Makes the paths relative to the settings. `watched` does so for the files whose change is a reason to reload.
    pub(crate) fn with_paths(mut self, watched: impl Fn(PathBuf) -> PathBuf, folder: &Path) -> Self {
        for issuer in &mut self.jwt {
            issuer.jwks_file = issuer.jwks_file.take().map(&watched);
            issuer.ca = issuer.ca.take().map(&watched);
            issuer.jwks_token_file = issuer.jwks_token_file.take().map(|file| folder.join(file));
        }
        self
    }
}

/// Where in a request an API key is looked for.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum KeyPlace {
    /// With the name as it was written, for the card.
    Header(HeaderName, String),
    Query(String),
    Cookie(String),
}

impl TryFrom<String> for KeyPlace {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let read = || {
            let (place, name) = text.split_once(':')?;
            let header = HeaderName::try_from(name).ok()?;
            match &*place.to_ascii_lowercase() {
                "header" => Some(Self::Header(header, name.to_owned())),
                "query" => Some(Self::Query(name.to_owned())),
                "cookie" => Some(Self::Cookie(name.to_owned())),
                _ => None,
            }
        };
        read().ok_or_else(|| format!("{text:?} is not \"header:NAME\", \"query:NAME\" or \"cookie:NAME\""))
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "WrittenKey")]
pub(super) struct Key {
    pub caller: Label,
    pub digest: SecretHash,
    pub entitlements: Entitlements,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `caller` and a `key`")]
struct WrittenKey {
    caller: Label,
    key: Option<Secret>,
    sha256: Option<String>,
    #[serde(default)]
    scopes: Vec<String>,
    #[serde(default)]
    groups: Vec<String>,
}

impl TryFrom<WrittenKey> for Key {
    type Error = &'static str;

    fn try_from(WrittenKey { caller, key, sha256, scopes, groups }: WrittenKey) -> Result<Self, Self::Error> {
        let digest = written_digest(key, sha256)?.ok_or("a key needs either `key` or `sha256`")?;
        Ok(Self { caller, digest, entitlements: Entitlements { scopes, groups, roles: Vec::new() } })
    }
}

/// The hash of a secret that is written as it is, or as its SHA-256.
pub(super) fn written_digest(
    secret: Option<Secret>,
    sha256: Option<String>,
) -> Result<Option<SecretHash>, &'static str> {
    match (secret, sha256) {
        (Some(secret), None) => Ok(Some(digest(secret.0.as_bytes()))),
        (None, Some(hex)) => {
            Ok(Some(*blake3::Hash::from_hex(hex.trim()).or(Err("sha256 must be 64 hex digits"))?.as_bytes()))
        }
        (None, None) => Ok(None),
        (Some(_), Some(_)) => Err("give either the secret or its `sha256`"),
    }
}

#[derive(Clone, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields, expecting = "a table with an `issuer` and an `audience`")]
pub(super) struct Jwt {
    pub issuer: ProviderUrl,
    pub audience: Option<String>,
    /// The applications whose tokens are taken, even if those name no audience. Empty for any.
    #[serde(default)]
    pub client_ids: Vec<String>,
    /// Stands for the issuer in callers' names.
    pub name: Option<Label>,
    pub groups_claim: Option<String>,
    /// Where the keys are, for an issuer without OpenID Connect discovery.
    pub jwks_url: Option<ProviderUrl>,
    /// The keys themselves, for an issuer that the gateway cannot reach.
    pub jwks_file: Option<PathBuf>,
    /// A file with a bearer token, for an issuer that shows its keys only to those who have one.
    pub jwks_token_file: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    /// Where clients get tokens, for the card.
    pub token_url: Option<ProviderUrl>,
}

impl<'de> Deserialize<'de> for Jwt {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let is_limited = |jwt: &Self| jwt.audience.is_some() || !jwt.client_ids.is_empty();
        let problem = "an issuer needs an `audience`, or `client_ids` if its tokens name none";
        Some(Self::deserialize(from)?).filter(is_limited).ok_or_else(|| D::Error::custom(problem))
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `url`, client credentials and an `audience`")]
pub(super) struct Introspection {
    pub url: ProviderUrl,
    pub client_id: String,
    pub client_secret: Secret,
    /// `*` leaves it to the provider.
    pub audience: String,
    pub name: Option<Label>,
    pub groups_claim: Option<String>,
    pub token_url: Option<ProviderUrl>,
}

/// A key or password. It has no `Debug`, so it cannot slip into a log.
#[derive(Clone)]
pub(crate) struct Secret(pub(super) String);

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // Not read as a string, since serde's own message would quote a value of another type.
        let value = serde_json::Value::deserialize(from)?;
        let text = value.as_str().ok_or_else(|| D::Error::custom("a secret must be a string"))?;
        text.parse().map_err(D::Error::custom)
    }
}

impl FromStr for Secret {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A variable that was filled from a file often ends in a newline.
        match text.trim() {
            "" => Err("a secret cannot be empty".to_owned()),
            text => Ok(Self(text.to_owned())),
        }
    }
}

/// What each caller may do.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Limits {
    #[serde(deserialize_with = "read_rate")]
    requests_per_second: Option<f64>,
    burst: Option<NonZeroU32>,
    pub open_tasks: Option<usize>,
    pub streams: Option<usize>,
    /// Bytes in a request.
    #[serde(deserialize_with = "size::<_, 512>")]
    pub message_size: usize,
    /// Bytes in the large requests of all callers together.
    #[serde(deserialize_with = "size::<_, { 1 << 20 }>")]
    pub in_flight: usize,
    /// Levels of tasks below a root. A path of more would not fit an entry of PostgreSQL's indexes.
    #[serde(deserialize_with = "count::<_, 100>")]
    pub delegation_depth: usize,
    /// Tasks below a root. A cancel reads them all at once.
    #[serde(deserialize_with = "count::<_, 100_000>")]
    pub delegation_tasks: usize,
    /// For each address.
    pub(super) failed_logins_per_minute: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            requests_per_second: None,
            burst: None,
            open_tasks: None,
            streams: None,
            message_size: MESSAGE_SIZE,
            in_flight: IN_FLIGHT,
            delegation_depth: DELEGATION_DEPTH,
            delegation_tasks: DELEGATION_TASKS,
            failed_logins_per_minute: const { NonZeroU32::new(100).unwrap() },
        }
    }
}

impl Limits {
    /// Without a `burst`, a second's worth can be saved up.
    pub(super) fn rate(&self) -> Option<Rate> {
        let rate = Rate::per_second(self.requests_per_second?);
        Some(Rate { burst: self.burst.map_or(rate.burst, NonZeroU32::get), ..rate })
    }
}

fn count<'de, D: Deserializer<'de>, const MOST: usize>(from: D) -> Result<usize, D::Error> {
    let count = usize::deserialize(from).ok().filter(|count| *count <= MOST);
    count.ok_or_else(|| D::Error::custom(format_args!("expected a whole number from 0 to {MOST}")))
}

fn size<'de, D: Deserializer<'de>, const MOST_MIB: usize>(from: D) -> Result<usize, D::Error> {
    read_size(&String::deserialize(from).unwrap_or_default(), MOST_MIB).map_err(D::Error::custom)
}

pub(crate) fn read_size(text: &str, most_mib: usize) -> Result<usize, String> {
    let read = || {
        let (number, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
        let decimal = [("b", 1), ("kb", 1000), ("mb", 1_000_000), ("gb", 1_000_000_000)];
        let mut units = decimal.into_iter().chain([("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30)]);
        let (_, bytes) = units.find(|(name, _)| unit.trim().eq_ignore_ascii_case(name))?;
        let size = number.parse::<usize>().ok()?.checked_mul(bytes)?;
        (1..=most_mib).contains(&size.div_ceil(1 << 20)).then_some(size)
    };
    read().ok_or_else(|| format!("expected a size such as \"256KiB\" or \"32MiB\", up to {most_mib} MiB"))
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Cors {
    /// The sites whose pages may call the gateway.
    pub(super) origins: Vec<Origin>,
}

/// An origin as browsers write it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Origin(pub String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_origin = |url: &Url| url.origin().is_tuple() && url.path() == "/" && !text.contains('*');
        let url = Url::parse(&text).ok().filter(is_origin);
        url.map(|url| Self(url.origin().ascii_serialization()))
            .ok_or_else(|| format!("{text:?} is not an origin such as https://app.example.com"))
    }
}
