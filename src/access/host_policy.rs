//! Keeps web pages from calling the gateway, except those whose origins the operator allows.
//!
//! A page that calls the gateway's address directly is recognized by its `Origin`. A page that points its own DNS
//! name at a gateway on its visitor's machine (DNS rebinding) is recognized by its `Host`.

use std::net::IpAddr;

use http::header::*;
use http::{Method, request::Parts};
use url::Url;

use super::Cors;
use crate::protocol::{Error, ErrorKind, Result};

/// The response headers that a page's script may read, beyond those that CORS always allows.
const EXPOSED: &str = "a2a-extensions, x-a2a-extensions, a2a-outcome, a2a-replayed, etag, mcp-session-id, payment-required, retry-after, www-authenticate, x-should-retry";

/// The host names and origins that one listener accepts.
#[derive(Clone, Default)]
pub(crate) struct HostPolicy {
    public_url: Option<Url>,
    /// The host in `public_grpc_url`.
    grpc_host: Option<String>,
    is_loopback: bool,
    /// False if the listener is off loopback and has no public URL, since its names are then unknown.
    checks_host: bool,
    cors: Cors,
}

impl HostPolicy {
    pub(crate) fn new(is_loopback: bool, public_url: Option<&Url>) -> Self {
        let checks_host = is_loopback || public_url.is_some();
        Self { public_url: public_url.cloned(), is_loopback, checks_host, ..Self::default() }
    }

    /// Also accepts the host of the gRPC address in cards, which is a `host:port` or a URL.
    pub(crate) fn with_grpc(self, target: &str) -> Self {
        let authority = target.rsplit("//").next().and_then(|rest| rest.split('/').find(|it| !it.is_empty()));
        Self { grpc_host: authority.map(|host| without_port(host).to_owned()), ..self }
    }

    /// Accepts the URL at which people reach the listener through a proxy. It does not turn the `Host` check on.
    pub(super) fn behind_proxy(self, url: Option<Url>) -> Self {
        Self { public_url: url.or(self.public_url), ..self }
    }

    /// The public URL, without a trailing slash.
    pub(super) fn public_url(&self) -> Option<String> {
        self.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned())
    }

    /// Adds the CORS settings. A DNS-rebinding page has no credentials, so `Host` is checked only if none are
    /// needed.
    pub(super) fn for_clients(self, cors: Cors, needs_credentials: bool) -> Self {
        Self { cors, checks_host: self.checks_host && !needs_credentials, ..self }
    }

    /// Refuses an unknown host or origin. For an origin that CORS allows, it returns the response headers to add.
    pub(crate) fn check(&self, head: &Parts) -> Result<Option<HeaderMap>> {
        let refuse = |why: String| Err(Error::new(ErrorKind::PermissionDenied, why));
        let host = host(head);
        if let Some(host) = host.filter(|host| self.checks_host && !self.is_own_host(host)) {
            return refuse(format!(
                "the host {host:?} is not this gateway's; set public_url if it should be"
            ));
        }
        let Some(header) = head.headers.get(ORIGIN) else { return Ok(None) };
        let origin = header.to_str().unwrap_or_default();
        if self.cors.origins.iter().any(|allowed| allowed.0 == origin) {
            Ok(Some(cors_headers(head, header)))
        } else if self.is_own_origin(origin, host) {
            Ok(None)
        } else {
            refuse(format!("requests from pages at the origin {origin:?} are not allowed"))
        }
    }

    /// Any port is accepted, since a tunnel or a proxy changes it. Off loopback any IP address is accepted too:
    /// health probes use one, and DNS rebinding needs a name.
    fn is_own_host(&self, host: &str) -> bool {
        let name = without_port(host);
        let public = self.public_url.as_ref().and_then(Url::host_str);
        name.trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|address: IpAddr| !self.is_loopback || address.to_canonical().is_loopback())
            || name.eq_ignore_ascii_case("localhost")
            || public.into_iter().chain(self.grpc_host.as_deref()).any(|own| name.eq_ignore_ascii_case(own))
    }

    fn is_own_origin(&self, origin: &str, host: Option<&str>) -> bool {
        origin.split_once("://").is_some_and(|(_, authority)| Some(authority) == host)
            || self.public_url.as_ref().is_some_and(|url| origin == url.origin().ascii_serialization())
    }
}

fn without_port(host: &str) -> &str {
    let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name)
}

fn cors_headers(head: &Parts, origin: &HeaderValue) -> HeaderMap {
    let text = HeaderValue::from_static;
    let mut headers = HeaderMap::from_iter([
        (ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone()),
        (ACCESS_CONTROL_ALLOW_CREDENTIALS, text("true")),
        (ACCESS_CONTROL_EXPOSE_HEADERS, text(EXPOSED)),
    ]);
    if head.method == Method::OPTIONS {
        let asked = head.headers.get(ACCESS_CONTROL_REQUEST_HEADERS);
        headers.extend(asked.map(|names| (ACCESS_CONTROL_ALLOW_HEADERS, names.clone())));
        headers.insert(ACCESS_CONTROL_ALLOW_METHODS, text("GET, POST, DELETE"));
        headers.insert(ACCESS_CONTROL_MAX_AGE, text("600"));
    }
    headers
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
    fn off_loopback_a_public_url_keeps_foreign_names_from_an_open_gateway() {
        let url = "https://agents.example".parse().unwrap();
        let takes = |url, needs_credentials, host| {
            let host_policy = HostPolicy::new(false, url).with_grpc("dns:///grpc.example:443");
            let (head, ()) = http::Request::get("/").header(HOST, host).body(()).unwrap().into_parts();
            host_policy.for_clients(Cors::default(), needs_credentials).check(&head).is_ok()
        };
        for host in ["agents.example", "grpc.example:443", "192.0.2.1:8080", "[2001:db8::1]:8080"] {
            assert!(takes(Some(&url), false, host), "{host}");
        }
        assert!(!takes(Some(&url), false, "other.example"));
        assert!(takes(Some(&url), true, "other.example") && takes(None, false, "other.example"));
    }

    #[test]
    fn hosts_and_origins_must_be_the_gateways_own() {
        let host_policy = HostPolicy::new(true, Some(&"https://agents.example/a2a".parse().unwrap()));
        for host in ["127.0.0.1:8080", "LOCALHOST", "[::1]", "[::1]:9", "agents.example:443"] {
            assert!(host_policy.is_own_host(host), "{host}");
        }
        for host in ["", "other.example", "localhost.other.example", "127.0.0.1.other.example:80", "0.0.0.0"]
        {
            assert!(!host_policy.is_own_host(host), "{host}");
        }
        let is_own = |origin| host_policy.is_own_origin(origin, Some("localhost:8080"));
        assert!(["http://localhost:8080", "https://agents.example"].into_iter().all(is_own));
        assert!(!["null", "http://localhost:3000", "https://other.example"].into_iter().any(is_own));
    }
}
