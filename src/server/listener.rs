//! The accept loop. Each connection speaks HTTP/1.1 or, as gRPC does, HTTP/2, in clear text or over TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use http::Request;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::screen::Routes;
use crate::access::{Identity, Peer, Tls};
use crate::net::Coalesced;

/// Connections that may wait to be accepted, as when every client returns after a restart.
const BACKLOG: u32 = 4096;

/// How long a connection may go without a request's headers. It outlasts the idle time of common load
/// balancers, which would otherwise reuse a connection just as it closes.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);

/// A gRPC client keeps all its calls on one connection, and a stream can last for hours.
const STREAMS: u32 = 10_000;

/// Large enough that a big message does not wait on round trips.
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;
const FRAME_SIZE: u32 = 256 << 10;

/// How often a silent HTTP/2 peer is checked for life.
const PING_INTERVAL: Duration = Duration::from_secs(60);

/// The pause after a failed accept, which mostly means that no file descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub(super) fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // So that a restart need not wait for old connections to time out. Windows would share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and then until the calls in flight have ended. `tls` is asked for each connection.
    pub(super) async fn serve(
        self,
        routes: impl Routes,
        tls: impl Fn() -> Option<Arc<Tls>>,
        stop: CancellationToken,
    ) {
        let (http, connections) = (http(), GracefulShutdown::new());
        while let Some((stream, from)) = stop.run_until_cancelled(self.accept()).await {
            let (http, watcher, stop) = (http.clone(), connections.watcher(), stop.clone());
            let (routes, tls) = (routes.clone(), tls());
            let connection = async move {
                let opened = stop.run_until_cancelled(timeout(HEADER_TIMEOUT, open(stream, tls))).await;
                let Some(opened) = opened else { return Ok(()) };
                let (stream, certified) = opened??;
                let peer = Peer { address: from.ip(), certified };
                let service =
                    TowerToHyperService::new(routes.map_request(move |mut request: Request<Incoming>| {
                        request.extensions_mut().insert(peer.clone());
                        request
                    }));
                watcher.watch(http.serve_connection(Coalesced::new(TokioIo::new(stream)), service)).await
            };
            tokio::spawn(connection.inspect_err(|error| tracing::debug!(%error, "a connection ended badly")));
        }
        drop(self.socket);
        connections.shutdown().await;
    }

    async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            match self.socket.accept().await {
                Ok((stream, from)) => {
                    // This fails only if the peer has gone, which the first read finds out.
                    _ = stream.set_nodelay(true);
                    return (stream, from);
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }
}

/// Waits for a request's first bytes: hyper's own timer starts only once they have told it the protocol.
async fn open(
    stream: TcpStream,
    tls: Option<Arc<Tls>>,
) -> io::Result<(impl AsyncRead + AsyncWrite + Unpin, Option<Arc<Identity>>)> {
    let Some(tls) = tls else {
        stream.peek(&mut [0]).await?;
        return Ok((Either::Left(stream), None));
    };
    // Boxed, since a TLS session is large, and would make every connection in clear text as large.
    let (mut stream, certified) = Box::pin(tls.accept(stream)).await?;
    stream.fill_buf().await?;
    Ok((Either::Right(stream), certified))
}

fn http() -> Builder<TokioExecutor> {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_concurrent_streams(STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_SIZE);
    http
}
