//! An agent as clients see it.

use std::sync::Arc;
use std::time::SystemTime;

use httpdate::HttpDate;
use parking_lot::Mutex;

use super::PublicUrl;
use super::directory::Profile;
use super::reply;
use crate::access::AgentAccess;
use crate::protocol::{AgentCard, AgentInterface, Binding, Dialect};

/// An agent as clients see it: its name, who may use it, and the bindings that its card offers.
pub(super) struct Listing {
    pub name: Arc<str>,
    /// Kept in the listing, so that no code can look up an agent without also getting its access rules.
    pub access: AgentAccess,
    offer: Vec<Binding>,
    is_default: bool,
    /// The hash of the latest card and when it first appeared, for `Last-Modified`.
    seen: Mutex<Option<(blake3::Hash, HttpDate)>>,
    /// The directory's cached profile of the latest card.
    profile: Mutex<Option<Arc<Profile>>>,
}

impl Listing {
    pub(super) fn new(name: Arc<str>, access: AgentAccess, offer: Vec<Binding>, is_default: bool) -> Self {
        Self { name, access, offer, is_default, seen: Mutex::default(), profile: Mutex::default() }
    }

    /// Where the clients of `dialect` reach the agent.
    pub(super) fn interfaces(&self, url: &PublicUrl, dialect: Dialect) -> Vec<AgentInterface> {
        let interface = |&binding: &Binding| {
            let (url, tenant) = match binding {
                Binding::JsonRpc | Binding::Rest => (url.of_agent(&self.name), String::new()),
                Binding::Grpc if dialect == Dialect::V1 => (url.grpc_target(), self.name.to_string()),
                // 0.3 has no tenant, so its gRPC calls go to the default agent.
                Binding::Grpc => self.is_default.then(|| (url.grpc_target(), String::new()))?,
            };
            let (protocol_binding, protocol_version) = (binding.card_name().into(), dialect.version().into());
            Some(AgentInterface { url, protocol_binding, tenant, protocol_version })
        };
        self.offer.iter().filter_map(interface).collect()
    }

    /// The directory's profile of `card`, which is made again only if the card has changed.
    pub(super) fn profile(&self, card: Arc<AgentCard>) -> Arc<Profile> {
        let mut known = self.profile.lock();
        known.take_if(|known| !Arc::ptr_eq(&known.card, &card) && known.card != card);
        known.get_or_insert_with(|| Arc::new(Profile::new(&self.name, card))).clone()
    }

    pub(super) fn last_modified(&self, card: &AgentCard) -> HttpDate {
        let hash = blake3::hash(&reply::to_vec(card));
        let mut seen = self.seen.lock();
        match *seen {
            Some((known, since)) if known == hash => since,
            _ => seen.insert((hash, SystemTime::now().into())).1,
        }
    }
}
