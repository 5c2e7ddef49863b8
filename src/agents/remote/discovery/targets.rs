//! Turns a card's interfaces into the ways in which the agent may be called. No I/O.

use super::address::{Address, CardLocation};
use crate::agents::remote::transport::Target;
use crate::net::without_secrets;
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

/// What the card says, JSON first and then the newest version, and then what it may have meant. Never empty.
pub(super) fn choose(
    address: &Address,
    card: &AgentCard,
    location: &CardLocation,
) -> Result<Vec<Target>, String> {
    let unnamed = AgentInterface::default();
    let mut offers: Vec<_> = card.supported_interfaces.iter().filter_map(offer).collect();
    offers.retain(|offer| address.binding.is_none_or(|binding| binding == offer.binding));
    if location.is_above && offers.iter().any(|offer| address.covers(&offer.interface.url)) {
        offers.retain(|offer| offer.binding == Binding::Grpc || address.covers(&offer.interface.url));
    }
    // No path holds a gRPC call to the configured agent, so it would reach the one that the card describes.
    let names_this_agent = card.supported_interfaces.iter().any(|interface| address.covers(&interface.url));
    if location.is_above && !names_this_agent && address.endpoint.is_none() && !offers.is_empty() {
        offers.retain(|offer| offer.binding != Binding::Grpc);
        if offers.is_empty() {
            let card = without_secrets(&location.url);
            return Err(format!(
                "the card at {card} may be another agent's; to call it by gRPC, set `url` to it"
            ));
        }
    }
    // The settings can stand in for an interface that the card does not list.
    let names_no_url = card.supported_interfaces.iter().all(|interface| interface.url.is_empty());
    if let Some(binding) =
        address.binding.filter(|_| offers.is_empty() && (names_no_url || address.endpoint.is_some()))
    {
        let version = card.supported_interfaces.first().map_or("", |interface| &interface.protocol_version);
        offers.push(Offer { binding, dialects: Dialect::candidates(binding, version), interface: &unnamed });
    }
    offers.sort_by_key(|offer| {
        let is_unknown = Dialect::of_version(&offer.interface.protocol_version).is_err();
        // gRPC would round the large numbers in users' data.
        (is_unknown, offer.binding == Binding::Grpc, offer.dialects[0] != Dialect::V1)
    });

    let mut ranked = Vec::new();
    for Offer { binding, dialects, interface } in offers.into_iter().take(MOST_TARGETS) {
        let urls = match binding {
            Binding::Grpc => vec![address.grpc_url(&interface.url)],
            Binding::JsonRpc | Binding::Rest => address.http_urls(&interface.url, location),
        };
        for (path_rank, url) in urls.into_iter().enumerate() {
            for (version_rank, &dialect) in dialects.iter().enumerate() {
                let tenant = if dialect == Dialect::V1 { interface.tenant.clone() } else { String::new() };
                let target = Target { binding, dialect, url: url.clone(), tenant };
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
    if targets.is_empty() { Err(nothing_spoken(address, card, location)) } else { Ok(targets) }
}

fn offer(interface: &AgentInterface) -> Option<Offer<'_>> {
    let binding = interface.protocol_binding.parse().ok()?;
    Some(Offer { binding, dialects: Dialect::candidates(binding, &interface.protocol_version), interface })
}

fn nothing_spoken(address: &Address, card: &AgentCard, location: &CardLocation) -> String {
    let name = |interface: &AgentInterface| {
        format!("{:.40} {:.20}", interface.protocol_binding, interface.protocol_version)
    };
    let offered: Vec<_> = card.supported_interfaces.iter().take(MOST_TARGETS).map(name).collect();
    let advice = match address.binding {
        Some(binding) => {
            format!("but `binding` asks for {binding}: change or remove it, or set `endpoint` too")
        }
        None => "but the gateway speaks JSONRPC, HTTP+JSON and GRPC: turn one of them on".to_owned(),
    };
    format!("the card at {} offers {offered:?}, {advice}", without_secrets(&location.url))
}
