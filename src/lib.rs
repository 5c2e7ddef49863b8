//! A durable gateway for A2A agents.

pub mod agents;
mod engine;
mod net;
pub mod protocol;
mod store;
mod task;
