//! A connection that the gateway has opened. It counts against the [descriptors](super::descriptors) until it is dropped.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::sync::OwnedSemaphorePermit;

use super::driver::DriverLink;

pub(crate) struct OutgoingConnection<T> {
    io: T,
    driver: DriverLink,
    _descriptor: Option<OwnedSemaphorePermit>,
}

impl<T> OutgoingConnection<T> {
    pub(super) fn new(io: T, descriptor: Option<OwnedSemaphorePermit>) -> Self {
        Self { io, driver: DriverLink::default(), _descriptor: descriptor }
    }

    /// Adds the connection's [`DriverLink`] to the data that hyper attaches to each response.
    pub(super) fn describe(&self, connected: Connected) -> Connected {
        connected.extra(self.driver.clone())
    }
}

impl<T: Read + Unpin> Read for OutgoingConnection<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        self.driver.note_read();
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl<T: Write + Unpin> Write for OutgoingConnection<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}

impl<T: Connection> Connection for OutgoingConnection<T> {
    fn connected(&self) -> Connected {
        self.describe(self.io.connected())
    }
}
