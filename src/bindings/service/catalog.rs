//! The agents as clients find them: by name, at an address, and with a card.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Service;
use crate::access::{AgentAccess, Pass};
use crate::agents::HostedAgent;
use crate::bindings::PublicUrl;
use crate::bindings::cards::Listing;
use crate::filters::{Direction, Filters, Screen};
use crate::protocol::{Binding, Error, ErrorKind, Result};

pub(crate) struct Settings {
    /// The address in cards. Without it, each request's own host is used.
    pub public_url: Option<PublicUrl>,
    /// The address for a request that names no host.
    pub local_url: PublicUrl,
    /// Who answers when a request names no agent.
    pub default_agent: Option<String>,
    pub filters: Filters,
}

pub(super) struct Catalog {
    agents: BTreeMap<Arc<str>, Arc<Listing>>,
    settings: Settings,
}

impl From<Settings> for Catalog {
    fn from(settings: Settings) -> Self {
        Self { agents: BTreeMap::new(), settings }
    }
}

impl Service {
    /// Takes effect for new requests, and for cards once their agents have been put again.
    pub(crate) fn reconfigure(&self, settings: Settings) {
        self.catalog.write().settings = settings;
    }

    /// Adds or replaces an agent. `offer` has the bindings in its card, in order.
    pub(crate) fn put_agent(&self, hosted: &Arc<HostedAgent>, access: AgentAccess, offer: Vec<Binding>) {
        self.engine.put_agent(hosted);
        let Catalog { agents, settings } = &mut *self.catalog.write();
        let is_default = settings.default_agent.as_deref() == Some(&*hosted.name);
        agents.insert(
            hosted.name.clone(),
            Arc::new(Listing::new(hosted.name.clone(), access, offer, is_default)),
        );
    }

    pub(crate) fn remove_agent(&self, name: &str) {
        self.catalog.write().agents.remove(name);
        self.engine.remove_agent(name);
    }

    /// Clients do not find it, and its queued messages wait.
    pub(crate) fn disable_agent(&self, name: &Arc<str>) {
        self.catalog.write().agents.remove(name);
        self.engine.disable_agent(name);
    }

    pub(super) fn input_screen(&self, agent: &str) -> Option<Screen> {
        self.catalog.read().settings.filters.screen(agent, Direction::Input)
    }

    pub(in crate::bindings) fn may_use(&self, pass: &Pass, agent: &Listing) -> bool {
        pass.may_use(&agent.name, &agent.access, |caller| self.engine.is_agents_caller(caller))
    }

    pub(in crate::bindings) fn authorize(&self, pass: &Pass, agent: &Listing) -> Result<()> {
        if self.may_use(pass, agent) { Ok(()) } else { Err(pass.refusal(&agent.name)) }
    }

    /// The scopes that give access to one agent, or to any.
    pub(in crate::bindings) fn scopes(&self, agent: Option<&str>) -> BTreeSet<String> {
        let agents = agent.map_or_else(|| self.agents(), |name| Vec::from_iter(self.agent(Some(name))));
        agents.iter().flat_map(|agent| agent.access.scopes()).map(str::to_owned).collect()
    }

    pub(in crate::bindings) fn agents(&self) -> Vec<Arc<Listing>> {
        self.catalog.read().agents.values().cloned().collect()
    }

    /// The agent of that name, or the default one.
    pub(in crate::bindings) fn agent(&self, name: Option<&str>) -> Result<Arc<Listing>> {
        let Catalog { agents, settings } = &*self.catalog.read();
        let missing =
            |what: String| Error::new(ErrorKind::AgentNotFound, what + "; GET /agents lists the agents");
        let Some(name) = name.or(settings.default_agent.as_deref()) else {
            return Err(missing("there is no default agent: name one in the path or as `tenant`".to_owned()));
        };
        agents.get(name).cloned().ok_or_else(|| missing(format!("there is no agent named {name:?}")))
    }

    /// The gateway's address for a client that asked for `host`.
    pub(crate) fn url(&self, host: Option<&str>) -> PublicUrl {
        let Settings { public_url, local_url, .. } = &self.catalog.read().settings;
        // Otherwise anyone could get the gateway's signature on a card that names a host of theirs.
        let host = host.filter(|_| !self.rules().signs_cards());
        let as_asked = || format!("{}://{}", local_url.scheme(), host?).parse().ok();
        public_url.clone().or_else(as_asked).unwrap_or_else(|| local_url.clone())
    }

    pub(super) fn addressee(&self, addressed: Option<&str>, tenant: &mut String) -> Result<Arc<Listing>> {
        let tenant = std::mem::take(tenant);
        match addressed {
            _ if tenant.is_empty() => self.agent(addressed),
            Some(name) if name != tenant => Err(Error::invalid(
                "tenant",
                format_args!("is {tenant:?}, but the request was sent to {name:?}"),
            )),
            _ => self.agent(Some(&tenant)),
        }
    }
}
