//! Keeps web pages from driving a gateway on their visitor's machine.
//!
//! A page that calls the gateway's address directly gives itself away by `Origin`. One that points its own
//! DNS name at that address gives itself away by `Host`.

use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::response::Response;
use futures_util::future::{Either, Ready, ok};
use http::{Request, header::ORIGIN, request::Parts};
use tower::{Layer, Service};

use crate::bindings::{self, PublicUrl};
use crate::protocol::{Error, ErrorKind};

#[derive(Clone)]
pub(super) struct SameOriginLayer {
    public: Option<Arc<Public>>,
}

/// What `public_url` allows.
struct Public {
    host: String,
    origin: String,
}

impl SameOriginLayer {
    pub(super) fn new(public_url: Option<&PublicUrl>) -> Self {
        let public = public_url.map(|url| Public { host: url.host().to_owned(), origin: url.origin() });
        Self { public: public.map(Arc::new) }
    }

    fn check(&self, head: &Parts) -> Result<(), String> {
        let host = bindings::host(head);
        if let Some(host) = host.filter(|host| !self.is_own_host(host)) {
            return Err(format!("the host {host:?} is not this gateway's; set public_url if it should be"));
        }
        let origin = head.headers.get(ORIGIN).map(|origin| origin.to_str().unwrap_or_default());
        match origin.filter(|origin| !self.is_own_origin(origin, host)) {
            Some(origin) => Err(format!("requests from pages at the origin {origin:?} are not allowed")),
            None => Ok(()),
        }
    }

    /// Any port will do, since a tunnel or a proxy changes it.
    fn is_own_host(&self, host: &str) -> bool {
        let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
        let name = host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name);
        name.trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
            || name.eq_ignore_ascii_case("localhost")
            || self.public.as_ref().is_some_and(|public| name.eq_ignore_ascii_case(&public.host))
    }

    fn is_own_origin(&self, origin: &str, host: Option<&str>) -> bool {
        origin.strip_prefix("http://").is_some_and(|authority| Some(authority) == host)
            || self.public.as_ref().is_some_and(|public| origin == public.origin)
    }
}

impl<S> Layer<S> for SameOriginLayer {
    type Service = SameOrigin<S>;

    fn layer(&self, inner: S) -> SameOrigin<S> {
        SameOrigin { inner, rule: self.clone() }
    }
}

#[derive(Clone)]
pub(super) struct SameOrigin<S> {
    inner: S,
    rule: SameOriginLayer,
}

impl<S: Service<Request<B>, Response = Response>, B> Service<Request<B>> for SameOrigin<S> {
    type Response = Response;
    type Error = S::Error;
    type Future = Either<S::Future, Ready<Result<Response, S::Error>>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (head, body) = request.into_parts();
        match self.rule.check(&head) {
            Ok(()) => Either::Left(self.inner.call(Request::from_parts(head, body))),
            Err(why) => Either::Right(ok(bindings::refuse(
                &head.headers,
                Error::new(ErrorKind::PermissionDenied, why),
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_origins_must_be_the_gateways_own() {
        let rule = SameOriginLayer::new(Some(&"https://agents.example/a2a".parse().unwrap()));
        for host in ["127.0.0.1:8080", "LOCALHOST", "[::1]", "[::1]:9", "agents.example:443"] {
            assert!(rule.is_own_host(host), "{host}");
        }
        for host in ["", "other.example", "localhost.other.example", "127.0.0.1.other.example:80", "0.0.0.0"]
        {
            assert!(!rule.is_own_host(host), "{host}");
        }
        let is_own = |origin| rule.is_own_origin(origin, Some("localhost:8080"));
        assert!(["http://localhost:8080", "https://agents.example"].into_iter().all(is_own));
        assert!(!["null", "http://localhost:3000", "https://other.example"].into_iter().any(is_own));
    }
}
