//! Where a request comes from.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use serde::Deserialize;

use super::Identity;
use crate::protocol::{Error, ErrorKind, Result};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// The other end of a connection. The listener puts it in every request's extensions.
#[derive(Clone)]
pub(crate) struct Peer {
    pub address: IpAddr,
    /// The caller that its verified client certificate names.
    pub certified: Option<Arc<Identity>>,
}

/// A network such as `10.0.0.0/8`, or one address.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| format!("{text:?} is not an address or a network such as 10.0.0.0/8"))
    }
}

impl Peer {
    /// The request's peer, with the client's address in place of a trusted proxy's.
    pub(super) fn of(head: &Parts, proxies: &[Network]) -> Result<Self> {
        let unknown = || Error::new(ErrorKind::Internal, "the request's connection is not known");
        let peer: &Self = head.extensions.get().ok_or_else(unknown)?;
        Ok(Self { address: client(peer.address, &head.headers, proxies), certified: peer.certified.clone() })
    }

    /// The key under which limits count this address. IPv6 counts by /64, since one host can choose any address in
    /// that.
    pub(super) fn account(&self) -> Arc<str> {
        match self.address {
            IpAddr::V4(address) => format!("ip:{address}").into(),
            IpAddr::V6(address) => format!("ip:{}/64", address & Ipv6Addr::from(u128::MAX << 64)).into(),
        }
    }
}

/// The client's address from `X-Forwarded-For`. Each proxy appends the address that it saw, so the list is read
/// from the right for as long as each entry was written by a trusted proxy.
fn client(connected: IpAddr, headers: &HeaderMap, proxies: &[Network]) -> IpAddr {
    let mut address = connected.to_canonical();
    if proxies.is_empty() {
        return address;
    }
    let lists = headers.get_all(FORWARDED_FOR).iter().rev();
    let mut hops = lists.flat_map(|list| list.as_bytes().rsplit(|&byte| byte == b',')).map_while(hop);
    while proxies.iter().any(|proxy| proxy.0.contains(&address))
        && let Some(previous) = hops.next()
    {
        address = previous.to_canonical();
    }
    address
}

fn hop(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    entry.parse().or_else(|_| entry.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_trusted_proxies_wrote_counts() {
        let proxies = [Network::try_from("10.0.0.0/8".to_owned()).unwrap()];
        for (connected, lists, expected) in [
            ("192.0.2.1", &["198.51.100.7"][..], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("::ffff:10.0.0.1", &["198.51.100.7:443"], "198.51.100.7"),
            ("10.0.0.1", &["203.0.113.9, 198.51.100.7, 10.0.0.2"], "198.51.100.7"),
            ("10.0.0.1", &["203.0.113.9", "é, 198.51.100.7"], "198.51.100.7"),
            ("10.0.0.1", &["203.0.113.9, unknown"], "10.0.0.1"),
        ] {
            let headers =
                lists.iter().map(|list| (FORWARDED_FOR, list.as_bytes().try_into().unwrap())).collect();
            assert_eq!(client(connected.parse().unwrap(), &headers, &proxies).to_string(), expected);
        }
    }

    #[test]
    fn an_ipv6_network_is_one_account() {
        let account = |address: &str| Peer { address: address.parse().unwrap(), certified: None }.account();
        assert_eq!(account("2001:db8::1"), account("2001:db8::ffff:2"));
        assert_ne!(account("2001:db8::1"), account("2001:db8:0:1::1"));
    }
}
