//! What an operator says about where the gateway gets its tokens for an agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

/// The gateway as an OAuth2 client (RFC 6749, section 4.4).
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `token_url`, a `client_id` and a `client_secret`")]
pub(crate) struct ClientCredentials {
    /// The provider's token endpoint. Plain `http` is for loopback only.
    pub token_url: String,
    /// The gateway's name at the provider.
    pub client_id: String,
    /// Its password there.
    pub client_secret: String,
    /// Whether those two go in the form, for a provider that takes no Basic authentication.
    #[serde(default)]
    pub secret_in_body: bool,
    /// The scopes to ask for.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Further fields of the form, such as `audience` or `resource`.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// A PEM file of the authorities to trust for the provider, in place of the system's.
    pub ca: Option<PathBuf>,
}
