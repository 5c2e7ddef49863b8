//! The accept loop, in clear text or over TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::either::Either;
use tokio_util::task::TaskTracker;

use super::connection::{ClientConnection, FIRST_CALL_TIMEOUT, ListenerShutdown, OVER_LIMIT_TIMEOUT};
use super::origin_guard::HttpService;
use crate::access::{Identity, Peer, ServerTls};
use crate::bindings::OverConnectionLimit;

/// Connections that may wait to be accepted, as when every client returns after a restart.
const BACKLOG: u32 = 4096;

/// `TCP_USER_TIMEOUT`: how long a peer that is stuck or gone may accept none of the bytes that wait for it.
#[cfg(target_os = "linux")]
const UNREAD_TIMEOUT: Duration = Duration::from_secs(120);

/// The pause after a failed accept, which mostly means that no file descriptor is free.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub(super) struct HttpListener {
    socket: TcpListener,
    address: SocketAddr,
}

impl HttpListener {
    pub(super) fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // So that a restart need not wait for old connections to time out. Windows would share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        // Accepted sockets inherit it.
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(UNREAD_TIMEOUT))?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until it is closed, and then until the calls in flight have ended. `tls` is called for each new
    /// connection, so a reload takes effect at once.
    pub(super) async fn serve(
        self,
        routes: impl HttpService,
        tls: impl Fn() -> Option<Arc<ServerTls>>,
        idle_timeout: Duration,
        shutdown: ListenerShutdown,
    ) {
        let (connections, limit) = (TaskTracker::new(), crate::net::incoming_limit());
        let tracker = connections.clone();
        let for_all = shutdown.clone();
        let serve = move |(stream, from): (TcpStream, SocketAddr)| {
            // Up to a quarter more than the limit are accepted briefly, to be told why they are refused or to pass
            // a health check.
            if tracker.len() > limit + limit / 4 {
                return;
            }
            let over_limit = (tracker.len() >= limit).then_some(OverConnectionLimit { limit });
            // This fails only if the peer has gone, which the first read finds out.
            _ = stream.set_nodelay(true);
            let (routes, tls, shutdown) = (routes.clone(), tls(), for_all.for_connection());
            let connection = async move {
                let handshake_timeout = if over_limit.is_some() {
                    OVER_LIMIT_TIMEOUT
                } else {
                    FIRST_CALL_TIMEOUT.min(idle_timeout)
                };
                let opened =
                    shutdown.stop.run_until_cancelled(timeout(handshake_timeout, open(stream, tls))).await;
                let Some(opened) = opened else { return Ok(()) };
                let (stream, certified) = opened??;
                let peer = Peer { address: from.ip(), certified };
                ClientConnection { routes, peer, over_limit, idle_timeout, shutdown }.serve(stream).await
            };
            tracker
                .spawn(connection.inspect_err(|error| tracing::debug!(%error, "a connection ended badly")));
        };
        while let Some(accepted) = shutdown.stop_accepting.run_until_cancelled(self.accept()).await {
            serve(accepted);
        }
        self.close().into_iter().for_each(serve);
        connections.close();
        connections.wait().await;
    }

    /// Closes the socket, and returns the connections in its backlog. Closing would otherwise reset them, although
    /// their clients may have sent a request already.
    fn close(self) -> Vec<(TcpStream, SocketAddr)> {
        let Ok(socket) = self.socket.into_std() else { return Vec::new() };
        let waiting: Vec<_> = std::iter::from_fn(|| socket.accept().ok()).take(BACKLOG as usize).collect();
        drop(socket);
        let adopt = |(stream, from): (std::net::TcpStream, _)| {
            stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)).ok().zip(Some(from))
        };
        waiting.into_iter().filter_map(adopt).collect()
    }

    async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            match self.socket.accept().await {
                Ok(accepted) => return accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }
}

async fn open(
    stream: TcpStream,
    tls: Option<Arc<ServerTls>>,
) -> io::Result<(impl AsyncRead + AsyncWrite + Unpin, Option<Arc<Identity>>)> {
    let Some(tls) = tls else { return Ok((Either::Left(stream), None)) };
    // Boxed, since the TLS handshake's future is large and would enlarge the future of every clear-text connection
    // too.
    let (stream, certified) = Box::pin(tls.accept(stream)).await?;
    Ok((Either::Right(stream), certified))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn accepted_sockets_give_up_on_a_peer_that_takes_nothing() {
        let listener = HttpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let _client = TcpStream::connect(listener.address()).await.unwrap();
        let (stream, _) = listener.accept().await;
        assert_eq!(socket2::SockRef::from(&stream).tcp_user_timeout().unwrap(), Some(UNREAD_TIMEOUT));
    }
}
