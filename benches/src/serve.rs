//! Runs the agent's or the peer's routes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::TcpSocket;
use tokio::runtime::{Builder, Runtime};

/// Room for a restarted gateway, which reconnects all its open tasks at once.
const BACKLOG: u32 = 16_384;

/// The cheaper runtime for the cores at hand: on one, a pool of threads only adds wake-ups.
pub fn runtime() -> io::Result<Runtime> {
    let mut builder = match std::thread::available_parallelism()?.get() {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    builder.enable_all().build()
}

/// Serves `routes` and `/readyz` on a loopback port, over HTTP/1.1 and HTTP/2.
pub async fn serve(port: u16, routes: Router) -> io::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
    let listener = socket.listen(BACKLOG)?.tap_io(|stream| {
        if let Err(error) = stream.set_nodelay(true) {
            eprintln!("cannot set TCP_NODELAY: {error}");
        }
    });
    // Turning the router into a service here builds its routes once, not for each connection.
    axum::serve(listener, routes.route("/readyz", get(async || ())).into_make_service()).await
}
