//! A durable gateway for A2A agents.

mod admin;
pub mod agents;
mod engine;
mod net;
pub mod protocol;
mod push;
mod store;
mod task;
