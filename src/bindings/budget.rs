//! The memory budgets for request bodies.

use crate::budget::Pool;

#[derive(Clone, Default)]
pub(super) struct Budget {
    /// The gateway's whole budget, which agents' replies and reads of the store also use.
    pub all: Pool,
    /// Slow uploads count here as well. They may use only half of the budget, so they cannot block fast ones.
    pub slow: Pool,
}
