//! A durable gateway for A2A agents: any client reaches any agent through one task engine.
//!
//! Most people run the `a2a-gateway` binary. As a library, [`Gateway`] also serves agents that live in your
//! own process: implement [`agents::Agent`] with the types in [`protocol`].
//!
//! ```no_run
#![doc = include_str!("../examples/own_agent.rs")]
//! ```

mod access;
mod admin;
pub mod agents;
mod bindings;
mod budget;
#[doc(hidden)]
pub mod cli;
mod config;
mod delegation;
mod engine;
mod files;
mod filters;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod net;
pub mod protocol;
mod push;
mod queue;
mod quota;
mod registry;
mod server;
mod signing;
mod store;
mod task;
mod telemetry;
mod usage;

/// The attribute that an implementation of [`agents::Agent`] needs.
pub use async_trait::async_trait;
pub use server::{Gateway, Running, StartError};
