//! Puts the store's changes, and a reloaded settings file, into effect on this node.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::sleep;

use super::state::{Registration, Registry, State, Unusable};
use super::stored::{StoredAddress, StoredAgent};
use crate::access::Access;
use crate::agents::CardStore;
use crate::bindings::Service;
use crate::config::{Config, Member, Roster, Table};
use crate::engine::{AgentFinder, Engine};
use crate::store::{self, DocumentKind, EntryKind, RegistryEntry, Store, Version};

/// How often a node of a cluster asks the store for changes.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Entries that are read at once.
const PAGE: usize = 5000;

impl Registry {
    /// Serves the agents of the file, and all that the store has. `access` has the rules that came with `members`.
    pub(crate) async fn open(
        config: Config,
        members: Vec<Member>,
        engine: Engine,
        access: Arc<Access>,
        service: Arc<Service>,
    ) -> store::Result<Arc<Self>> {
        let state = State {
            config: config.into(),
            in_file: Default::default(),
            registered: Default::default(),
            removed: HashMap::new(),
            addresses: HashMap::new(),
            recorded: Default::default(),
            version: 0,
        };
        let registry = Arc::new(Self {
            engine,
            access,
            service,
            state: state.into(),
            applying: Default::default(),
            editing: Default::default(),
            may_be_behind: Default::default(),
            has_new_addresses: Default::default(),
        });
        registry.serve_file(&mut registry.state.write(), members);
        registry.catch_up().await?;
        // A store that takes no writes stops no gateway, and this is tried again.
        _ = registry.record_addresses_in_file().await;
        let finder: Arc<dyn AgentFinder> = registry.clone();
        registry.engine.finder.get_or_init(|| Arc::downgrade(&finder));
        Ok(registry)
    }

    /// Follows the store, and watches the former addresses. It never returns.
    pub(crate) async fn run(self: Arc<Self>) {
        tokio::join!(self.follow_store(), self.watch_addresses());
    }

    /// Takes the settings of a file that has been read again.
    pub(crate) async fn adopt(&self, config: Config, roster: Roster) {
        let applying = self.applying.lock().await;
        // The first key may have come while the file was read.
        match self.config().has_stored_keys && !config.has_stored_keys {
            true => self.require_keys(config).await,
            false => self.switch_to(config, roster).await,
        }
        drop(applying);
        // If this fails, it is tried again.
        _ = self.record_addresses_in_file().await;
    }

    /// Applies every change that the store had when this was called.
    pub(super) async fn catch_up(&self) -> store::Result<()> {
        let _applying = self.applying.lock().await;
        loop {
            let after = self.state.read().version;
            let changes = self.engine.store().entries().changes(after, PAGE).await?;
            let is_last_page = changes.len() < PAGE;
            // First, since an agent's `allow` is unusable while nobody authenticates.
            if !self.config().has_stored_keys && changes.iter().any(|(_, entry)| entry.kind == EntryKind::Key)
            {
                self.require_keys(Config::clone(&self.config())).await;
            }
            for (version, entry) in changes {
                self.apply(version, entry);
                self.state.write().version = version;
                tokio::task::coop::consume_budget().await;
            }
            if is_last_page {
                return Ok(());
            }
        }
    }

    /// Stores an entry and puts it into effect. `None` if another of its kind has changed after `last_seen`.
    pub(super) async fn write(
        &self,
        entry: RegistryEntry,
        last_seen: Option<Version>,
    ) -> store::Result<Option<Version>> {
        let written = self.engine.store().entries().put(entry, last_seen).await;
        // What is stored takes effect, even if it cannot be read back just now.
        if written.is_err() || self.catch_up().await.is_err() {
            self.may_be_behind.notify_one();
        }
        written
    }

    async fn follow_store(&self) {
        let mut is_failing = false;
        loop {
            // Nobody else writes to a store that this gateway has to itself.
            if !is_failing && self.engine.store().cluster().is_none() {
                self.may_be_behind.notified().await;
            }
            sleep(POLL_INTERVAL).await;
            let outcome = self.catch_up().await;
            if let (Err(error), false) = (&outcome, is_failing) {
                tracing::warn!(%error, "cannot read changes to the registry; its agents and keys stay as they are");
            }
            is_failing = outcome.is_err();
        }
    }

    fn apply(&self, version: Version, RegistryEntry { kind, name, content }: RegistryEntry) {
        match kind {
            EntryKind::Agent => self.apply_agent(name.into(), version, &content),
            EntryKind::Address => self.apply_address(&name, version, &content),
            EntryKind::Key => self.apply_key(&name, &content),
        }
    }

    fn apply_agent(&self, name: Arc<str>, version: Version, content: &[u8]) {
        let state = &mut *self.state.write();
        let settings = match serde_json::from_slice(content) {
            Ok(StoredAgent::Registered { settings }) => settings,
            Ok(StoredAgent::Removed(removal)) => {
                if state.registered.remove(&name).is_some() && !state.in_file.contains_key(&name) {
                    self.service.remove_agent(&name);
                }
                state.removed.insert(name, (version, removal));
                return;
            }
            // These settings are refused like any others, so the agent is listed, and can be replaced or removed.
            Err(_) => Table::new(),
        };
        state.removed.remove(&name);
        self.serve_registered(state, name, version, settings.into());
    }

