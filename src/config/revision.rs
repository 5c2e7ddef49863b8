//! Reads the file again for a gateway that is running.

use super::{Config, ConfigError, Member, Roster};
use crate::access::AccessRules;

/// Settings that can take over from those in use.
pub(crate) struct Revision {
    pub config: Config,
    pub roster: Roster,
    /// The keys that have changed in the file, and keep their old values until a restart.
    pub postponed: Vec<&'static str>,
}

impl Config {
    /// `members` and `rules` are those in use. Blocks.
    ///
    /// A file that was cut short can still be valid, so what only makes sense on purpose needs a restart.
    pub(crate) fn revise(&self, members: &[Member], rules: &AccessRules) -> Result<Revision, ConfigError> {
        let path = self.file.as_deref().ok_or_else(|| self.listen.error("there is no settings file"))?;
        let mut config = Self::load(path)?;
        self.overrides.iter().for_each(|change| change(&mut config));
        (config.overrides, config.has_stored_keys) = (self.overrides.clone(), self.has_stored_keys);

        let refuse = |why: &str| {
            let problem = format!("{why}; if that is meant, restart the gateway");
            Err(ConfigError { place: path.display().to_string(), problem })
        };
        if config.is_blank && !self.is_blank {
            return refuse("the file is empty");
        }
        if config.agents.is_empty() {
            if !self.is_demo && !self.agents.is_empty() {
                return refuse("no agent is left");
            }
            if self.is_demo && config.registry.is_none() {
                (config.agents, config.is_demo) = (self.agents.clone(), true);
            }
        }
        if !config.admin.value.has_credentials() && self.admin.value.has_credentials() {
            return refuse("no admin token or user is left");
        }
        if config.filters.is_empty() && !self.filters.is_empty() {
            return refuse("no filter is left");
        }
        for (name, old) in &self.agents {
            let Some(new) = config.agents.get(name) else { continue };
            let is_lost = |(key, _): &(&str, _)| new.value.access.lists().all(|(kept, _)| kept != *key);
            if let Some((key, _)) = old.value.access.lists().find(is_lost) {
                return refuse(&format!(
                    "the agent {name} has lost its `{key}`, so every caller could use it"
                ));
            }
        }
        if config.access.value.tls.is_some() != rules.tls.is_some()
            || config.admin.value.tls.is_some() != rules.admin.tls.is_some()
        {
            return refuse("TLS would be turned on or off");
        }

        // First, so that access is judged for the addresses that are really open.
        let postponed = config.keep_fixed(self);
        let mut roster = config.resolve(members)?;
        if roster.rules.is_local() && rules.authenticates() {
            return refuse("no way to authenticate is left, so every caller would be let in");
        }
        roster.rules.inherit(rules);
        Ok(Revision { config, roster, postponed })
    }

    /// Takes from `running` what cannot change, and names what differed.
    fn keep_fixed(&mut self, running: &Self) -> Vec<&'static str> {
        let admin = |config: &Self| config.admin_listen.as_ref().map(|address| address.value);
        let differences = [
            ("listen", self.listen.value != running.listen.value),
            ("admin.listen", admin(self) != admin(running)),
            ("store", self.store != running.store),
            ("files", self.files != running.files),
            ("encryption_keys", self.encryption != running.encryption),
            ("proxy", self.proxy != running.proxy),
            ("idle_timeout", self.idle_timeout != running.idle_timeout),
        ];
        self.listen = running.listen.clone();
        self.admin_listen = running.admin_listen.clone();
        self.store = running.store.clone();
        self.files.clone_from(&running.files);
        self.encryption = running.encryption.clone();
        (self.proxy, self.idle_timeout) = (running.proxy.clone(), running.idle_timeout);
        differences.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }
}
