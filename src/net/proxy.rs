//! The HTTP proxy for outgoing connections.
//!
//! Every connection through it is a CONNECT tunnel, even for plain `http`. That way the proxy cannot retry or delay
//! a request, gRPC works, and a refused tunnel proves that no request was sent.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{Request, StatusCode, Uri};
use http_body_util::Empty;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use ipnet::IpNet;
use serde::Deserialize;
use tokio::net::TcpStream;
use tower::BoxError;
use url::{Host, Url};

use super::tcp::Tcp;

/// These never use the proxy. They mean this machine or its cloud's metadata service, and through a proxy they
/// would reach the proxy's machine.
const ALWAYS_DIRECT: &str = "localhost,127.0.0.0/8,::1,169.254.0.0/16,fd00:ec2::/32,metadata.google.internal";

/// The `proxy` and `no_proxy` settings. The default is no proxy.
#[derive(Clone, Default)]
pub(crate) struct Proxy(Option<Arc<ProxyRules>>);

struct ProxyRules {
    url: Url,
    /// The hosts that bypass the proxy, separated by commas.
    direct: String,
    matcher: Matcher,
}

/// An entry of `no_proxy`. It may hold several hosts, separated by commas, as the variable of that name does.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct DirectHosts(Vec<String>);

/// Why no connection could be made through the proxy. It never contains the proxy's password.
#[derive(Debug, thiserror::Error)]
#[error("the proxy at {proxy} {problem}")]
pub(crate) struct ProxyError {
    proxy: String,
    problem: String,
}

impl TryFrom<String> for DirectHosts {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let read = |entry: &str| {
            if entry == "*" || entry.parse::<IpNet>().is_ok() || entry.parse::<IpAddr>().is_ok() {
                return Ok(entry.to_owned());
            }
            // Entries from the `NO_PROXY` variable often have a port, which the matcher does not support. Such a
            // host bypasses the proxy on every port.
            let has_port = |(_, port): &(&str, &str)| port.parse::<u16>().is_ok();
            let entry = entry.rsplit_once(':').filter(has_port).map_or(entry, |(host, _)| host);
            match Host::parse(entry.trim_start_matches("*.").trim_start_matches('.')) {
                Ok(Host::Domain(name)) if !name.contains('*') => Ok(name),
                Ok(Host::Ipv6(address)) => Ok(address.to_string()),
                Ok(Host::Ipv4(address)) if address.to_string() == entry => Ok(entry.to_owned()),
                _ => Err(format!(
                    "{entry:?} is not a domain, an address or a network (10.2.0.0/16); no_proxy takes no scheme"
                )),
            }
        };
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        entries.map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl Proxy {
    /// An empty `url`, such as that of an empty environment variable, means no proxy. Errors do not quote the URL,
    /// since it may contain a password.
    pub(crate) fn new(url: &str, direct: &[DirectHosts]) -> Result<Self, String> {
        const EXPECTED: &str =
            "proxy must be a URL such as http://proxy.example.com:3128, even for https calls";
        let url = match url.trim() {
            "" => return Ok(Self::default()),
            url if url.contains("://") => Url::parse(url),
            address => Url::parse(&format!("http://{address}")),
        };
        let url = url.ok().filter(|url| url.scheme() == "http" && url.path() == "/").ok_or(EXPECTED)?;
        let named = direct.iter().flat_map(|hosts| &hosts.0).map(String::as_str);
        let direct = named.chain([ALWAYS_DIRECT]).collect::<Vec<_>>().join(",");
        let matcher = Matcher::builder().all(url.as_str()).no(&direct).build_strict().or(Err(EXPECTED))?;
        Ok(Self(Some(Arc::new(ProxyRules { url, direct, matcher }))))
    }

    /// The proxy's URL and the hosts that bypass it, for a library that makes its own connections.
    pub(crate) fn settings(&self) -> Option<(&str, &str)> {
        self.0.as_ref().map(|rules| (rules.url.as_str(), &*rules.direct))
    }

    pub(crate) fn is_used_for(&self, url: &Url) -> bool {
        url.origin().ascii_serialization().parse().is_ok_and(|uri| self.route_to(&uri).is_some())
    }

    /// `None` if the connection is direct.
    pub(super) fn route_to(&self, uri: &Uri) -> Option<ProxyRoute> {
        self.0.as_ref()?.matcher.intercept(uri).map(ProxyRoute)
    }
}

impl PartialEq for Proxy {
    fn eq(&self, other: &Self) -> bool {
        self.settings() == other.settings()
    }
}

/// The proxy's address and login for one connection.
pub(super) struct ProxyRoute(Intercept);

impl ProxyRoute {
    pub(super) fn address(&self) -> &Uri {
        self.0.uri()
    }

