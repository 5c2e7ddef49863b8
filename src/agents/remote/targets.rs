//! Turns a card's interfaces into the ways in which the agent may be called. No I/O.

use super::address::{Address, CardPlace, shown};
use super::route::Target;
use crate::protocol::{AgentCard, AgentInterface, Binding, Dialect};

/// Bounds the calls that an agent which knows none of them gets for one message.
const MOST_TARGETS: usize = 12;

/// One of the card's interfaces that the gateway speaks.
struct Offer<'a> {
    binding: Binding,
    /// The version that the card names comes first.
    dialects: &'static [Dialect],
    interface: &'a AgentInterface,
}

/// What the card says, newest version first, and then what it may have meant. Never empty.
pub(super) fn choose(address: &Address, card: &AgentCard, place: &CardPlace) -> Result<Vec<Target>, String> {
    let unnamed = AgentInterface::default();
    let mut offers: Vec<_> = card.supported_interfaces.iter().filter_map(offer).collect();
    offers.retain(|offer| address.binding.is_none_or(|binding| binding == offer.binding));
    if place.is_above && offers.iter().any(|offer| address.covers(&offer.interface.url)) {
        offers.retain(|offer| offer.binding == Binding::Grpc || address.covers(&offer.interface.url));
    }
    // The settings can stand in for an interface that the card does not list.
    let is_told = address.binding.is_some() && address.endpoint.is_some();
    if offers.is_empty() && (card.supported_interfaces.is_empty() || is_told) {
        let binding = address.binding.unwrap_or(Binding::JsonRpc);
        offers.extend(dialects(binding, "").map(|dialects| Offer { binding, dialects, interface: &unnamed }));
    }
    offers.sort_by_key(|offer| offer.dialects[0] != Dialect::V1);

    let mut ranked = Vec::new();
    for Offer { binding, dialects, interface } in offers.into_iter().take(MOST_TARGETS) {
        let urls = match binding {
            Binding::Grpc => vec![address.grpc_url(&interface.url)],
            Binding::JsonRpc | Binding::Rest => address.http_urls(&interface.url, place),
        };
        for (path_rank, url) in urls.into_iter().enumerate() {
            for (version_rank, &dialect) in dialects.iter().enumerate() {
                let target = Target { binding, dialect, url: url.clone(), tenant: interface.tenant.clone() };
                ranked.push(((path_rank, version_rank), target));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut targets = Vec::new();
    for (_, target) in ranked {
        if targets.len() < MOST_TARGETS && !targets.contains(&target) {
            targets.push(target);
        }
    }
    if targets.is_empty() { Err(nothing_spoken(address, card, place)) } else { Ok(targets) }
}

fn offer(interface: &AgentInterface) -> Option<Offer<'_>> {
    let name = interface.protocol_binding.trim();
    let binding = if name.is_empty() { Binding::JsonRpc } else { name.parse().ok()? };
    Some(Offer { binding, dialects: dialects(binding, &interface.protocol_version)?, interface })
}

fn dialects(_binding: Binding, version: &str) -> Option<&'static [Dialect]> {
    matches!(version.split('.').next(), Some("1" | "")).then_some(&[Dialect::V1])
}

fn nothing_spoken(address: &Address, card: &AgentCard, place: &CardPlace) -> String {
    let name = |interface: &AgentInterface| {
        format!("{:.40} {:.20}", interface.protocol_binding, interface.protocol_version)
    };
    let offered: Vec<_> = card.supported_interfaces.iter().take(MOST_TARGETS).map(name).collect();
    let advice = match address.binding {
        Some(binding) => {
            format!("but `binding` asks for {binding}: change or remove it, or set `endpoint` too")
        }
        None => "but the gateway speaks JSONRPC, HTTP+JSON and GRPC, up to A2A 1.x: turn one of them on"
            .to_owned(),
    };
    format!("the card at {} offers {offered:?}, {advice}", shown(&place.url))
}
