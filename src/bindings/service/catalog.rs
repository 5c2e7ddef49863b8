//! The agents as clients find them: by name, at an address, and with a card.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Service;
use crate::bindings::PublicUrl;
use crate::bindings::cards::Listing;
use crate::protocol::{Binding, Error, ErrorKind, Result};

pub(crate) struct Settings {
    /// The address in cards. Without it, each request's own host is used.
    pub public_url: Option<PublicUrl>,
    /// The address for a request that names no host.
    pub local_url: PublicUrl,
    /// Who answers when a request names no agent.
    pub default_agent: Option<String>,
    /// The bindings in each agent's card, in order.
    pub offers: Vec<(Arc<str>, Vec<Binding>)>,
}

pub(super) struct Catalog {
    agents: BTreeMap<Arc<str>, Arc<Listing>>,
    settings: Settings,
}

impl From<Settings> for Catalog {
    fn from(settings: Settings) -> Self {
        let agents = settings.offers.iter().map(|(name, offer)| {
            let is_default = settings.default_agent.as_deref() == Some(name);
            (name.clone(), Arc::new(Listing::new(name.clone(), offer.clone(), is_default)))
        });
        Self { agents: agents.collect(), settings }
    }
}

impl Service {
    /// Takes effect for new requests.
    pub(crate) fn reconfigure(&self, settings: Settings) {
        *self.catalog.write() = settings.into();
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
    pub(in crate::bindings) fn url(&self, host: Option<&str>) -> PublicUrl {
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
