//! The memory that large requests may hold together.
//!
//! Bytes count as they arrive, so a sender holds nothing by announcing a size. Nobody waits for room: an HTTP/2
//! stream that is not read fills its connection's window, and stalls the very calls that would make room.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::protocol::{Error, ErrorKind, Request, Result};

/// A request up to this size is not counted, and so never refused. An open stream takes about as much.
const SMALL: usize = 64 << 10;

/// What a part or another entry of a list takes once it is decoded, however few bytes brought it.
const ENTRY: usize = 256;

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(super) struct Budget {
    pub all: Pool,
    /// Bodies that are long in coming count here too. They get only half, so the rest is there for prompt ones.
    pub slow: Pool,
}

/// A number of bytes that are held.
#[derive(Clone, Default)]
pub(super) struct Pool(Arc<AtomicUsize>);

/// One request's part of a pool. It goes back when the last clone is dropped.
#[derive(Clone, Default)]
pub(super) struct Share(Option<Arc<Held>>);

struct Held {
    pool: Pool,
    bytes: AtomicUsize,
}

impl Pool {
    /// Refuses early what has no room now. It holds nothing.
    pub(super) fn expect(&self, share: &Share, bytes: usize, limit: usize) -> Result<()> {
        let others = || self.0.load(Relaxed) - share.bytes();
        if bytes <= SMALL || fits(others(), bytes, limit) { Ok(()) } else { Err(full()) }
    }

    /// Grows `share` to `bytes`.
    pub(super) fn cover(&self, share: &mut Share, bytes: usize, limit: usize) -> Result<()> {
        let own = share.bytes();
        if bytes <= SMALL.max(own) {
            return Ok(());
        }
        let grown = |total| fits(total - own, bytes, limit).then_some(total - own + bytes);
        self.0.try_update(Relaxed, Relaxed, grown).map_err(|_| full())?;
        let held = share.0.get_or_insert_with(|| Arc::new(Held { pool: self.clone(), bytes: 0.into() }));
        held.bytes.store(bytes, Relaxed);
        Ok(())
    }

    /// Adds the lists of a request that has just been decoded.
    pub(super) fn cover_lists(&self, share: &mut Share, request: &Request, limit: usize) -> Result<()> {
        let (Request::SendMessage(send) | Request::SendStreamingMessage(send)) = request else {
            return Ok(());
        };
        let entries = send.message.as_ref().map_or(0, |it| it.parts.len() + it.extensions.len())
            + send.configuration.as_ref().map_or(0, |it| it.accepted_output_modes.len());
        self.cover(share, share.bytes() + entries * ENTRY, limit)
    }
}

impl Share {
    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |held| held.bytes.load(Relaxed))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// As something for a task to keep while it has the message in memory.
    pub(super) fn into_guard(self) -> Option<Arc<dyn Send + Sync>> {
        Some(self.0?)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.pool.0.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

/// A request that is alone always fits, so that a retry can always succeed.
fn fits(others: usize, bytes: usize, limit: usize) -> bool {
    others == 0 || others + bytes <= limit
}

fn full() -> Error {
    let message = "the gateway's memory for large requests (limits.in_flight) is in use; try again";
    Error { retry_after: Some(RETRY_AFTER), ..Error::new(ErrorKind::Unavailable, message) }
}
