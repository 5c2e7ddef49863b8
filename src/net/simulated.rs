//! An in-memory network for tests on tokio's paused clock, which would jump ahead while a test waits on a real
//! socket.

use std::cell::RefCell;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, FutureExt, TryFutureExt, ready};
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use tokio::io::DuplexStream;
use tower::{BoxError, Service};

use super::outgoing::OutgoingConnection;
use super::{Proxy, Resolver, Tls, connector};

type ConnectFn = Box<dyn Fn(&Uri) -> io::Result<DuplexStream>>;

thread_local! {
    static NETWORK: RefCell<Option<ConnectFn>> = const { RefCell::new(None) };
}

/// From now on, every connection that this thread makes comes from `connect`.
pub(crate) fn take_over(connect: impl Fn(&Uri) -> io::Result<DuplexStream> + 'static) {
    NETWORK.set(Some(Box::new(connect)));
}

/// Replaces the real connector in tests. It uses the real one unless the thread has called [`take_over`].
#[derive(Clone)]
pub(crate) struct Connector(connector::Connector);

type RealSocket = <connector::Connector as Service<Uri>>::Response;

impl Connector {
    pub(crate) fn new(tls: Tls, proxy: Proxy) -> Self {
        Self(connector::Connector::new(tls, proxy))
    }

    pub(crate) fn with_resolver(resolver: Resolver, tls: Tls, proxy: Proxy) -> Self {
        Self(connector::Connector::with_resolver(resolver, tls, proxy))
    }
}

impl Service<Uri> for Connector {
    type Response = Socket<RealSocket>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        match NETWORK.with_borrow(|network| network.as_ref().map(|connect| connect(&uri))) {
            Some(stream) => ready(
                stream
                    .map(|it| Socket::InMemory(OutgoingConnection::new(TokioIo::new(it), None)))
                    .map_err(Into::into),
            )
            .boxed(),
            None => self.0.call(uri).map_ok(Socket::Real).boxed(),
        }
    }
}

pub(crate) enum Socket<S> {
    Real(S),
    InMemory(OutgoingConnection<TokioIo<DuplexStream>>),
}

trait Io: Read + Write + Unpin {}

impl<T: Read + Write + Unpin> Io for T {}

impl<S: Read + Write + Unpin> Socket<S> {
    fn io(self: Pin<&mut Self>) -> Pin<&mut dyn Io> {
        Pin::new(match self.get_mut() {
            Self::Real(io) => io,
            Self::InMemory(io) => io,
        })
    }
}

impl<S: Read + Write + Unpin> Read for Socket<S> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        self.io().poll_read(context, buffer)
    }
}

impl<S: Read + Write + Unpin> Write for Socket<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.io().poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.io().poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.io().poll_shutdown(context)
    }
}

impl<S: Connection> Connection for Socket<S> {
    fn connected(&self) -> Connected {
        match self {
            Self::Real(socket) => socket.connected(),
            Self::InMemory(socket) => socket.describe(Connected::new()),
        }
    }
}
