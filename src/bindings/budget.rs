//! What requests' bodies count against.

use crate::budget::Pool;

#[derive(Clone, Default)]
pub(super) struct Budget {
    /// Replies and reads count here too.
    pub all: Pool,
    /// Bodies that are long in coming count here as well. They get only half, so the rest is there for prompt ones.
    pub slow: Pool,
}
