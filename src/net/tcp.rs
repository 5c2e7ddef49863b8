//! A TCP connection that detects that the server has closed it before it is reused.
//!
//! Tokio reads a socket only after its event loop has seen it become readable, which takes a while on a busy
//! gateway. A request that is written to a closed connection in that time has an unknown outcome. hyper tries a
//! read before it writes a request, so here that read goes straight to the kernel.

use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper_util::client::legacy::connect::{Connected, Connection};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// The least time between direct reads. Most reads that find nothing come right after one that found data, and a
/// system call for each of them would be wasted.
const RECHECK_INTERVAL: Duration = Duration::from_millis(1);

pub(crate) struct Tcp {
    stream: TcpStream,
    /// Bytes that were read from the stream before it was wrapped. They are returned first.
    first_bytes: Bytes,
    last_read: Instant,
}

impl Tcp {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self::with_first_bytes(stream, Bytes::new())
    }

    pub(super) fn with_first_bytes(stream: TcpStream, first_bytes: Bytes) -> Self {
        Self { stream, first_bytes, last_read: Instant::now() }
    }

    fn read_directly(&self, buffer: &mut ReadBuf) -> io::Result<()> {
        let socket = SockRef::from(&self.stream);
        // Peek first: there is almost never any data, and then the buffer need not be initialized.
        if socket.peek(&mut [MaybeUninit::uninit()])? > 0 {
            let length = (&*socket).read(buffer.initialize_unfilled())?;
            buffer.advance(length);
        }
        Ok(())
    }
}

impl AsyncRead for Tcp {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if !self.first_bytes.is_empty() {
            let length = self.first_bytes.len().min(buffer.remaining());
            buffer.put_slice(&self.first_bytes.split_to(length));
            return Poll::Ready(Ok(()));
        }
        let (mut result, now) = (Pin::new(&mut self.stream).poll_read(context, buffer), Instant::now());
        if result.is_pending() {
            if now - self.last_read < RECHECK_INTERVAL {
                return result;
            }
            result = match self.read_directly(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => Poll::Pending,
                outcome => Poll::Ready(outcome),
            };
        }
        self.last_read = now;
        result
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Connection for Tcp {
    fn connected(&self) -> Connected {
        self.stream.connected()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use futures_util::FutureExt;
    use tokio::io::AsyncReadExt;

    use super::*;

    /// After connecting, this test never yields, so tokio's event loop cannot see the close.
    #[tokio::test]
    async fn last_words_and_a_close_are_read_before_the_runtime_has_heard_of_them() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = Tcp::new(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
        listener.accept().unwrap().0.write_all(b"bye").unwrap();
        let (mut received, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(30));
        while client.read_to_end(&mut received).now_or_never().is_none() {
            assert!(Instant::now() < deadline, "the close was not noticed");
        }
        assert_eq!(received, b"bye");
    }
}
