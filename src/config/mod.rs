//! The gateway's settings: defaults, then the file, then variables, flags or library calls.

mod access;
mod address;
mod agent_table;
mod document;
mod file;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod inputs;
mod registration;
mod revision;
mod roster;
mod schema;
mod values;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::access::{AdminSettings, AgentAccess, AgentPattern, Allow, Settings as AccessSettings};
use crate::agents::{Agent, Policy, RemoteSettings};
use crate::bindings::PublicUrl;
use crate::engine::{self};
use crate::filters::Filters;
use crate::net::{AllowedDestination, Proxy};
use crate::protocol::Binding;
use crate::push;
use crate::quota::QuotaRules;
use crate::signing::Signer;
use crate::store::{Encryption, Location};

pub(crate) use address::{AddressNote, AddressSettings};
pub(crate) use inputs::Inputs;
pub(crate) use registration::{Table, connection_keys};
pub(crate) use revision::Revision;
pub(crate) use roster::{Member, Roster};
pub(crate) use schema::json_schema;
pub(crate) use values::{duration, listen_address, nonzero_duration, store_location};

pub(crate) const STARTER: &str = include_str!("starter.toml");

const LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);
pub(crate) const ADMIN_LISTEN: SocketAddr = SocketAddr::new(LISTEN.ip(), 8081);
const STORE: &str = "a2a-gateway.db";

/// It outlasts the idle time of load balancers, which would otherwise reuse a connection just as it closes. Google's
/// have the longest, at 600 s.
const IDLE_TIMEOUT: Duration = Duration::from_secs(620);

/// JSON-RPC is first, because it is the binding that every client has.
const OFFER: [Binding; 3] = [Binding::JsonRpc, Binding::Rest, Binding::Grpc];

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub(crate) struct ConfigError {
    /// A file and line, or a flag.
    place: String,
    problem: String,
}

/// A value, and where it was set. It is judged only once nothing can override it any more.
#[derive(Clone)]
pub(crate) struct Setting<T> {
    pub value: T,
    place: String,
}

impl<T> Setting<T> {
    pub(crate) fn new(value: T, place: impl Into<String>) -> Self {
        Self { value, place: place.into() }
    }

    fn error(&self, problem: impl Into<String>) -> ConfigError {
        ConfigError { place: self.place.clone(), problem: problem.into() }
    }
}

type Override = Arc<dyn Fn(&mut Config) + Send + Sync>;

/// The `[registry]` table.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct RegistrySettings {
    /// The private networks and hosts that registered agents may be at. Loopback is allowed while `listen` is on it.
    #[schemars(with = "Vec<String>")]
    allow: Vec<AllowedDestination>,
    /// Callers that a registered agent may name in `calls_as`, although they exist without it. A name may end in `*`.
    #[schemars(with = "Vec<String>")]
    calls_as: Allow,
    /// Whether callers must authenticate even before the first key is created.
    keys: bool,
}

#[derive(Clone)]
pub(crate) struct Config {
    pub listen: Setting<SocketAddr>,
    /// `None` is [`ADMIN_LISTEN`] if that is free.
    pub admin_listen: Option<Setting<SocketAddr>>,
    pub admin: Setting<AdminSettings>,
    pub public_url: Option<Setting<PublicUrl>>,
    pub access: Setting<AccessSettings>,
    pub store: Location,
    /// The URL of the folder or bucket for files.
    pub files: Option<String>,
    pub encryption: Encryption,
    pub quotas: QuotaRules,
    /// The `for` of each.
    quota_holders: Vec<Setting<Allow>>,
    pub filters: Filters,
    /// Each entry of their `agents`.
    filtered_agents: Vec<Setting<AgentPattern>>,
    pub retention: Option<Duration>,
    pub shutdown_delay: Duration,
    pub drain: Duration,
    /// For clients' connections.
    pub idle_timeout: Duration,
    pub proxy: Proxy,
    pub push: push::Settings,
    pub signer: Option<Arc<Signer>>,
    pub default_agent: Option<Setting<String>>,
    agents: IndexMap<String, Setting<AgentConfig>>,
    registry: Option<RegistrySettings>,
    /// Whether a key has ever been created in the store. Revoking the last one must not let everybody in.
    pub has_stored_keys: bool,
    /// Whether the demo stands in for agents that were not given.
    is_demo: bool,
    pub file: Option<PathBuf>,
    /// Whether the file sets nothing.
    is_blank: bool,
    /// The file, and those that it names.
    pub inputs: Inputs,
    overrides: Vec<Override>,
}

#[derive(Clone)]
struct AgentConfig {
    source: Source,
    policy: Policy,
    offer: Vec<Binding>,
    access: AgentAccess,
}

#[derive(Clone)]
enum Source {
    Remote(Box<RemoteSettings>),
    Local(Arc<dyn Agent>),
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: Setting::new(LISTEN, "listen"),
            admin_listen: None,
            admin: Setting::new(AdminSettings::default(), "admin"),
            public_url: None,
            access: Setting::new(AccessSettings::default(), "auth"),
            store: Location::File(STORE.into()),
            files: None,
            encryption: Encryption::default(),
            quotas: QuotaRules::default(),
            quota_holders: Vec::new(),
            filtered_agents: Vec::new(),
            filters: Filters::default(),
            retention: None,
            shutdown_delay: Duration::ZERO,
            drain: engine::Settings::default().drain,
            idle_timeout: IDLE_TIMEOUT,
            proxy: Proxy::default(),
            push: push::Settings::default(),
            signer: None,
            default_agent: None,
            agents: IndexMap::new(),
            registry: None,
            has_stored_keys: false,
            is_demo: false,
            file: None,
            is_blank: true,
            inputs: Inputs::default(),
            overrides: Vec::new(),
        }
    }
}

impl Config {
    /// Makes a change that stands above the file, now and after every reload.
    pub(crate) fn overrule(&mut self, change: impl Fn(&mut Self) + Send + Sync + 'static) {
        change(self);
        self.overrides.push(Arc::new(change));
    }

    /// Adds a remote agent. One of that name in the file moves to `url`, and keeps its other settings.
    pub(crate) fn add_remote(&mut self, name: &str, url: String, place: &str) {
        if let Some(known) = self.agents.get_mut(name)
            && let Source::Remote(settings) = &mut known.value.source
        {
            (settings.url, settings.replicas, settings.endpoint) = (url, Vec::new(), None);
            settings.weights.clear();
            known.place = place.to_owned();
        } else {
            let settings = RemoteSettings { url, ..RemoteSettings::default() };
            self.add(name, Source::Remote(settings.into()), Policy::default(), place);
        }
    }

    /// Adds another server to a remote agent that has been added.
    pub(crate) fn add_replica(&mut self, name: &str, url: String) {
        if let Some(Source::Remote(settings)) = self.agents.get_mut(name).map(|agent| &mut agent.value.source)
        {
            settings.replicas.push(url);
        }
    }

    pub(crate) fn add_local(&mut self, name: &str, agent: Arc<dyn Agent>) {
        self.add(name, Source::Local(agent), Policy::default(), "agent");
    }

    fn add(&mut self, name: &str, source: Source, policy: Policy, place: &str) {
        let agent = AgentConfig { source, policy, offer: OFFER.to_vec(), access: AgentAccess::default() };
        self.agents.insert(name.to_owned(), Setting::new(agent, place));
    }
}
