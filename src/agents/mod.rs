//! The [`Agent`] trait, which code in this process implements as the remote agent and the demo do.

mod agent;
mod demo;
mod error;
mod health;
pub(crate) mod normalize;
mod remote;

#[cfg(any(test, fuzzing))]
pub(crate) use remote::fuzz;

pub(crate) use agent::Updates;
pub use agent::{Agent, Call, Reply};
pub(crate) use demo::Demo;
pub use error::{AgentError, Cause};
pub(crate) use health::{Health, ReplicaStatus};
pub(crate) use remote::{
    CallerTokenSigner, CardStore, ClientCredentials, Remote, RemoteSettings, is_own_header,
};
