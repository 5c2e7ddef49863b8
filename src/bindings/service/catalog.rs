//! The agents that are served, and the settings that say how clients reach them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::bindings::PublicUrl;
use crate::bindings::listing::Listing;
use crate::filters::Filters;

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
    pub agents: BTreeMap<Arc<str>, Arc<Listing>>,
    pub settings: Settings,
}

impl From<Settings> for Catalog {
    fn from(settings: Settings) -> Self {
        Self { agents: BTreeMap::new(), settings }
    }
}
