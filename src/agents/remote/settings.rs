//! What an operator says about a remote agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::protocol::Binding;

/// Where a remote agent is, and what it needs from its callers.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct RemoteSettings {
    /// The agent's base URL, or its card's own URL.
    pub url: String,
    /// The URLs of its other replicas.
    pub replicas: Vec<String>,
    /// Where calls go, as `host:port` or a URL. By default `url` and the card decide.
    pub endpoint: Option<String>,
    /// The binding to use. By default the card decides.
    pub binding: Option<Binding>,
    /// Sent with every request, the card's included.
    pub headers: BTreeMap<String, String>,
    /// Where the gateway gets a bearer token for the agent.
    pub oauth: Option<ClientCredentials>,
    /// A PEM file of the authorities to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// A PEM file with a client certificate, and the chain behind it.
    pub cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    pub key: Option<PathBuf>,
}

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
