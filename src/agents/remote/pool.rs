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

use crate::net::Connector;

/// The lowest cap that RFC 9113 recommends to servers.
const CALLS_PER_CLIENT: usize = 100;

/// As many pooled clients as the open calls need. Each closes its own connections once they are idle.
pub(super) struct Pool<B> {
    builder: Builder,
    connector: Connector,
    lanes: Mutex<Vec<Lane<B>>>,
}

struct Lane<B> {
    client: Client<Connector, B>,
    /// Each open call holds a clone.
    calls: Arc<()>,
}

/// A response's body, which keeps its call's place until it is dropped.
pub(super) struct Inbound {
    body: Incoming,
    _place: Arc<()>,
}

impl<B> Pool<B>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    pub(super) fn new(builder: &Builder, connector: Connector) -> Self {
        Self { builder: builder.clone(), connector, lanes: Mutex::default() }
    }

    /// The first client with room takes the call, so the later ones fall idle as the load drops.
    pub(super) fn request(
        &self,
        request: Request<B>,
    ) -> impl Future<Output = Result<Response<Inbound>, Error>> + use<B> {
        let mut lanes = self.lanes.lock();
        let with_room = lanes.iter().position(|lane| Arc::strong_count(&lane.calls) <= CALLS_PER_CLIENT);
        let index = with_room.unwrap_or_else(|| {
            lanes.push(Lane { client: self.builder.build(self.connector.clone()), calls: Arc::default() });
            lanes.len() - 1
        });
        let (response, _place) = (lanes[index].client.request(request), lanes[index].calls.clone());
        async move { Ok(response.await?.map(|body| Inbound { body, _place })) }
    }
}

impl Body for Inbound {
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