    fn apply_address(&self, name: &str, version: Version, content: &[u8]) {
        let (agent, address) = name.split_once(' ').unwrap_or((name, ""));
        let state = &mut *self.state.write();
        let known = state.addresses.entry(agent.into()).or_default();
        known.in_use.remove(address);
        match serde_json::from_slice(content) {
            Ok(StoredAddress::Forgotten) | Err(_) => _ = known.stored.remove(address),
            Ok(stored) => _ = known.stored.insert(address.to_owned(), (version, stored)),
        }
        // This may show that another node's file has taken the name.
        self.serve_again(state, agent);
        self.has_new_addresses.notify_one();
    }

    /// From the first key on, callers must authenticate, as they must once the file has one.
    async fn require_keys(&self, mut config: Config) {
        config.has_stored_keys = true;
        match config.resolve(&self.members_in_file()) {
            Ok(mut roster) => {
                roster.rules.inherit(&self.access.rules());
                self.switch_to(config, roster).await;
            }
            Err(error) => tracing::error!(%error, "the registered keys cannot be used"),
        }
    }

    /// A registered agent depends on the file too: on the allowed networks, the signing key and the limits.
    async fn switch_to(&self, config: Config, roster: Roster) {
        let registered: Vec<_> = {
            let state = &mut *self.state.write();
            state.config = config.into();
            self.access.reconfigure(roster.rules);
            self.serve_file(state, roster.members);
            state.registered.keys().cloned().collect()
        };
        for name in registered {
            self.serve_again(&mut self.state.write(), &name);
            tokio::task::coop::consume_budget().await;
        }
    }

    fn serve_file(&self, state: &mut State, members: Vec<Member>) {
        let by_name = members.into_iter().map(|member| (member.hosted.name.clone(), member));
        for (name, old) in std::mem::replace(&mut state.in_file, by_name.collect()) {
            if !state.in_file.contains_key(&name) {
                self.service.remove_agent(&name);
            }
            let known = state.addresses.entry(name).or_default();
            known.left_file.extend(old.settings_by_address());
            known.in_use.clear();
        }
        state.in_file.values().for_each(|member| self.serve(member));
        self.has_new_addresses.notify_one();
    }

    fn serve_again(&self, state: &mut State, name: &str) {
        if let Some((name, Registration { version, settings, .. })) = state.registered.get_key_value(name) {
            let (name, version, settings) = (name.clone(), *version, settings.clone());
            self.serve_registered(state, name, version, settings);
        }
    }

    fn serve_registered(&self, state: &mut State, name: Arc<str>, version: Version, settings: Arc<Table>) {
        let earlier = state.registered.remove(&name).map(|registration| registration.member);
        let (earlier_member, earlier_problem) = match &earlier {
            Some(member) => (member.as_ref().ok(), member.as_ref().err()),
            None => (None, None),
        };
        let member =
            match state.config.registered_member(&name, &settings, &self.access.rules(), earlier_member) {
                Ok(member) if has_lost_name(state, &member, version) => Err(Unusable::NameWasTaken),
                Ok(member) => Ok(member),
                Err(error) => Err(Unusable::Invalid(error.to_string())),
            };
        match &member {
            _ if state.in_file.contains_key(&name) => {
                tracing::warn!(
                    agent = &*name,
                    "the settings file has this agent, so its registration is not used"
                );
            }
            Ok(member) => self.serve(member),
            Err(problem) if Some(problem) == earlier_problem => {}
            Err(problem) => {
                self.service.disable_agent(&name);
                tracing::error!(agent = &*name, %problem, "a registered agent is disabled, and its open tasks wait");
            }
        }
        if let Some(known) = state.addresses.get_mut(&name) {
            known.in_use.clear();
            self.has_new_addresses.notify_one();
        }
        state.registered.insert(name, Registration { version, settings, member });
    }

    fn serve(&self, Member { hosted, access, offer, remote, .. }: &Member) {
        if let Some(remote) = remote {
            let store = self.engine.store().clone();
            remote.keep_card_in(Arc::new(CardDocument { store, agent: hosted.name.clone() }));
        }
        self.service.put_agent(hosted, access.clone(), offer.clone());
    }
}

/// Whether another agent, in some node's file, has had tasks under this name since `member` was registered.
fn has_lost_name(state: &State, member: &Member, registered: Version) -> bool {
    let is_own = |address| member.addresses().any(|(own, _)| own == address);
    !state.addresses_in_files(&member.hosted.name, registered).all(is_own)
}

/// Keeps a remote agent's last good card in the store.
struct CardDocument {
    store: Arc<dyn Store>,
    agent: Arc<str>,
}

#[async_trait]
impl CardStore for CardDocument {
    async fn load(&self) -> Option<Vec<u8>> {
        self.store.document(DocumentKind::Card, &self.agent).await.ok()?
    }

    async fn save(&self, content: Vec<u8>) {
        if let Err(error) = self.store.put_document(DocumentKind::Card, &self.agent, content).await {
            tracing::warn!(agent = &*self.agent, %error, "the agent's card was not stored");
        }
    }
}
