//! Finds the addresses behind a host's name.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{self, BoxFuture, FutureExt, TryFutureExt};
use hyper_util::client::legacy::connect::dns::Name;

type Addresses = BoxFuture<'static, io::Result<Vec<SocketAddr>>>;

/// A DNS resolver that can be wrapped to filter or fix its answers. By default it asks the system.
#[derive(Clone)]
pub(crate) struct Resolver {
    look_up: Arc<dyn Fn(&str) -> Addresses + Send + Sync>,
    /// Whether a name must be resolved here even when there is a proxy.
    restricts: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Default for Resolver {
    fn default() -> Self {
        Self::new(|host| tokio::net::lookup_host((host.to_owned(), 0)).map_ok(Iterator::collect).boxed())
    }
}

impl Resolver {
    pub(crate) fn new(look_up: impl Fn(&str) -> Addresses + Send + Sync + 'static) -> Self {
        Self { look_up: Arc::new(look_up), restricts: Arc::new(|_| false) }
    }

    /// Resolves these names here and gives a proxy the address, since the proxy's own look-up might find others.
    pub(crate) fn restricting(self, names: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { restricts: Arc::new(names), ..self }
    }

    /// Resolves `host` to this one address. The URL keeps the name, and so do TLS and the `Host` header.
    pub(crate) fn pinning(self, host: String, address: IpAddr) -> Self {
        let restricts = self.restricts.clone();
        let look_up = move |asked: &str| match asked == host {
            true => future::ok(vec![(address, 0).into()]).boxed(),
            false => self.look_up(asked),
        };
        Self { look_up: Arc::new(look_up), restricts }
    }

    pub(crate) fn look_up(&self, host: &str) -> Addresses {
        (self.look_up)(host)
    }

    /// The `host:port` targets to try in a CONNECT request, in order.
    pub(super) async fn targets_for_proxy(&self, host: &str, port: u16) -> io::Result<Vec<String>> {
        let is_name = matches!(url::Host::parse(host), Ok(url::Host::Domain(_)));
        if !is_name || !(self.restricts)(host) {
            return Ok(vec![format!("{host}:{port}")]);
        }
        let found = self.look_up(host).await?;
        Ok(found.iter().map(|address| SocketAddr::new(address.ip(), port).to_string()).collect())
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
