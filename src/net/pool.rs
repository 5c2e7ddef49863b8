//! Spreads calls over connections. hyper's pooled client keeps one HTTP/2 connection to a server, and there a
//! call beyond the server's cap on streams waits until another has ended, which can take hours.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use hyper_util::client::legacy::{Builder, Client, Error};
use parking_lot::Mutex;
use tower::BoxError;

use super::Connector;

/// The lowest cap that RFC 9113 recommends to servers.
const CALLS_PER_CLIENT: usize = 100;

/// As many pooled clients as the open calls need. Each closes its own connections once they are idle.
pub(crate) struct Pool<B> {
    builder: Builder,
    connector: Connector,
    clients: Mutex<Vec<SharedClient<B>>>,
}

struct SharedClient<B> {
    client: Client<Connector, B>,
    /// Each open call holds a clone.
    calls: Arc<()>,
}

/// A response's body, which counts as an open call until it is dropped.
pub struct PooledBody {
    body: Incoming,
    _call: Arc<()>,
}

impl<B> Pool<B>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    pub(crate) fn new(builder: &Builder, connector: Connector) -> Self {
        Self { builder: builder.clone(), connector, clients: Mutex::default() }
    }

    /// The first client with room takes the call, so the later ones fall idle as the load drops.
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
        async move { Ok(response.await?.map(|body| PooledBody { body, _call })) }
    }
}

impl Body for PooledBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
