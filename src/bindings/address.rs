//! The gateway's address as its clients see it.

use std::{fmt, str::FromStr};

use http::{header::HOST, request::Parts};
use url::Url;

/// Where clients reach the gateway: `public_url`, or else the host that a request names.
#[derive(Clone, Debug)]
pub(crate) struct PublicUrl(Url);

impl PublicUrl {
    /// The base of an agent's JSON-RPC and HTTP+JSON interfaces.
    pub(crate) fn of_agent(&self, name: &str) -> String {
        format!("{self}/{name}")
    }

    /// `host:port`, the only form that gRPC clients take.
    pub(super) fn grpc_target(&self) -> String {
        format!("{}:{}", self.host(), self.0.port_or_known_default().unwrap_or_default())
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// The `Origin` header of a page that is served from here.
    pub(crate) fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_base = |url: &Url| {
            let has_extras = url.query().or(url.fragment()).is_some() || url.authority().contains('@');
            matches!(url.scheme(), "http" | "https") && !has_extras
        };
        let url = Url::parse(text).ok().filter(is_base);
        url.map(Self).ok_or_else(|| "expected a base URL such as https://agents.example.com".to_owned())
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

/// The `host[:port]` that a request was sent to. HTTP/2 has it in the URI, and HTTP/1.0 may leave it out.
pub(crate) fn host(head: &Parts) -> Option<&str> {
    match head.uri.authority() {
        Some(authority) => Some(authority.as_str()),
        None => head.headers.get(HOST).map(|host| host.to_str().unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_keep_the_prefix_and_name_the_port() {
        let url: PublicUrl = "https://agents.example.com/a2a/".parse().unwrap();
        assert_eq!(url.of_agent("review"), "https://agents.example.com/a2a/review");
        assert_eq!(url.grpc_target(), "agents.example.com:443");
        for bad in
            ["agents.example.com", "ftp://example.com", "http://a:b@example.com", "http://example.com?x"]
        {
            assert!(bad.parse::<PublicUrl>().is_err(), "{bad}");
        }
    }
}
