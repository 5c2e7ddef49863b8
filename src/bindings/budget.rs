//! The memory that large requests may hold together.
//!
//! Bytes count as they arrive, so a sender holds nothing by announcing a size. Nobody waits for room: an HTTP/2
//! stream that is not read fills its connection's window, and stalls the very calls that would make room.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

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
pub(super) struct Pool(Arc<Mutex<Usage>>);

#[derive(Default)]
struct Usage {
    total: usize,
    by_caller: HashMap<Arc<str>, usize>,
}

/// One request's part of a pool. It goes back when the last clone is dropped.
#[derive(Clone, Default)]
pub(super) struct Share(Option<Arc<Held>>);

struct Held {
    pool: Pool,
    caller: Arc<str>,
    bytes: AtomicUsize,
}

impl Pool {
    /// Refuses early what has no room now. It holds nothing.
    pub(super) fn expect(&self, share: &Share, caller: &str, bytes: usize, limit: usize) -> Result<()> {
        if bytes <= SMALL { Ok(()) } else { self.0.lock().check(share, caller, bytes, limit) }
    }

    /// Grows `share` to `bytes`.
    pub(super) fn cover(
        &self,
        share: &mut Share,
        caller: &Arc<str>,
        bytes: usize,
        limit: usize,
    ) -> Result<()> {
        let own = share.bytes();
        if bytes <= SMALL.max(own) {
            return Ok(());
        }
        let mut usage = self.0.lock();
        usage.check(share, caller, bytes, limit)?;
        usage.total += bytes - own;
        *usage.by_caller.entry(caller.clone()).or_default() += bytes - own;
        let empty = || Arc::new(Held { pool: self.clone(), caller: caller.clone(), bytes: 0.into() });
        share.0.get_or_insert_with(empty).bytes.store(bytes, Relaxed);
        Ok(())
    }

    /// Adds the lists of a request that has just been decoded.
    pub(super) fn cover_lists(
        &self,
        share: &mut Share,
        caller: &Arc<str>,
        request: &Request,
        limit: usize,
    ) -> Result<()> {
        let (Request::SendMessage(send) | Request::SendStreamingMessage(send)) = request else {
            return Ok(());
        };
        let entries = send.message.as_ref().map_or(0, |it| it.parts.len() + it.extensions.len())
            + send.configuration.as_ref().map_or(0, |it| it.accepted_output_modes.len());
        self.cover(share, caller, share.bytes() + entries * ENTRY, limit)
    }
}

impl Usage {
    /// A named caller gets half, so that it cannot shut out the others.
    fn check(&self, share: &Share, caller: &str, bytes: usize, limit: usize) -> Result<()> {
        // A request that is alone always fits, so that a retry can always succeed.
        let fits = |held: usize, limit| held == share.bytes() || held - share.bytes() + bytes <= limit;
        let callers = self.by_caller.get(caller).copied().unwrap_or(0);
        if fits(self.total, limit) && (caller.is_empty() || fits(callers, limit / 2)) {
            Ok(())
        } else {
            Err(full())
        }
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
        let (bytes, mut usage) = (*self.bytes.get_mut(), self.pool.0.lock());
        usage.total -= bytes;
        if let Some(left) = usage.by_caller.remove(&self.caller).filter(|held| *held > bytes) {
            usage.by_caller.insert(self.caller.clone(), left - bytes);
        }
    }
}

fn full() -> Error {
    let message = "the gateway's memory for large requests (limits.in_flight) is in use; try again";
    Error { retry_after: Some(RETRY_AFTER), ..Error::new(ErrorKind::Unavailable, message) }
}
