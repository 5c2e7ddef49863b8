//! Protects against server-side request forgery (SSRF). It restricts the addresses that the operator did not write,
//! which are those of webhooks and registered agents. Otherwise whoever chooses one could reach the gateway's
//! private network.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use futures_util::FutureExt;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::Deserialize;
use url::Host;

use super::resolver::Resolver;

const fn network([a, b, c]: [u8; 3], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const PRIVATE: [Ipv4Net; 11] = [
    network([0, 0, 0], 8),      // this network
    network([10, 0, 0], 8),     // private
    network([100, 64, 0], 10),  // carrier-grade NAT
    network([127, 0, 0], 8),    // loopback
    network([169, 254, 0], 16), // link-local
    network([172, 16, 0], 12),  // private
    network([192, 0, 0], 24),   // protocol assignments
    network([192, 168, 0], 16), // private
    network([198, 18, 0], 15),  // benchmarking
    network([224, 0, 0], 3),    // multicast, reserved and broadcast
    // Azure's host agent. The address looks public, but on each Azure machine it reaches that machine's host.
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
];

/// All public IPv6 addresses are in here.
const GLOBAL_UNICAST: Ipv6Net = Ipv6Net::new_assert(Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0), 3);

/// A private network or host that the operator allows.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum AllowedDestination {
    Network(IpNet),
    /// A host name in lower case, with no final dot. It is allowed whatever address it resolves to.
    Name(String),
}

impl TryFrom<String> for AllowedDestination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Ok(network) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self::Network(network));
        }
        match Host::parse(&text) {
            Ok(Host::Domain(name)) if !name.contains('*') && !name.starts_with('.') => {
                Ok(Self::Name(name.trim_end_matches('.').to_owned()))
            }
            Ok(Host::Ipv6(address)) => Ok(Self::Network(IpAddr::from(address).into())),
            _ => Err(format!(
                "{text:?} is not a network (10.2.0.0/16), an address or a host name; it takes no scheme, port or wildcard"
            )),
        }
    }
}

/// Permits public addresses, and the private ones that the operator allows.
#[derive(Clone, PartialEq)]
pub(crate) struct AddressGuard {
    allowed: Arc<[AllowedDestination]>,
    /// The setting that lists `allowed`, for error messages.
    setting: &'static str,
}

#[derive(Debug, thiserror::Error)]
#[error("{host} is a private or local destination; the gateway's operator can name it in `{setting}`")]
pub(crate) struct PrivateAddress {
    host: String,
    setting: &'static str,
}

impl AddressGuard {
    pub(crate) fn new(allowed: impl IntoIterator<Item = AllowedDestination>, setting: &'static str) -> Self {
        Self { allowed: allowed.into_iter().collect(), setting }
    }

    /// Checks a host as far as is possible without DNS. An IP address never reaches a resolver, so this is its only
    /// check.
    pub(crate) fn check(&self, host: &Host<&str>) -> Result<(), PrivateAddress> {
        let is_permitted = match *host {
            Host::Ipv4(address) => self.permits(address.into()),
            Host::Ipv6(address) => self.permits(address.into()),
            Host::Domain(name) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => {
                self.allows_name(name)
                    || self.permits(Ipv4Addr::LOCALHOST.into())
                    || self.permits(Ipv6Addr::LOCALHOST.into())
            }
            Host::Domain(_) => true,
        };
        if is_permitted { Ok(()) } else { Err(self.refusal(host.to_string())) }
    }

    /// Wraps a resolver so that it returns only permitted addresses. Checking there covers exactly the addresses
    /// that the gateway or its proxy connects to, even if DNS changes its answer.
    pub(crate) fn around(&self, resolver: Resolver) -> Resolver {
        let (guard, restricting) = (self.clone(), self.clone());
        let look_up = move |name: &str| {
            let (guard, found, name) = (guard.clone(), resolver.look_up(name), name.to_owned());
            async move { guard.keep_permitted(&name, found.await?.into_iter()).map_err(io::Error::other) }
                .boxed()
        };
        Resolver::new(look_up).restricting(move |name| !restricting.allows_name(name))
    }

