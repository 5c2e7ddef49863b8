//! The memory budget (`limits.in_flight`) that large requests, agents' replies and reads of the store share.
//!
//! There are two ways to take from the [`MemoryBudget`]. A client's request takes a [`RequestMemory`], and is
//! refused if the budget is full. A reply or a read takes a [`Reservation`], and waits.

mod memory_budget;
mod request_memory;
mod reservation;

pub(crate) use memory_budget::{MemoryBudget, UNCOUNTED_SIZE};
pub(crate) use request_memory::RequestMemory;
pub(crate) use reservation::{Reservation, ReservationTimeout};
