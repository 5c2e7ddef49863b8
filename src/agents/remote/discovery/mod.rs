//! Finds and caches an agent's card, and lists the routes that it suggests.

mod address;
mod cache;
mod routes;
mod search;
mod stored;
mod targets;

pub(super) use address::Address;
#[cfg(test)]
pub(super) use cache::REFRESH_INTERVAL;
pub(super) use cache::{CardCache, Discovered};
pub(super) use routes::{Choice, Routes};
pub(crate) use stored::CardStore;
pub(super) use stored::StoredCard;
