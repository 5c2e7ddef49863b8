//! Finds the addresses behind a host's name.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{self, BoxFuture, FutureExt, TryFutureExt};
use hyper_util::client::legacy::connect::dns::Name;

type Addresses = BoxFuture<'static, io::Result<Vec<SocketAddr>>>;

/// Asks the system by default.
#[derive(Clone)]
pub(crate) struct Resolver(Arc<dyn Fn(&str) -> Addresses + Send + Sync>);

impl Default for Resolver {
    fn default() -> Self {
        Self::new(|host| tokio::net::lookup_host((host.to_owned(), 0)).map_ok(Iterator::collect).boxed())
    }
}

impl Resolver {
    pub(crate) fn new(look_up: impl Fn(&str) -> Addresses + Send + Sync + 'static) -> Self {
        Self(Arc::new(look_up))
    }

    /// Sends `host` to this one address. The URL keeps the name, and so do TLS and the `Host` header.
    pub(crate) fn pinning(self, host: String, address: IpAddr) -> Self {
        Self::new(move |asked| match asked == host {
            true => future::ok(vec![(address, 0).into()]).boxed(),
            false => self.look_up(asked),
        })
    }

    pub(crate) fn look_up(&self, host: &str) -> Addresses {
        (self.0)(host)
    }
}

impl tower::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        self.look_up(name.as_str()).map_ok(Vec::into_iter).boxed()
    }
}
