//! The memory budgets for request bodies.

use crate::budget::MemoryBudget;

#[derive(Clone, Default)]
pub(super) struct BodyBudgets {
    /// The gateway's whole budget, which agents' replies and reads of the store also use.
    pub all: MemoryBudget,
    /// Slow uploads count here as well. They may use only half of the budget, so they cannot block fast ones.
    pub slow: MemoryBudget,
}
