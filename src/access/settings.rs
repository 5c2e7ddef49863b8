//! The `[auth]`, `[limits]` and `[cors]` tables.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use http::HeaderName;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use super::identity::Label;
use super::secret_hash::{SecretHash, digest};
use super::tokens::ProviderUrl;
use crate::protocol::limits::{DELEGATION_DEPTH, DELEGATION_TASKS, IN_FLIGHT, MESSAGE_SIZE};
use crate::quota::limiter::{Rate, read_rate};
use crate::task::Entitlements;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Auth {
    /// Serves callers that have no credentials.
    pub anonymous: bool,
    /// Where API keys are looked for: `header:NAME`, `query:NAME` or `cookie:NAME`.
    #[schemars(with = "Option<Vec<String>>", extend("default" = ["header:X-API-Key"]))]
    pub(super) api_key_in: Option<Vec<KeyPlace>>,
    /// API keys, which also work as bearer tokens.
    pub(super) keys: Vec<Key>,
    /// Issuers of JWTs.
    pub(super) jwt: Vec<Jwt>,
    /// The provider that is asked about opaque tokens.
    // Only one, since a token that nobody knows would otherwise be shown to every provider.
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

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenKey")]
#[schemars(with = "WrittenKey")]
pub(super) struct Key {
    pub caller: Label,
    pub digest: SecretHash,
    pub entitlements: Entitlements,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `caller` and a `key`")]
struct WrittenKey {
    /// The caller that the key stands for.
    caller: Label,
    /// The key itself. Give this or `sha256`.
    key: Option<Secret>,
    /// The key's hash, in hex.
    sha256: Option<String>,
    /// The scopes that the caller holds.
    #[serde(default)]
    scopes: Vec<String>,
    /// The groups that the caller is in.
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

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields, expecting = "a table with an `issuer` and an `audience`")]
pub(super) struct Jwt {
    /// The issuer's URL, as in its tokens.
    pub issuer: ProviderUrl,
    /// The audience that a token must name. Give this, `client_ids` or both.
    pub audience: Option<String>,
    /// The applications whose access tokens are taken, even if those name no audience.
    #[serde(default)]
    pub client_ids: Vec<String>,
    /// Stands for the provider's URL in callers' names.
    pub name: Option<Label>,
    /// The claim that lists a caller's groups: its name, or a path with dots.
    #[schemars(extend("default" = "groups"))]
    pub groups_claim: Option<String>,
    /// Where its keys are. Otherwise OpenID Connect discovery finds them.
    pub jwks_url: Option<ProviderUrl>,
    /// A file with its keys, which are then not fetched.
    pub jwks_file: Option<PathBuf>,
    /// A file with a bearer token for fetching its keys.
    pub jwks_token_file: Option<PathBuf>,
    /// A PEM file of the authorities to trust for the issuer.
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

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `url`, client credentials and an `audience`")]
pub(super) struct Introspection {
    /// Its introspection endpoint.
    pub url: ProviderUrl,
    /// The gateway's name at the provider.
    pub client_id: String,
    /// Its password there.
    pub client_secret: Secret,
    /// The audience that a token must name. `*` leaves that to the provider.
    pub audience: String,
    /// Stands for the provider's URL in callers' names.
    pub name: Option<Label>,
    /// The claim that lists a caller's groups: its name, or a path with dots.
    #[schemars(extend("default" = "groups"))]
    pub groups_claim: Option<String>,
    /// Where clients get tokens, for the card.
    pub token_url: Option<ProviderUrl>,
}

/// A key or password. It has no `Debug`, so it cannot slip into a log.
#[derive(Clone, JsonSchema)]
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
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Limits {
    /// The steady rate of requests. Otherwise there is no limit.
    #[serde(deserialize_with = "read_rate")]
    #[schemars(range(min = 1e-5, max = 1e9))]
    requests_per_second: Option<f64>,
    /// How many requests can be saved up. Otherwise a second's worth.
    burst: Option<NonZeroU32>,
    /// Tasks that are being worked on.
    #[schemars(extend("default" = 10000))]
    pub open_tasks: Option<usize>,
    /// Open streams.
    #[schemars(extend("default" = 10000))]
    pub streams: Option<usize>,
    /// The size of a request, up to `512MiB`.
    #[serde(deserialize_with = "size::<_, 512>")]
    #[schemars(with = "String", extend("default" = "32MiB"))]
    pub message_size: usize,
    /// The memory for all the large requests, replies and reads that the gateway holds at once.
    #[serde(deserialize_with = "size::<_, { 1 << 20 }>")]
    #[schemars(with = "String", extend("default" = "256MiB"))]
    pub in_flight: usize,
    /// Levels of delegated tasks below one root task.
    // A path of more than 100 would not fit an entry of PostgreSQL's indexes.
    #[serde(deserialize_with = "count::<_, 100>")]
    #[schemars(range(max = 100))]
    pub delegation_depth: usize,
    /// Delegated tasks below one root task.
    // A cancel reads them all at once.
    #[serde(deserialize_with = "count::<_, 100_000>")]
    #[schemars(range(max = 100_000))]
    pub delegation_tasks: usize,
    /// Wrong credentials from one address.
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

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Cors {
    /// Their origins, such as `https://app.example.com`.
    #[schemars(with = "Vec<String>")]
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
