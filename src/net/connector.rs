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
use tower::{BoxError, Service, ServiceExt};

use super::outgoing::Outgoing;
use super::tcp::Tcp;
use super::{Resolver, Tls, descriptors};

/// For the name look-up, TCP and the TLS handshake together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A stream may be silent for minutes, so only TCP can tell that its peer is gone.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEPALIVE_PROBES: u32 = 3;

/// Keep-alive rests while data is unacknowledged, and Linux would resend that for a quarter of an hour.
#[cfg(target_os = "linux")]
const UNACKNOWLEDGED: Duration = Duration::from_secs(60);

/// Connects to `http` and `https` URLs, finding hosts with `R`. IP literals do not go through `R`.
#[derive(Clone)]
pub(crate) struct Connector<R = Resolver> {
    tcp: HttpConnector<R>,
    tls: Tls,
}

impl Connector {
    pub(crate) fn new(tls: Tls) -> Self {
        Self::with_resolver(Resolver::default(), tls)
    }
}

impl<R> Connector<R> {
    pub(crate) fn with_resolver(resolver: R, tls: Tls) -> Self {
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Shared among a name's addresses, so that a dead one leaves time for the next.
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        tcp.set_keepalive(Some(KEEPALIVE_IDLE));
        tcp.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
        tcp.set_keepalive_retries(Some(KEEPALIVE_PROBES));
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(UNACKNOWLEDGED));
        Self { tcp, tls }
    }
}

impl<R> Service<Uri> for Connector<R>
where
    R: Clone + Send + 'static,
    HttpConnector<R>: Service<Uri, Response = TokioIo<TcpStream>, Error: Into<BoxError>, Future: Send>,
{
    type Response = Outgoing<MaybeHttpsStream<TokioIo<Tcp>>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Self { tcp, tls } = self.clone();
        let tcp = tcp.map_response(|stream| TokioIo::new(Tcp::new(stream.into_inner())));
        let connect = async move {
            if uri.scheme() == Some(&Scheme::HTTP) {
                return tcp.oneshot(uri).await.map(MaybeHttpsStream::Http).map_err(Into::into);
            }
            HttpsConnector::from((tcp, tls.config().await?)).oneshot(uri).await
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
                .map(|io| Outgoing::new(io, permit))
        })
    }
}
