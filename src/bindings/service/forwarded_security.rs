//! Declares on a card those of the agent's own security schemes whose credentials the gateway forwards.

use std::collections::BTreeMap;

use http::HeaderName;
use http::header::{AUTHORIZATION, COOKIE};

use crate::protocol::security_scheme::Scheme;
use crate::protocol::{AgentCard, SecurityRequirement, SecurityScheme};

/// Leaves in the agent's card only what its callers have to supply. The gateway supplies the rest.
pub(super) fn keep_forwarded(card: &mut AgentCard, forwarded: &[HeaderName]) {
    card.security_schemes
        .retain(|_, scheme| header_of(scheme).is_some_and(|header| forwarded.contains(&header)));
    let of_skills = card.skills.iter_mut().map(|skill| &mut skill.security_requirements);
    for alternatives in of_skills.chain([&mut card.security_requirements]) {
        alternatives.retain_mut(|it| {
            let is_anonymous = it.schemes.is_empty();
            it.schemes.retain(|name, _| card.security_schemes.contains_key(name));
            is_anonymous || !it.schemes.is_empty()
        });
        if alternatives.iter().all(|it| it.schemes.is_empty()) {
            alternatives.clear();
        }
    }
}

/// Combines two lists of alternatives, so that a caller meets one of the gateway's and one of the agent's. Where
/// both use the same header, only the gateway's scheme is listed, and one credential must serve both.
pub(super) fn both(
    gateways: Vec<SecurityRequirement>,
    agents: Vec<SecurityRequirement>,
    schemes: &BTreeMap<String, SecurityScheme>,
) -> Vec<SecurityRequirement> {
    if gateways.is_empty() || agents.is_empty() {
        return [gateways, agents].concat();
    }
    let header = |name: &String| schemes.get(name).and_then(header_of).filter(|header| header != COOKIE);
    let mut all = Vec::new();
    for (first, second) in gateways.iter().flat_map(|first| agents.iter().map(move |second| (first, second)))
    {
        let taken: Vec<_> = first.schemes.keys().filter_map(header).collect();
        let mut joined = second.clone();
        joined.schemes.retain(|name, _| header(name).is_none_or(|header| !taken.contains(&header)));
        joined.schemes.extend(first.schemes.clone());
        if !all.contains(&joined) {
            all.push(joined);
        }
    }
    all
}

fn header_of(scheme: &SecurityScheme) -> Option<HeaderName> {
    match scheme.scheme.as_ref()? {
        Scheme::ApiKeySecurityScheme(key) if key.location.eq_ignore_ascii_case("header") => {
            key.name.parse().ok()
        }
        Scheme::ApiKeySecurityScheme(key) => key.location.eq_ignore_ascii_case("cookie").then_some(COOKIE),
        Scheme::MtlsSecurityScheme(_) => None,
        _ => Some(AUTHORIZATION),
    }
}
