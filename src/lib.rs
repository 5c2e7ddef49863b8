//! A durable gateway for A2A agents.

pub mod agents;
pub mod protocol;
mod store;
mod task;
