//! An address that has left an agent's settings serves its open tasks until they end.
//!
//! The store has an entry for each such address. When a node takes up a task there, the engine asks for the agent at
//! that address, which is made from the entry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use tokio::time::{sleep, timeout};

use super::state::{Registry, State};
use super::stored::StoredAddress;
use crate::agents::{HostedAgent, url_of_endpoint};
use crate::config::{AddressSettings, Member};
use crate::engine::AgentFinder;
use crate::protocol::{self, Error};
use crate::store::{self, RegistryEntry};

/// How often the tasks at former addresses are counted while there are some, and otherwise.
const BUSY_INTERVAL: Duration = Duration::from_secs(2);
const IDLE_INTERVAL: Duration = Duration::from_secs(60);

const WRITES_AT_ONCE: usize = 32;

/// One address of an agent, for its operator.
pub(crate) struct AddressUse {
    pub url: String,
    pub weight: Option<u32>,
    /// Whether it has left the settings.
    pub is_former: bool,
    /// On all nodes. `None` if they could not be counted.
    pub open_tasks: Option<u64>,
}

#[async_trait]
impl AgentFinder for Registry {
    async fn find(&self, name: &str, endpoint: &str) -> protocol::Result<Option<Arc<HostedAgent>>> {
        // The task may come from a node that has seen a change which this one has not.
        self.catch_up().await?;
        let (secret, address) = (self.engine.storage().secret().await?, url_of_endpoint(endpoint));
        let state = &mut *self.state.write();
        let Some(current) = state.member(name) else {
            return match state.registered.contains_key(name) {
                true => Err(Error::unavailable("the agent is disabled until its registration is corrected")),
                false => Ok(None),
            };
        };
        if endpoint.is_empty() || current.hosted.agent.is_at(endpoint) {
            return Ok(Some(current.hosted.clone()));
        }
        if let Some(hosted) = state.addresses.get(name).and_then(|known| known.in_use.get(address)) {
            return Ok(Some(hosted.clone()));
        }
        let settings = self.former_settings(state, current, address, secret);
        let Some(hosted) = settings.and_then(|it| state.config.at_former_address(&current.hosted, it).ok())
        else {
            return Ok(None);
        };
        state.addresses.entry(name.into()).or_default().in_use.insert(address.to_owned(), hosted.clone());
        Ok(Some(hosted))
    }
}

impl Registry {
    /// The addresses that each of these agents has, and the former ones that still have open tasks.
    pub(crate) async fn addresses(
        &self,
        agents: &[Arc<str>],
        wait: Duration,
    ) -> HashMap<Arc<str>, Vec<AddressUse>> {
        let counts = timeout(wait, self.open_tasks(agents)).await.ok().and_then(Result::ok);
        let state = self.state.read();
        let of_agent = |name: &Arc<str>| {
            let current = state.member(name).into_iter().flat_map(Member::addresses);
            let current = current.map(|(url, weight)| (url, weight, false));
            let all = current.chain(state.former_addresses(name).map(|url| (url, None, true)));
            let uses = all.map(|(url, weight, is_former)| {
                let count =
                    |counts: &HashMap<_, u64>| counts.get(&(name.to_string(), url.to_owned())).copied();
                let open_tasks = counts.as_ref().map(|counts| count(counts).unwrap_or(0));
                AddressUse { url: url.to_owned(), weight, is_former, open_tasks }
            });
            (name.clone(), uses.filter(|it| !it.is_former || it.open_tasks != Some(0)).collect())
        };
        agents.iter().map(of_agent).collect()
    }

    /// Whether the agent has, or has had, more than one address.
    pub(crate) fn has_several_addresses(&self, name: &str) -> bool {
        let state = self.state.read();
        let current = state.member(name).into_iter().flat_map(Member::addresses);
        current.count() + state.former_addresses(name).count() > 1
    }

    /// Records the file's addresses, logs how many tasks remain at former ones, and forgets those that have none.
    pub(super) async fn watch_addresses(&self) {
        let mut remaining = HashMap::new();
        loop {
            let round = async {
                self.record_addresses_in_file().await?;
                self.count_remaining(&mut remaining).await?;
                self.forget_unused_addresses(&remaining).await
            };
            let is_done = round.await.is_ok() && remaining.is_empty();
            sleep(BUSY_INTERVAL).await;
            if is_done {
                _ = timeout(IDLE_INTERVAL, self.has_new_addresses.notified()).await;
            }
        }
    }

    /// The file may change while no gateway runs, so each address is recorded while it is still there.
    pub(super) async fn record_addresses_in_file(&self) -> store::Result<()> {
        let (secret, config) = (self.engine.storage().secret().await?, self.config());
        // Two nodes whose files differ must not replace each other's entries for ever.
        if self.state.read().recorded.upgrade().is_some_and(|recorded| Arc::ptr_eq(&recorded, &config)) {
            return Ok(());
        }
        let entries = self.state.read().unrecorded_addresses(secret);
        let store = self.engine.store().entries();
        for some in entries.chunks(WRITES_AT_ONCE) {
            try_join_all(some.iter().map(|entry| store.put(entry.clone(), None))).await?;
        }
        self.state.write().recorded = Arc::downgrade(&config);
        if entries.is_empty() { Ok(()) } else { self.catch_up().await }
    }

