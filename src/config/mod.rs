//! The gateway's settings: defaults, then the file, then flags or library calls.

mod access;
mod document;
mod file;
mod values;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use crate::access::{Allow, Rules, Secret, Settings as AccessSettings};
use crate::agents::{Agent, Demo, Remote, RemoteSettings, Voucher};
use crate::bindings::{self, PublicUrl};
use crate::engine::{self, Policy, Schemas};
use crate::protocol::Binding;
use crate::push;
use crate::signing::Signer;
use crate::store::Location;

pub(crate) use values::{listen_address, nonzero_duration, store_location};

const LISTEN: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);
pub(crate) const ADMIN_LISTEN: SocketAddr = SocketAddr::new(LISTEN.ip(), 8081);
const STORE: &str = "a2a-gateway.db";

/// Who signs the tokens that name callers, when there is no `public_url`.
const ISSUER: &str = "a2a-gateway";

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

pub(crate) struct Config {
    pub listen: Setting<SocketAddr>,
    /// `None` is [`ADMIN_LISTEN`] if that is free.
    pub admin_listen: Option<Setting<SocketAddr>>,
    admin_token: Option<Secret>,
    pub public_url: Option<Setting<PublicUrl>>,
    pub access: Setting<AccessSettings>,
    pub store: Location,
    pub retention: Duration,
    pub push: push::Settings,
    pub signer: Option<Arc<Signer>>,
    default_agent: Option<Setting<String>>,
    agents: IndexMap<String, Setting<AgentConfig>>,
}

struct AgentConfig {
    source: Source,
    policy: Policy,
    offer: Vec<Binding>,
    allow: Option<Allow>,
}

enum Source {
    Remote(RemoteSettings),
    Local(Arc<dyn Agent>),
}

/// The agents, ready to be served, and who may call them.
pub(crate) struct Roster {
    pub members: Vec<Member>,
    pub default_agent: Option<String>,
    pub rules: Rules,
}

pub(crate) struct Member {
    pub hosted: engine::Hosted,
    pub offer: Vec<Binding>,
    /// The same agent, if it is not in this process.
    pub remote: Option<Arc<Remote>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: Setting::new(LISTEN, "listen"),
            admin_listen: None,
            admin_token: None,
            public_url: None,
            access: Setting::new(AccessSettings::default(), "auth"),
            store: Location::File(STORE.into()),
            retention: engine::Settings::RETENTION,
            push: push::Settings::default(),
            signer: None,
            default_agent: None,
            agents: IndexMap::new(),
        }
    }
}

impl Config {
    /// Adds a remote agent. One of that name in the file moves to `url`, and keeps its other settings.
    pub(crate) fn add_remote(&mut self, name: &str, url: String, place: &str) {
        if let Some(known) = self.agents.get_mut(name)
            && let Source::Remote(settings) = &mut known.value.source
        {
            (settings.url, settings.replicas, settings.endpoint) = (url, Vec::new(), None);
            known.place = place.to_owned();
        } else {
            let settings = RemoteSettings { url, ..RemoteSettings::default() };
            self.add(name, Source::Remote(settings), Policy::default(), place);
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
        let agent = AgentConfig { source, policy, offer: OFFER.to_vec(), allow: None };
        self.agents.insert(name.to_owned(), Setting::new(agent, place));
    }

    /// Checks the settings as a whole, and makes the agents. Nothing is opened or called yet.
    pub(crate) fn resolve(&mut self) -> Result<Roster, ConfigError> {
        let rules = self.rules()?;
        if self.agents.is_empty() {
            let schemas = Schemas::compile(Demo::artifact_schemas()).expect("the demo's schemas are valid");
            self.add(
                "demo",
                Source::Local(Arc::new(Demo::new())),
                Policy { schemas, ..Policy::default() },
                "demo",
            );
        }
        let default_agent = self.default_agent()?;
        let issuer = self.public_url.as_ref().map_or(ISSUER.to_owned(), |url| url.value.to_string());
        let voucher = |name: &str| Some(Voucher::new(self.signer.clone()?, issuer.clone(), name.to_owned()));
        let members = self.agents.drain(..).map(|(name, agent)| member(&name, agent, voucher(&name)));
        Ok(Roster { members: members.collect::<Result<_, _>>()?, default_agent, rules })
    }

    fn default_agent(&self) -> Result<Option<String>, ConfigError> {
        let names: Vec<_> = self.agents.keys().map(String::as_str).collect();
        match (&self.default_agent, &names[..]) {
            (Some(name), _) if names.contains(&&*name.value) => Ok(Some(name.value.clone())),
            (Some(name), _) => Err(name.error(format!("default_agent must be one of: {}", names.join(", ")))),
            (None, [only]) => Ok(Some((*only).to_owned())),
            (None, _) => Ok(None),
        }
    }
}

fn member(name: &str, agent: Setting<AgentConfig>, voucher: Option<Voucher>) -> Result<Member, ConfigError> {
    bindings::check_agent_name(name).map_err(|problem| agent.error(problem))?;
    let Setting { value: AgentConfig { source, policy, offer, .. }, place } = agent;
    let (agent, remote): (Arc<dyn Agent>, _) = match source {
        Source::Local(agent) => (agent, None),
        Source::Remote(settings) => {
            let unusable = |problem| ConfigError { place, problem: format!("agent {name}: {problem}") };
            let remote = Arc::new(Remote::new(settings).map_err(unusable)?.vouching(voucher));
            (remote.clone(), Some(remote))
        }
    };
    Ok(Member { hosted: engine::Hosted { name: name.into(), agent, policy }, offer, remote })
}
