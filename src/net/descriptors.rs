//! Shares out the file descriptors that the process may open, so that neither direction can starve the other.
//!
//! | for | share |
//! |---|---|
//! | clients' connections | a half, and an eighth more for health checks and refusals |
//! | the store, its files and the rest | [`FOR_THE_REST`] |
//! | connections to agents, webhooks and identity providers | what is left |

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const FOR_THE_REST: usize = 96;
const FEWEST_OUTGOING: usize = 32;

/// The limit is the process's, so these are too.
static OUTGOING: LazyLock<(usize, Arc<Semaphore>)> = LazyLock::new(|| {
    let count = (open_files() / 8 * 3).saturating_sub(FOR_THE_REST).max(FEWEST_OUTGOING);
    (count, Semaphore::new(count).into())
});

/// How many connections one port serves.
pub(crate) fn incoming_limit() -> usize {
    open_files() / 2
}

/// Whether a new message should wait. The last quarter is for reading and canceling the tasks that are running.
pub(crate) fn are_descriptors_scarce() -> bool {
    OUTGOING.1.available_permits() <= OUTGOING.0 / 4
}

/// Waits until another outgoing connection may be opened.
pub(super) async fn take() -> Option<OwnedSemaphorePermit> {
    OUTGOING.1.clone().acquire_owned().await.ok()
}

fn open_files() -> usize {
    #[cfg(unix)]
    let files = rlimit::Resource::NOFILE.get_soft().ok().and_then(|files| files.try_into().ok());
    #[cfg(not(unix))]
    let files = None;
    files.unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS)
}

/// A connection that counts until it is dropped.
pub(crate) struct Counted<T> {
    pub(super) io: T,
    pub(super) _permit: Option<OwnedSemaphorePermit>,
}

impl<T: Read + Unpin> Read for Counted<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(context, buffer)
    }
}

impl<T: Write + Unpin> Write for Counted<T> {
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

impl<T: Connection> Connection for Counted<T> {
    fn connected(&self) -> Connected {
        self.io.connected()
    }
}