    async fn count_remaining(&self, remaining: &mut HashMap<(String, String), u64>) -> store::Result<()> {
        let agents: Vec<_> = {
            let state = self.state.read();
            state
                .addresses
                .keys()
                .filter(|name| state.former_addresses(name).next().is_some())
                .cloned()
                .collect()
        };
        let mut counts = self.open_tasks(&agents).await?;
        let state = self.state.read();
        counts.retain(|(agent, url), _| state.former_addresses(agent).any(|former| former == url));
        for (key @ (agent, address), open_tasks) in &counts {
            if remaining.get(key) != Some(open_tasks) {
                tracing::info!(
                    agent,
                    address,
                    open_tasks,
                    "an address that has left the settings still serves its tasks"
                );
            }
        }
        for (agent, address) in remaining.keys().filter(|key| !counts.contains_key(key)) {
            if state.former_addresses(agent).any(|former| former == address) {
                tracing::info!(
                    agent,
                    address,
                    "an address that has left the settings has no open task any more"
                );
            }
        }
        *remaining = counts;
        Ok(())
    }

    /// The entry of a registered agent's address has its secrets, so it does not stay.
    async fn forget_unused_addresses(&self, remaining: &HashMap<(String, String), u64>) -> store::Result<()> {
        loop {
            let (unused, last_seen) = {
                let (state, now) = (self.state.read(), self.engine.now());
                let mut all = state
                    .addresses
                    .iter()
                    .flat_map(|(agent, it)| it.stored.iter().map(move |it| (agent, it)));
                let unused = all.find(|(agent, (address, (_, stored)))| {
                    matches!(stored, StoredAddress::Registered { keep_until, .. } if *keep_until < now)
                        && !remaining.contains_key(&(agent.to_string(), address.to_string()))
                });
                (
                    unused.map(|(agent, (address, _))| StoredAddress::Forgotten.entry(agent, address)),
                    state.version,
                )
            };
            let Some(entry) = unused else { return Ok(()) };
            self.engine.store().entries().put(entry, Some(last_seen)).await?;
            self.catch_up().await?;
        }
    }

    /// By agent and URL.
    async fn open_tasks(&self, agents: &[Arc<str>]) -> store::Result<HashMap<(String, String), u64>> {
        let mut counts = HashMap::new();
        if !agents.is_empty() {
            for open in
                self.engine.store().open_tasks(agents.iter().map(ToString::to_string).collect()).await?
            {
                *counts.entry((open.agent, url_of_endpoint(&open.endpoint).to_owned())).or_default() +=
                    open.count;
            }
        }
        Ok(counts)
    }

    fn former_settings(
        &self,
        state: &State,
        current: &Member,
        address: &str,
        secret: &[u8],
    ) -> Option<AddressSettings> {
        let name = &*current.hosted.name;
        let known = state.addresses.get(name)?;
        match (known.stored.get(address), known.left_file.get(address)) {
            (Some((_, StoredAddress::Registered { settings, .. })), _) => {
                let former =
                    state.config.registered_member(name, settings, &self.access.rules(), None).ok()?;
                former
                    .settings_by_address()
                    .into_iter()
                    .find(|(it, _)| it == address)
                    .map(|(_, settings)| settings)
            }
            (_, Some(with_secrets)) => Some(with_secrets.clone()),
            (Some((_, StoredAddress::InFile(note))), None) => Some(note.settings(current, secret)),
            _ => None,
        }
    }
}

impl State {
    pub(super) fn former_addresses(&self, agent: &str) -> impl Iterator<Item = &str> {
        let (known, member) = (self.addresses.get(agent), self.member(agent));
        let all = known.into_iter().flat_map(|known| known.stored.keys()).map(String::as_str);
        all.filter(move |address| {
            member.is_none_or(|it| it.addresses().all(|(current, _)| current != *address))
        })
    }

    fn unrecorded_addresses(&self, secret: &[u8]) -> Vec<RegistryEntry> {
        let mut entries = Vec::new();
        for (name, member) in &self.in_file {
            // A registration of the same name must come to see that the file has had it since.
            let registered = self.last_registered(name);
            for (address, settings) in member.settings_by_address() {
                let note = settings.note(secret);
                match self.addresses.get(name).and_then(|known| known.stored.get(&address)) {
                    Some((version, StoredAddress::InFile(stored)))
                        if *stored == note && *version > registered => {}
                    _ => entries.push(StoredAddress::InFile(note).entry(name, &address)),
                }
            }
        }
        entries
    }
}
