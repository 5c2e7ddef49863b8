//! Gathers HTTP/2 frames into fewer writes.
//!
//! h2 flushes after every DATA frame, so a gRPC call costs four system calls where HTTP/1 costs two. Here a
//! flush that follows new frames is put off until the connection's task is polled again, which it asks for at
//! once. Whatever other streams have queued by then leaves in the same write.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};

/// The most that is held back. A larger write is worth its system call.
const CAPACITY: usize = 32 << 10;

pub(crate) struct Coalesced<T> {
    io: T,
    /// Known from the first write. HTTP/1 writes whole messages, so it passes straight through.
    is_http2: Option<bool>,
    held: BytesMut,
    has_grown: bool,
}

impl<T: Write + Unpin> Coalesced<T> {
    pub(crate) fn new(io: T) -> Self {
        Self { io, is_http2: None, held: BytesMut::new(), has_grown: false }
    }

    fn poll_drain(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.held.is_empty() {
            match ready!(Pin::new(&mut self.io).poll_write(context, &self.held))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written if written == self.held.len() => self.held = BytesMut::new(),
                written => self.held.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: Write + Unpin> Write for Coalesced<T> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        // A client opens with the preface, and a server with the length of its SETTINGS frame.
        let opens_http2 =
            || slices.first().is_some_and(|first| matches!(**first, [0, ..] | [b'P', b'R', b'I', b' ', ..]));
        if *self.is_http2.get_or_insert_with(opens_http2) {
            let length: usize = slices.iter().map(|slice| slice.len()).sum();
            if self.held.len() + length <= CAPACITY {
                self.held.reserve(length.max(2048));
                slices.iter().for_each(|slice| self.held.extend_from_slice(slice));
                self.has_grown = true;
                return Poll::Ready(Ok(length));
            }
            ready!(self.poll_drain(context))?;
        }
        Pin::new(&mut self.io).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if std::mem::take(&mut self.has_grown) {
            // h2 flushes on every poll.
            context.waker().wake_by_ref();
            return Poll::Ready(Ok(()));
        }
        ready!(self.poll_drain(context))?;
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(context))?;
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}

impl<T: Read + Unpin> Read for Coalesced<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl<T: Connection> Connection for Coalesced<T> {
    fn connected(&self) -> Connected {
        self.io.connected()
    }
}

#[cfg(test)]
mod tests {
    use hyper_util::rt::TokioIo;
    use tokio::io::AsyncWriteExt;

    use super::*;

    async fn sent_after_one_flush(writes: &[&[u8]]) -> (usize, Vec<u8>) {
        let mut io = TokioIo::new(Coalesced::new(TokioIo::new(Vec::new())));
        for bytes in writes {
            io.write_all(bytes).await.unwrap();
            io.flush().await.unwrap();
        }
        let early = io.inner().io.inner().len();
        io.flush().await.unwrap();
        (early, io.into_inner().io.into_inner())
    }

    #[tokio::test]
    async fn only_small_http2_frames_wait_and_all_keep_their_order() {
        assert_eq!(sent_after_one_flush(&[b"HTTP/1.1", b" 200"]).await, (12, b"HTTP/1.1 200".to_vec()));
        assert_eq!(sent_after_one_flush(&[b"PRI ", b"frame"]).await, (0, b"PRI frame".to_vec()));
        let frames = [&b"\0small"[..], &[7; CAPACITY], b"last"];
        assert_eq!(sent_after_one_flush(&frames).await, (6 + CAPACITY, frames.concat()));
    }
}