    /// Keeps the addresses of `name` that are permitted, and fails if there is none.
    fn keep_permitted(
        &self,
        name: &str,
        found: impl Iterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, PrivateAddress> {
        let permitted: Vec<_> =
            found.filter(|address| self.allows_name(name) || self.permits(address.ip())).collect();
        if permitted.is_empty() { Err(self.refusal(name.to_owned())) } else { Ok(permitted) }
    }

    fn refusal(&self, host: String) -> PrivateAddress {
        PrivateAddress { host, setting: self.setting }
    }

    fn allows_name(&self, name: &str) -> bool {
        self.allowed.contains(&AllowedDestination::Name(name.trim_end_matches('.').to_owned()))
    }

    fn permits(&self, address: IpAddr) -> bool {
        let reached = reached_by(address);
        let covers = |allowed: &AllowedDestination| matches!(allowed, AllowedDestination::Network(network) if network.contains(&address) || network.contains(&reached));
        is_public(reached) || self.allowed.iter().any(covers)
    }
}

/// The IPv4 address inside a mapped, NAT64 or 6to4 address. Any other address is returned unchanged.
fn reached_by(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into(),
        _ => address,
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !PRIVATE.iter().any(|network| network.contains(&address)),
        // Teredo, at 2001::/32, is a tunnel to IPv4.
        IpAddr::V6(address) => GLOBAL_UNICAST.contains(&address) && address.segments()[..2] != [0x2001, 0],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(allow: &[&str]) -> AddressGuard {
        AddressGuard::new(allow.iter().map(|text| text.to_string().try_into().unwrap()), "allow")
    }

    fn permits(guard: &AddressGuard, host: &str) -> bool {
        guard.check(&url::Url::parse(&format!("http://{host}/")).unwrap().host().unwrap()).is_ok()
    }

    #[test]
    fn refuses_private_hosts_however_they_are_spelled() {
        let private = "localhost LOCALHOST. a.localhost 127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 %31%32%37.0.0.1 \
            0 0.0.0.0 10.0.0.1 172.31.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255 [::] [::1] \
            [fe80::1] [fd00::1] [ff02::1] [::ffff:127.0.0.1] [::10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] \
            [2002:a00:1::] [2001::1] 168.63.129.16";
        for host in private.split(' ') {
            assert!(!permits(&guard(&[]), host), "{host}");
        }
        for host in
            ["example.com", "localhost.example", "203.0.113.9", "[2001:db8::1]", "[64:ff9b::203.0.113.9]"]
        {
            assert!(permits(&guard(&[]), host), "{host}");
        }
    }

    #[test]
    fn allows_what_the_operator_names_and_no_more() {
        let guard = guard(&["10.2.0.0/16", "127.0.0.1", "fd00::1"]);
        for host in ["10.2.9.9", "[::ffff:10.2.0.1]", "127.0.0.1:9", "localhost", "[fd00::1]"] {
            assert!(permits(&guard, host), "{host}");
        }
        for host in ["10.3.0.1", "127.0.0.2", "[::1]"] {
            assert!(!permits(&guard, host), "{host}");
        }
        for entry in ["", "http://hooks", "hooks:80", "*.internal", "10.0.0.0/33", "10.2"] {
            assert!(AllowedDestination::try_from(entry.to_owned()).is_err(), "{entry}");
        }
    }

    #[test]
    fn dials_only_the_permitted_addresses_of_a_name() {
        let [private, public] = ["10.0.0.1:0", "203.0.113.9:0"].map(|address| address.parse().unwrap());
        let guard = guard(&["Hooks.Internal"]);
        assert_eq!(guard.keep_permitted("example.com", [private, public].into_iter()).unwrap(), [public]);
        assert!(guard.keep_permitted("example.com", [private].into_iter()).is_err());
        assert_eq!(guard.keep_permitted("hooks.internal.", [private].into_iter()).unwrap(), [private]);
    }
}