    pub(super) fn unreachable(&self, error: impl Into<BoxError>) -> ProxyError {
        self.error(format!("cannot be reached ({}): check `proxy`", super::root_cause(&*error.into())))
    }

    /// Turns a connection to the proxy into one to `target`, which is `host:port`.
    ///
    /// hyper-util's own tunnel does not say with which status it was refused.
    pub(super) async fn tunnel(&self, proxy: TokioIo<TcpStream>, target: &str) -> Result<Tcp, ProxyError> {
        let mut request = Request::connect(target).header(HOST, target).header(USER_AGENT, super::USER_AGENT);
        if let Some(login) = self.0.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, login);
        }
        let ask = async {
            let (mut sender, connection) = hyper::client::conn::http1::handshake(proxy).await?;
            tokio::spawn(connection.with_upgrades());
            Ok::<_, BoxError>(sender.send_request(request.body(Empty::<Bytes>::new())?).await?)
        };
        let response = ask.await.map_err(|error| self.unreachable(error))?;
        let advice = match response.status() {
            status if status.is_success() => {
                let tunnel = hyper::upgrade::on(response).await.map_err(|error| self.unreachable(error))?;
                let parts = tunnel.downcast::<TokioIo<TcpStream>>().expect("it is the stream that was given");
                // A clear-text HTTP/2 server sends first, so its first bytes may have been read together with the
                // proxy's response.
                return Ok(Tcp::with_first_bytes(parts.io.into_inner(), parts.read_buf));
            }
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => "check the user and password in `proxy`",
            status if status.is_client_error() => "let it CONNECT there, or name the host in `no_proxy`",
            _ => "it could not connect there",
        };
        Err(self.error(format!("answered {} for {target}: {advice}", response.status())))
    }

    fn error(&self, problem: String) -> ProxyError {
        ProxyError { proxy: self.address().authority().map(ToString::to_string).unwrap_or_default(), problem }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn named_hosts_and_this_machine_are_reached_directly() {
        let direct =
            [" *.Corp.example, .svc,10.0.0.0/8,,[fd12::1],registry:5000".to_owned().try_into().unwrap()];
        let proxy = Proxy::new("user:p%40ss@proxy:3128\n", &direct).unwrap();
        let is_used = |host: &str| proxy.is_used_for(&Url::parse(&format!("https://{host}/")).unwrap());
        for host in ["corp.example", "a.CORP.example", "a.b.svc:1", "10.1.2.3", "[fd12::1]", "registry"] {
            assert!(!is_used(host), "{host}");
        }
        for host in ["localhost", "127.0.0.2", "[::1]", "169.254.0.1"] {
            assert!(!is_used(host), "{host}");
        }
        for host in ["notcorp.example", "corp.example.com", "192.0.2.1"] {
            assert!(is_used(host), "{host}");
        }
    }

    #[test]
    fn bad_settings_are_refused_without_the_password() {
        for url in ["socks5://u:hunter2@a", "https://u:hunter2@a", "http://u:hunter2@a/proxy.pac", "a:b"] {
            assert!(!Proxy::new(url, &[]).err().unwrap().contains("hunter2"), "{url}");
        }
        for entry in ["http://a", "a:b", "a*b"] {
            assert!(DirectHosts::try_from(entry.to_owned()).is_err(), "{entry}");
        }
        assert!(Proxy::new(" ", &[]).unwrap().settings().is_none());
    }
}
