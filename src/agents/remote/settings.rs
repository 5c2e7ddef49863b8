//! What an operator says about a remote agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use http::HeaderName;
use url::Url;

use super::discovery::Address;
use crate::agents::credentials::CredentialSettings;
use crate::agents::platform::Platform;
use crate::net::{AddressGuard, Proxy};
use crate::protocol::Binding;

/// Where a remote agent is, and what it needs from its callers.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct RemoteSettings {
    /// The agent's base URL, or its card's own URL.
    pub url: String,
    /// The URLs of its other replicas.
    pub replicas: Vec<String>,
    /// Shares of the new conversations, by URL. One that is missing has 1. With none, load decides.
    pub weights: BTreeMap<String, u32>,
    /// Where calls go, as `host:port` or a URL. By default `url` and the card decide.
    pub endpoint: Option<String>,
    /// The binding to use. By default the card decides.
    pub binding: Option<Binding>,
    /// Sent with every request, the card's included.
    pub headers: BTreeMap<String, String>,
    /// The header by which the agent's platform tells sessions apart, if it is not a platform that is known.
    pub session_header: Option<HeaderName>,
    /// Where the gateway gets its credentials for the agent.
    pub credentials: Option<CredentialSettings>,
    /// Whether callers' own `Authorization` is passed on.
    pub forwards_authorization: bool,
    /// Callers' headers that the agent's policy forwards, but which were never meant for this address.
    pub withheld_headers: Vec<HeaderName>,
    pub proxy: Proxy,
    /// Limits where names may lead. Whoever sets it also checks the [destinations](Self::destinations).
    pub guard: Option<AddressGuard>,
    /// A PEM file of the authorities to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// A PEM file with a client certificate, and the chain behind it.
    pub cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    pub key: Option<PathBuf>,
}

impl RemoteSettings {
    /// The URL of each replica, as it was written.
    pub(crate) fn urls(&self) -> impl Iterator<Item = &String> {
        [&self.url].into_iter().chain(&self.replicas)
    }

    /// Every URL that requests and their secrets go to, with its key in the settings.
    pub(crate) fn destinations(&self) -> Vec<(&'static str, Url)> {
        let addresses = self.urls().flat_map(|url| Address::new(url, self.endpoint.as_deref(), None));
        let mut found = Vec::new();
        for address in addresses {
            found.extend(["url", "endpoint"].into_iter().zip(address.urls().into_iter().cloned()));
        }
        if let Some(CredentialSettings::OAuth(oauth)) = &self.credentials {
            found.extend(Url::parse(&oauth.token_url).map(|url| ("oauth.token_url", url)));
        }
        found
    }

    /// The URLs at or below which the agent is, each with its key in the settings.
    pub(crate) fn base_urls(&self) -> Vec<(&'static str, Url)> {
        let addresses = self.urls().flat_map(|url| Address::new(url, self.endpoint.as_deref(), self.binding));
        addresses.flat_map(|address| ["url", "endpoint"].into_iter().zip(address.base_urls())).collect()
    }

    pub(super) fn weight_of(&self, url: &str) -> Option<u32> {
        (!self.weights.is_empty()).then(|| self.weights.get(url).copied().unwrap_or(1))
    }

    pub(crate) fn session_header(&self) -> Option<HeaderName> {
        self.session_header.clone().or_else(|| self.platform()?.session_header())
    }

    /// Cloud Run under a domain of the company's own shows only in the credentials.
    pub(super) fn has_hidden_instances(&self) -> bool {
        self.platform().is_some_and(Platform::hides_instances)
            || matches!(self.credentials, Some(CredentialSettings::Google(_)))
    }

    /// What to do when the agent refuses the gateway's credentials.
    pub(super) fn advice_on_credentials(&self) -> &'static str {
        use {CredentialSettings::*, Platform::*};
        match (&self.credentials, self.platform()) {
            (Some(Aws(_)), _) => {
                "check `region` in the agent's `aws` table, and that the gateway's identity may call it; AgentCore asks for bedrock-agentcore:InvokeAgentRuntime and bedrock-agentcore:GetAgentCard"
            }
            (Some(Google(_)), Some(AgentEngine)) => {
                "give the gateway's service account roles/aiplatform.user, and leave `audience` out of the agent's `google` table"
            }
            (Some(Google(_)), _) => {
                "check `audience` in the agent's `google` table, and that the gateway's service account may call it; Cloud Run asks for roles/run.invoker"
            }
            (Some(Azure(_)), _) => {
                "check `scope` in the agent's `azure` table, and that the gateway's identity has a role on the agent"
            }
            (Some(OAuth(_)), _) => "check `scopes` and `params` in the agent's `oauth` table",
            (None, Some(AgentCore)) => "give the agent an `aws` table, or `oauth` if its runtime takes JWTs",
            (None, Some(AgentEngine | CloudRun)) => "give the agent a `google` table",
            (None, Some(Foundry)) => "give the agent an `azure` table",
            (None, None) => {
                "put credentials that it accepts in the agent's `headers`, `oauth`, `aws`, `google`, `azure` or `forward_headers`"
            }
        }
    }

    fn platform(&self) -> Option<Platform> {
        Platform::of(&self.url.parse().ok()?)
    }
}
