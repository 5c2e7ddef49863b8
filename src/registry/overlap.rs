//! Keeps a team from registering the address of another team's agent, by which it would get round that agent's `allow`.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::sleep;
use url::{Host, Url};

use super::state::{Refusal, Registry};
use crate::access::{Operator, Role};
use crate::agents::fully_decoded;
use crate::config::Member;
use crate::net::{self, Resolver};

/// Hosts that have not been looked up by then are compared by their names.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(2);
const LOOK_UPS_AT_ONCE: usize = 16;

impl Registry {
    /// `earlier` is the agent before this change. It keeps the addresses that it has.
    pub(super) async fn check_addresses_are_free(
        &self,
        operator: &Operator,
        member: &Member,
        earlier: Option<&Member>,
    ) -> Result<(), Refusal> {
        let places = |member: &Member| {
            let files =
                member.hosted.policy.serve_files.prefixes().iter().map(|url| ("serve_files", url.clone()));
            member.base_urls().into_iter().chain(files).collect::<Vec<_>>()
        };
        let had = earlier.map(places).unwrap_or_default();
        let taken = self.urls_of_others(operator);
        for (key, url) in places(member).iter().filter(|place| !had.contains(place)) {
            let rivals: Vec<_> = taken.iter().filter(|other| overlap_but_for_host(url, other)).collect();
            if is_on_a_host_of(url, &rivals).await {
                // It does not name the agent, since a team learns nothing of other teams' agents.
                return Err(Refusal::Forbidden(format!(
                    "{key}: {} may lead to another team's agent, so registering it needs an operator of all agents",
                    net::without_secrets(url)
                )));
            }
        }
        Ok(())
    }

    /// Where the agents that are not this operator's are called, or still have open tasks.
    fn urls_of_others(&self, operator: &Operator) -> Vec<Url> {
        let (rules, names) = (self.access.rules(), self.names());
        let (state, mut urls) = (self.state.read(), Vec::new());
        for name in names.iter().filter(|name| !operator.has_role_for(Role::Operator, name)) {
            let disabled = || state.config.connection_of(name, &state.registered.get(name)?.settings, &rules);
            if let Some(member) = state.member(name).cloned().or_else(disabled) {
                urls.extend(member.base_urls().into_iter().map(|(_, url)| url));
                urls.extend(member.remote.and_then(|remote| remote.url_in_use()));
            }
            urls.extend(state.former_addresses(name).flat_map(Url::parse));
        }
        urls
    }
}

/// Whether the two have one port, and one's path is the other's or lies below it.
fn overlap_but_for_host(a: &Url, b: &Url) -> bool {
    let (path_a, path_b) = (segments(a), segments(b));
    a.port_or_known_default() == b.port_or_known_default() && path_a.iter().zip(&path_b).all(|(a, b)| a == b)
}

/// As the most lenient server reads them.
fn segments(url: &Url) -> Vec<String> {
    let mut segments = Vec::new();
    for segment in fully_decoded(url.path()).to_lowercase().split(['/', '\\']) {
        match segment.split(';').next().unwrap_or_default() {
            "" | "." => {}
            ".." => _ = segments.pop(),
            name => segments.push(name.to_owned()),
        }
    }
    segments
}

/// Two names of one IP address count as one host, except under TLS, where hosting platforms put many servers at one address.
async fn is_on_a_host_of(url: &Url, others: &[&Url]) -> bool {
    let name = |url: &Url| url.host_str().unwrap_or_default().trim_end_matches('.').to_owned();
    if others.iter().any(|other| name(other) == name(url)) {
        return true;
    }
    let has_certified_name = |url: &Url| url.scheme() == "https" && url.domain().is_some();
    let others = others.iter().filter(|other| !(has_certified_name(url) && has_certified_name(other)));
    let mut hosts: HashSet<_> = others.filter_map(|other| Some(other.host()?.to_owned())).collect();
    let Some(own) = url.host().map(|host| host.to_owned()).filter(|_| !hosts.is_empty()) else {
        return false;
    };
    hosts.remove(&own);
    let all: Vec<_> = [own.clone()].into_iter().chain(hosts).collect();
    let looking_up = stream::iter(all).map(look_up).buffer_unordered(LOOK_UPS_AT_ONCE);
    let mut found: HashMap<_, _> = looking_up.take_until(sleep(LOOK_UP_TIMEOUT)).collect().await;
    let ours = found.remove(&own).unwrap_or_default();
    found.values().any(|theirs| !theirs.is_disjoint(&ours))
}

async fn look_up(host: Host) -> (Host, HashSet<IpAddr>) {
    let addresses = match &host {
        Host::Ipv4(address) => vec![IpAddr::from(*address)],
        Host::Ipv6(address) => vec![IpAddr::from(*address)],
        Host::Domain(name) => {
            Resolver::default().look_up(name).await.iter().flatten().map(SocketAddr::ip).collect()
        }
    };
    // A server that listens on all addresses answers on each of the machine's own.
    let is_own = |address: &IpAddr| address.is_loopback() || address.is_unspecified();
    let usual_form = |address: IpAddr| if is_own(&address) { Ipv4Addr::LOCALHOST.into() } else { address };
    (host, addresses.iter().map(IpAddr::to_canonical).map(usual_form).collect())
}
