//! An agent that is registered while the gateway runs. It is read and checked as one in the file is, and gets none of
//! the gateway's own powers.

use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;
use url::Url;

use super::access::is_loopback;
use super::agent_table::AgentTable;
use super::document::{Document, WHOLE_TABLE};
use super::{AgentConfig, Config, ConfigError, Member, Setting, Source};
use crate::access::{AccessRules, Label};
use crate::agents::{CallsAs, RemoteSettings};
use crate::net::{AddressGuard, AllowedDestination};

/// An agent's table of settings, as JSON.
pub(crate) type Table = serde_json::Map<String, serde_json::Value>;

impl Config {
    /// Makes the agent, with the connections of `earlier` if those still fit. Nothing is called yet.
    pub(crate) fn registered_member(
        &self,
        name: &str,
        table: &Table,
        rules: &AccessRules,
        earlier: Option<&Member>,
    ) -> Result<Member, ConfigError> {
        let (member, guard) =
            (self.member_at_any_address(name, table, rules, earlier)?, self.registry_guard());
        for (key, url) in member.destinations() {
            url.host()
                .map_or(Ok(()), |host| guard.check(&host))
                .map_err(|refusal| at(key, refusal.to_string()))?;
        }
        Ok(member)
    }

    /// The agent with the keys that say where and how it is called, and no others. Those may be usable when the rest is
    /// not. It must not be called, since its addresses are not checked.
    pub(crate) fn connection_of(&self, name: &str, table: &Table, rules: &AccessRules) -> Option<Member> {
        self.member_at_any_address(name, &connection_keys(table), rules, None).ok()
    }

    fn member_at_any_address(
        &self,
        name: &str,
        table: &Table,
        rules: &AccessRules,
        earlier: Option<&Member>,
    ) -> Result<Member, ConfigError> {
        let document = Document::of_json(table)?;
        let table: AgentTable = document.parse(|_| None)?;
        if let Some((key, power)) = table.key_with_gateways_powers() {
            return Err(at(key, format!("only an agent in the settings file can use {power}")));
        }
        let mut agent = table.read(&document)?;
        if let Source::Remote(settings) = &mut agent.source {
            settings.guard = Some(self.registry_guard());
        }
        self.check_calls_as(&agent, rules).map_err(|problem| at("calls_as", problem))?;
        self.member(name, &Setting::new(agent, WHOLE_TABLE), rules, earlier)
    }

    pub(crate) fn registry_guard(&self) -> AddressGuard {
        let loopback: [IpNet; 2] =
            [IpNet::new_assert([127, 0, 0, 0].into(), 8), IpAddr::from(Ipv6Addr::LOCALHOST).into()];
        let local =
            loopback.into_iter().filter(|_| is_loopback(self.listen.value)).map(AllowedDestination::Network);
        let allowed = self.registry.iter().flat_map(|registry| registry.allow.iter().cloned());
        AddressGuard::new(allowed.chain(local), "[registry] allow")
    }

    /// Whether the operator has said that a registered agent may have this caller as its `calls_as`.
    pub(crate) fn offers_caller(&self, caller: &str) -> bool {
        self.registry.as_ref().is_some_and(|registry| registry.calls_as.names(caller))
    }

    /// A caller that the file, an identity provider or a certificate defines is somebody else's.
    fn check_calls_as(&self, agent: &AgentConfig, rules: &AccessRules) -> Result<(), String> {
        let calls_as @ CallsAs::Caller(caller) = &agent.policy.calls_as else { return Ok(()) };
        if let Some((other, _)) = self.agents.iter().find(|(_, it)| it.value.policy.calls_as == *calls_as) {
            return Err(format!("{caller:?} is the caller of the agent {other}"));
        }
        let exists = rules.has_key_of(caller) || Label::try_from(caller.to_string()).is_err();
        match exists && !self.offers_caller(caller) {
            true => Err(format!(
                "{caller:?} may be someone else's caller; name a new one and create a key for it, or have the gateway's operator put it in `[registry] calls_as`"
            )),
            false => Ok(()),
        }
    }
}

impl Member {
    /// See [`RemoteSettings::base_urls`].
    pub(crate) fn base_urls(&self) -> Vec<(&'static str, Url)> {
        self.remote_settings().map(RemoteSettings::base_urls).unwrap_or_default()
    }

    /// Every URL that the gateway calls for it, with its key in the settings.
    pub(crate) fn destinations(&self) -> Vec<(&'static str, Url)> {
        let files = self.hosted.policy.serve_files.prefixes().iter().map(|url| ("serve_files", url.clone()));
        self.remote_settings().into_iter().flat_map(RemoteSettings::destinations).chain(files).collect()
    }
}

/// The part of an agent's table that a former address needs.
pub(crate) fn connection_keys(table: &Table) -> Table {
    const KEYS: [&str; 7] =
        ["url", "endpoint", "binding", "headers", "oauth", "forward_headers", "session_header"];
    KEYS.into_iter().filter_map(|key| Some((key.to_owned(), table.get(key)?.clone()))).collect()
}

fn at(key: &str, problem: String) -> ConfigError {
    ConfigError { place: key.to_owned(), problem }
}
