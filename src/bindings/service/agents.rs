//! Adds, removes and finds the agents in the catalog, and checks who may use them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Service;
use super::catalog::{Catalog, Settings};
use crate::access::{Admission, AgentAccess};
use crate::agents::HostedAgent;
use crate::bindings::PublicUrl;
use crate::bindings::listing::Listing;
use crate::filters::{Direction, Screen};
use crate::protocol::{Binding, Error, ErrorKind, Result};

impl Service {
    /// Takes effect at once for new requests. A card changes at its agent's next [`put_agent`](Self::put_agent).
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

    /// Hides the agent from clients. Its queued messages wait.
    pub(crate) fn disable_agent(&self, name: &Arc<str>) {
        self.catalog.write().agents.remove(name);
        self.engine.disable_agent(name);
    }

    pub(super) fn input_screen(&self, agent: &str) -> Option<Screen> {
        self.catalog.read().settings.filters.screen(agent, Direction::Input)
    }

    pub(in crate::bindings) fn may_use(&self, admission: &Admission, agent: &Listing) -> bool {
        admission.may_use(&agent.name, &agent.access, |caller| self.engine.is_agents_caller(caller))
    }

    pub(in crate::bindings) fn authorize(&self, admission: &Admission, agent: &Listing) -> Result<()> {
        if self.may_use(admission, agent) { Ok(()) } else { Err(admission.refusal(&agent.name)) }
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
        // Ignore the request's host if cards are signed. Otherwise anyone could get the gateway's signature on a
        // card that names their own host.
        let host = host.filter(|_| !self.rules().signs_cards());
        let as_asked = || format!("{}://{}", local_url.scheme(), host?).parse().ok();
        public_url.clone().or_else(as_asked).unwrap_or_else(|| local_url.clone())
    }

    pub(super) fn addressed_agent(
        &self,
        addressed: Option<&str>,
        tenant: &mut String,
    ) -> Result<Arc<Listing>> {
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
