//! Keeps an agent's last good card across restarts of the gateway.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::address::{Address, CardLocation};
use crate::protocol::AgentCard;

/// A place for one agent's card. A failure loses only that convenience, so neither method reports one.
#[async_trait]
pub(crate) trait CardStore: Send + Sync {
    async fn load(&self) -> Option<Vec<u8>>;

    async fn save(&self, content: Vec<u8>);
}

/// Shared by an agent's replicas.
#[derive(Default)]
pub struct StoredCard {
    /// Unset in the command line, which has no store.
    pub store: OnceLock<Arc<dyn CardStore>>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    /// A digest of the URL that it came from. It may name that server's addresses, so no other replica can use it.
    source: String,
    /// An index into [`Address::card_locations`]. The URL itself may hold a secret.
    location: usize,
    card: AgentCard,
}

impl StoredCard {
    pub(super) async fn load(&self, address: &Address) -> Option<(AgentCard, CardLocation)> {
        let document: Document = serde_json::from_slice(&self.store.get()?.load().await?).ok()?;
        let location = address.card_locations().into_iter().nth(document.location)?;
        (document.source == source(address)).then_some((document.card, location))
    }

    pub(super) async fn save(&self, address: &Address, card: &AgentCard, location: &CardLocation) {
        let Some(store) = self.store.get() else { return };
        let location = address.card_locations().iter().position(|it| it == location).unwrap_or_default();
        let document = Document { source: source(address), location, card: card.clone() };
        store.save(serde_json::to_vec(&document).expect("a card can be written as JSON")).await;
    }
}

/// The query is part of it, because it can choose among the agents of one server.
fn source(address: &Address) -> String {
    blake3::hash(address.card_locations()[0].url.as_str().as_bytes()).to_string()
}
