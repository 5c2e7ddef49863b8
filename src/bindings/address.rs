//! The gateway's address as its clients see it.

use std::{fmt, str::FromStr};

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
        format!(
            "{}:{}",
            self.0.host_str().unwrap_or_default(),
            self.0.port_or_known_default().unwrap_or_default()
        )
    }

    pub(crate) fn as_url(&self) -> &Url {
        &self.0
    }

    pub(super) fn scheme(&self) -> &str {
        self.0.scheme()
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
