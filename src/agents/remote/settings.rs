//! What an operator says about a remote agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::agents::credentials::ClientCredentials;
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
    /// The header by which the agent's platform tells sessions apart.
    pub session_header: Option<http::HeaderName>,
    /// Where the gateway gets a bearer token for the agent.
    pub oauth: Option<ClientCredentials>,
    /// A PEM file of the authorities to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// A PEM file with a client certificate, and the chain behind it.
    pub cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    pub key: Option<PathBuf>,
}
