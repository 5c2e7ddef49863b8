//! The gateway's address as its clients see it.

use std::{fmt, str::FromStr};

use http::Uri;
use url::Url;

/// Where clients reach the gateway: `public_url`, or else the host that a request names.
#[derive(Clone, Debug)]
pub(crate) struct PublicUrl {
    base: Url,
    /// The gRPC address in cards, if it is not the host and port of `base`.
    grpc: Option<String>,
}

impl PublicUrl {
    /// Sets a separate address for gRPC. Cards show it exactly as written, since clients expect different forms.
    pub(crate) fn with_grpc(self, address: &str) -> Result<Self, String> {
        let is_complete = |uri: Uri| uri.scheme().is_some() || uri.port().is_some();
        if !address.parse().is_ok_and(is_complete) || address.contains('@') {
            return Err("expected `host:port`, or a URL such as https://grpc.example.com".to_owned());
        }
        Ok(Self { grpc: Some(address.to_owned()), ..self })
    }

    /// The base of an agent's JSON-RPC and HTTP+JSON interfaces.
    pub(crate) fn of_agent(&self, name: &str) -> String {
        format!("{self}/{name}")
    }

    /// By default `host:port`, the only form that the official SDKs' gRPC clients take.
    pub(crate) fn grpc_target(&self) -> String {
        let host = self.base.host_str().unwrap_or_default();
        let of_base = || format!("{host}:{}", self.base.port_or_known_default().unwrap_or_default());
        self.grpc.clone().unwrap_or_else(of_base)
    }

    pub(crate) fn as_url(&self) -> &Url {
        &self.base
    }

    pub(super) fn scheme(&self) -> &str {
        self.base.scheme()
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
        url.map(|base| Self { base, grpc: None })
            .ok_or_else(|| "expected a base URL such as https://agents.example.com".to_owned())
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.base.as_str().trim_end_matches('/'))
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
        for bad in ["", "grpc.example.com", "/grpc", "a:b@grpc.example.com:443"] {
            assert!(url.clone().with_grpc(bad).is_err(), "{bad}");
        }
        for bad in
            ["agents.example.com", "ftp://example.com", "http://a:b@example.com", "http://example.com?x"]
        {
            assert!(bad.parse::<PublicUrl>().is_err(), "{bad}");
        }
    }
}
