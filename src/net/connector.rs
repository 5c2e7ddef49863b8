//! Opens TCP and TLS connections for hyper's pooled client.

use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt, service_fn};

use super::outgoing::OutgoingConnection;
use super::tcp::Tcp;
use super::{Proxy, Resolver, Tls, descriptors};

/// For the name look-up, TCP, any proxy and the TLS handshake together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// TCP keep-alive. A stream may be silent for minutes, so only TCP can detect that the peer has gone.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEPALIVE_PROBES: u32 = 3;

/// `TCP_USER_TIMEOUT`. Linux sends no keep-alive probes while data is unacknowledged, and by default it retransmits
/// that data for a quarter of an hour.
#[cfg(target_os = "linux")]
const UNACKNOWLEDGED_TIMEOUT: Duration = Duration::from_secs(60);

/// Opens connections to `http` and `https` URLs, directly or through the proxy. A host that is an IP address
/// bypasses the resolver, and so also any address guard in it.
#[derive(Clone)]
pub(crate) struct Connector {
    resolver: Resolver,
    tls: Tls,
    proxy: Proxy,
}

impl Connector {
    pub(crate) fn new(tls: Tls, proxy: Proxy) -> Self {
        Self::with_resolver(Resolver::default(), tls, proxy)
    }

    pub(crate) fn with_resolver(resolver: Resolver, tls: Tls, proxy: Proxy) -> Self {
        Self { resolver, tls, proxy }
    }

    async fn open(self, uri: Uri) -> Result<TokioIo<Tcp>, BoxError> {
        let Some(route) = self.proxy.route_to(&uri) else {
            return Ok(TokioIo::new(Tcp::new(dial(self.resolver, uri).await?.into_inner())));
        };
        let port = uri.port_u16().unwrap_or(if uri.scheme() == Some(&Scheme::HTTP) { 80 } else { 443 });
        let mut outcome = Err("the host has no address".into());
        for target in self.resolver.targets_for_proxy(uri.host().unwrap_or_default(), port).await? {
            let proxy = dial(Resolver::default(), route.address().clone()).await;
            let tunnel = route.tunnel(proxy.map_err(|error| route.unreachable(error))?, &target).await;
            outcome = tunnel.map(TokioIo::new).map_err(Into::into);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

async fn dial(resolver: Resolver, uri: Uri) -> Result<TokioIo<TcpStream>, BoxError> {
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // hyper divides this time among the host's addresses, so an unreachable one leaves time for the next.
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE_IDLE));
    tcp.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
    tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(UNACKNOWLEDGED_TIMEOUT));
    Ok(tcp.oneshot(uri).await?)
}

impl Service<Uri> for Connector {
    type Response = OutgoingConnection<MaybeHttpsStream<TokioIo<Tcp>>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let this = self.clone();
        let connect = async move {
            if uri.scheme() == Some(&Scheme::HTTP) {
                return this.open(uri).await.map(MaybeHttpsStream::Http);
            }
            let config = this.tls.config().await?;
            let tcp = service_fn(move |uri| this.clone().open(uri));
            HttpsConnector::from((tcp, config)).oneshot(uri).await
        };
        Box::pin(async move {
            let late = format!("no connection within {} s", CONNECT_TIMEOUT.as_secs());
            let permit = tokio::time::timeout(CONNECT_TIMEOUT, descriptors::take()).await.map_err(|_| {
                io::Error::other(
                    "the gateway is at its limit of outgoing connections; raise its limit on open files",
                )
            })?;
            let connected = tokio::time::timeout(CONNECT_TIMEOUT, connect).await;
            connected
                .map_err(|_| io::Error::new(io::ErrorKind::TimedOut, late))?
                .map(|io| OutgoingConnection::new(io, permit))
        })
    }
}
