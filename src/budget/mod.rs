//! The memory budget (`limits.in_flight`) that large requests, agents' replies and reads of the store share.
//!
//! There are two ways to take from the [`MemoryBudget`]. A client's request takes a [`RequestMemory`], and is
//! refused if the budget is full. A reply or a read takes a [`Reservation`], and waits.

mod pool;
mod room;
mod share;

pub(crate) use pool::{Pool, SMALL};
pub(crate) use room::{NoRoom, Room};
pub(crate) use share::Share;
