//! Judges the settings for access as a whole: nothing is exposed by accident.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{ADMIN_LISTEN, AgentConfig, Config, ConfigError};
use crate::access::{self, AccessRules, AdminRules, HostPolicy, ServerTls, TlsFiles};

const WAYS: &str = "anyone who reached the gateway could use every agent. Do one of these:
  - authenticate callers: add [[auth.keys]] (`a2a-gateway keygen` makes one), [[auth.jwt]] or tls.client_ca
  - authenticate them by the keys of `a2a-gateway keys create`: set `keys = true` under [registry]
  - serve everyone: pass --allow-anonymous, or set `anonymous = true` under [auth]";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `cert` and a `key`")]
pub(super) struct TlsTable {
    /// A PEM file with the certificate and its chain.
    cert: String,
    /// A PEM file with its private key.
    key: String,
    /// A PEM file of authorities. A certificate that one of them signed names a caller.
    client_ca: Option<String>,
}

/// Operators sign in by token, so it has no `client_ca`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `cert` and a `key`")]
pub(super) struct AdminTlsTable {
    /// A PEM file with the certificate and its chain.
    cert: String,
    /// A PEM file with its private key.
    key: String,
}

impl From<AdminTlsTable> for TlsTable {
    fn from(AdminTlsTable { cert, key }: AdminTlsTable) -> Self {
        Self { cert, key, client_ca: None }
    }
}

impl TlsTable {
    pub(super) fn load(&self, folder: &Path) -> Result<Arc<ServerTls>, String> {
        let client_ca = self.client_ca.as_ref().map(|path| folder.join(path));
        ServerTls::load(TlsFiles { cert: folder.join(&self.cert), key: folder.join(&self.key), client_ca })
            .map(Arc::new)
    }
}

impl Config {
    pub(super) fn rules(&self) -> Result<AccessRules, ConfigError> {
        let settings = access::Settings {
            takes_registered_keys: self.has_stored_keys || self.registry.as_ref().is_some_and(|it| it.keys),
            signer: self.signer.clone(),
            proxy: self.proxy.clone(),
            ..self.access.value.clone()
        };
        let rules = AccessRules::new(settings, self.host_policy(), self.admin_rules()?);
        let rules = rules.map_err(|problem| self.access.error(problem))?;

        if rules.is_local() && !is_loopback(self.listen.value) {
            let address = self.listen.value;
            return Err(self.listen.error(format!("{address} is not a loopback address, so {WAYS}")));
        }
        if let Some(url) = self.public_url.as_ref().filter(|_| rules.is_local()) {
            return Err(url.error(format!("public_url is set, so {WAYS}")));
        }
        Ok(rules)
    }

    /// The entries of `allow` and `allow_users` that no caller can match. They stop no gateway, or a key could not be
    /// revoked without a change to every list that names its caller.
    pub(crate) fn useless_entries(&self, rules: &AccessRules) -> Vec<ConfigError> {
        let has_registered_keys = rules.takes_registered_keys();
        let mut found = Vec::new();
        for (name, agent) in &self.agents {
            let problems = rules.useless_entries(&agent.value.access, has_registered_keys).into_iter();
            found.extend(problems.map(|problem| agent.error(format!("agent {name}: {problem}"))));
        }
        // With no authentication, `*` is the one nameless caller.
        for holders in self.quota_holders.iter().filter(|it| !(rules.is_local() && it.value.names(""))) {
            let problems = rules.useless_entries_of("for", &holders.value, has_registered_keys);
            found.extend(problems.into_iter().map(|problem| holders.error(problem)));
        }
        found
    }

    /// The entries of filters' `agents` that match none of these agents. A misspelt one leaves its agent unfiltered.
    pub(crate) fn unmatched_filter_entries(&self, agents: &[&str]) -> Vec<ConfigError> {
        let unmatched =
            self.filtered_agents.iter().filter(|it| !agents.iter().any(|name| it.value.matches(name)));
        unmatched
            .map(|it| it.error(format!("{:?} in this filter's `agents` matches no agent", it.value.as_str())))
            .collect()
    }

    /// Whether the file says that agents are registered while the gateway runs.
    pub(crate) fn has_registry(&self) -> bool {
        self.registry.is_some()
    }

    fn admin_rules(&self) -> Result<AdminRules, ConfigError> {
        match &self.admin_listen {
            Some(address) if !self.admin.value.has_credentials() && !is_loopback(address.value) => Err(address.error(format!(
                "{} is not a loopback address, and the admin API shows every caller's tasks: set `token` under [admin], or A2A_GATEWAY_ADMIN_TOKEN",
                address.value
            ))),
            chosen => {
                let address = chosen.as_ref().map_or(ADMIN_LISTEN, |chosen| chosen.value);
                // `public_url` is the main listener's, and a page there is foreign to this one.
                let rules = AdminRules::new(HostPolicy::new(is_loopback(address), None), &self.admin.value, &self.proxy);
                rules.map_err(|problem| self.admin.error(problem))
            }
        }
    }

    fn host_policy(&self) -> HostPolicy {
        let is_loopback = is_loopback(self.listen.value);
        match self.public_url.as_ref().map(|url| &url.value) {
            Some(url) => HostPolicy::new(is_loopback, Some(url.as_url())).with_grpc(&url.grpc_target()),
            None => HostPolicy::new(is_loopback, None),
        }
    }
}

impl AgentConfig {
    /// Fails if it does not fit the ways in which callers authenticate.
    pub(super) fn check_access(&self, rules: &AccessRules) -> Result<(), String> {
        if self.policy.exchanges_tokens && self.policy.exchanged_issuer.is_none() && rules.issuers().len() > 1
        {
            return Err("callers have tokens of several issuers: set `issuer` in `oauth`, so that its provider sees no other's".to_owned());
        }
        let ways = "add [[auth.keys]], [[auth.jwt]] or tls.client_ca, or set `keys = true` under [registry]";
        let list = self.access.lists().next().filter(|_| !rules.authenticates());
        list.map_or(Ok(()), |(key, _)| Err(format!("`{key}` needs callers with names: {ways}")))
    }
}

pub(super) fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Setting;

    #[test]
    fn only_loopback_is_open_unless_that_is_chosen() {
        let is_allowed = |text: &str, anonymous| {
            let mut config = Config { listen: Setting::new(text.parse().unwrap(), ""), ..Config::default() };
            config.access.value.auth.anonymous = anonymous;
            config.rules().is_ok()
        };
        for address in ["127.0.0.1:1", "127.8.0.1:1", "[::1]:1"] {
            assert!(is_allowed(address, false), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
            assert!(!is_allowed(address, false) && is_allowed(address, true), "{address}");
        }
    }
}
