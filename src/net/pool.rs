//! Spreads calls over connections. hyper's pooled client keeps one HTTP/2 connection to a server, and there a
//! call beyond the server's cap on streams waits until another has ended, which can take hours.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::TryFutureExt;
use http::{Request, Response, Version};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use hyper_util::client::legacy::{Builder, Client, Error};
use parking_lot::Mutex;
use tower::BoxError;

use super::Connector;
use super::driver::{DriverAccess, DriverLink};

/// The lowest cap that RFC 9113 recommends to servers.
const CALLS_PER_CLIENT: usize = 100;

/// A set of hyper's pooled clients, which grows with the number of open calls. Each client closes its own
/// connections once they are idle.
pub(crate) struct ClientPool<B> {
    builder: Builder,
    connector: Connector,
    clients: Mutex<Vec<SharedClient<B>>>,
}

struct SharedClient<B> {
    client: Client<Connector, B>,
    /// Each open call holds a clone, so the reference count gives the number of calls.
    calls: Arc<()>,
}

/// A response's body, which counts as an open call until it is dropped.
pub struct PooledBody {
    body: Incoming,
    /// `None` if only the connection's own task polls it.
    driver: Option<DriverAccess>,
    _call: Arc<()>,
}

impl<B> ClientPool<B>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    pub(crate) fn new(builder: &Builder, connector: Connector) -> Self {
        Self { builder: builder.clone(), connector, clients: Mutex::default() }
    }

    /// Sends a request on the first client that has spare capacity, so later clients become idle as the load drops.
    pub(crate) fn request(
        &self,
        request: Request<B>,
    ) -> impl Future<Output = Result<Response<PooledBody>, Error>> + use<B> {
        let mut clients = self.clients.lock();
        let with_room =
            clients.iter().position(|shared| Arc::strong_count(&shared.calls) <= CALLS_PER_CLIENT);
        let index = with_room.unwrap_or_else(|| {
            clients.push(SharedClient {
                client: self.builder.build(self.connector.clone()),
                calls: Arc::default(),
            });
            clients.len() - 1
        });
        let (response, _call) = (clients[index].client.request(request), clients[index].calls.clone());
        response.map_ok(|response| {
            // An HTTP/2 connection serves other responses too, so no single reader may take it over.
            let link =
                response.extensions().get::<DriverLink>().filter(|_| response.version() < Version::HTTP_2);
            let driver = link.and_then(DriverLink::access);
            response.map(|body| PooledBody { body, driver, _call })
        })
    }
}

impl Body for PooledBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { body, driver, .. } = &mut *self;
        let mut poll_body = |context: &mut Context| Pin::new(&mut *body).poll_frame(context);
        match driver {
            Some(driver) => driver.poll(context, poll_body),
            None => poll_body(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
