//! Memory for a client's request, which is refused if the budget is full.
//!
//! Bytes count as they arrive, so announcing a large size reserves nothing. A request never waits: an unread HTTP/2
//! stream fills its connection's window, and would stall the calls that could free memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::memory_budget::{MemoryBudget, UNCOUNTED_SIZE, full};
use crate::protocol::{Request, Result};

/// The memory that a part or another list entry takes once decoded, however small it was on the wire.
const LIST_ENTRY_SIZE: usize = 256;

/// The memory that one request holds. It is released when the last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct RequestMemory(Option<Arc<RequestMemoryInner>>);

struct RequestMemoryInner {
    budget: MemoryBudget,
    caller: Arc<str>,
    bytes: AtomicUsize,
}

impl MemoryBudget {
    /// Fails early if `bytes` would not fit now. It reserves nothing.
    pub(crate) fn expect(
        &self,
        memory: &RequestMemory,
        caller: &str,
        bytes: usize,
        limit: usize,
    ) -> Result<()> {
        let fits =
            bytes <= UNCOUNTED_SIZE || self.0.usage.lock().can_grow(caller, memory.bytes(), bytes, limit);
        if fits { Ok(()) } else { Err(full()) }
    }

    /// Grows `memory` to `bytes`, or fails if the budget is full.
    pub(crate) fn cover(
        &self,
        memory: &mut RequestMemory,
        caller: &Arc<str>,
        bytes: usize,
        limit: usize,
    ) -> Result<()> {
        let own = memory.bytes();
        if bytes <= UNCOUNTED_SIZE.max(own) {
            return Ok(());
        }
        let mut usage = self.0.usage.lock();
        if !usage.can_grow(caller, own, bytes, limit) {
            return Err(full());
        }
        usage.take(caller, bytes - own);
        let empty =
            || Arc::new(RequestMemoryInner { budget: self.clone(), caller: caller.clone(), bytes: 0.into() });
        memory.0.get_or_insert_with(empty).bytes.store(bytes, Relaxed);
        Ok(())
    }

    /// Grows `memory` for the list entries of a request that has just been decoded.
    pub(crate) fn cover_lists(
        &self,
        memory: &mut RequestMemory,
        caller: &Arc<str>,
        request: &Request,
        limit: usize,
    ) -> Result<()> {
        let (Request::SendMessage(send) | Request::SendStreamingMessage(send)) = request else {
            return Ok(());
        };
        let entries = send.message.as_ref().map_or(0, |it| it.parts.len() + it.extensions.len())
            + send.configuration.as_ref().map_or(0, |it| it.accepted_output_modes.len());
        self.cover(memory, caller, memory.bytes() + entries * LIST_ENTRY_SIZE, limit)
    }
}

impl RequestMemory {
    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |held| held.bytes.load(Relaxed))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// An opaque guard, which a task keeps for as long as it has the message in memory.
    pub(crate) fn into_guard(self) -> Option<Arc<dyn Send + Sync>> {
        Some(self.0?)
    }
}

impl Drop for RequestMemoryInner {
    fn drop(&mut self) {
        self.budget.give_back(&self.caller, *self.bytes.get_mut());
    }
}
