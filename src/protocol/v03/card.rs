//! The card that `GetAgentCard` returns.

use prost::Message as _;

use super::*;
use crate::protocol as v1;
use crate::protocol::card::LEGACY_VERSION;

impl From<v1::AgentCard> for AgentCard {
    fn from(card: v1::AgentCard) -> Self {
        let interface = |it: &v1::AgentInterface| AgentInterface {
            url: it.url.clone(),
            transport: it.protocol_binding.clone(),
        };
        let additional_interfaces: Vec<_> = card.legacy_interfaces().into_iter().map(interface).collect();
        let preferred = additional_interfaces.first().cloned().unwrap_or_default();
        let supports_authenticated_extended_card = card.has_extended_card();
        let icon_url = card.icon_url.clone().unwrap_or_default();
        // The other fields have the same numbers in both versions. Signatures would not fit this form.
        let shared = v1::AgentCard {
            supported_interfaces: vec![],
            signatures: vec![],
            icon_url: None,
            ..card.without_extras()
        };
        Self {
            url: preferred.url,
            preferred_transport: preferred.transport,
            additional_interfaces,
            protocol_version: LEGACY_VERSION.to_owned(),
            supports_authenticated_extended_card,
            icon_url,
            ..Self::decode(shared.encode_to_vec().as_slice()).unwrap_or_default()
        }
    }
}

impl From<AgentCard> for v1::AgentCard {
    fn from(card: AgentCard) -> Self {
        Self::from_json(&serde_json::to_value(card).unwrap_or_default())
    }
}
