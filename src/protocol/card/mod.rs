//! Agent cards of every version.
//!
//! [`AgentCard::read`](super::AgentCard::read) reads any of them into the 1.0 model, with every address in
//! `supported_interfaces`. [`AgentCard::to_json`](super::AgentCard::to_json) writes one in a [`CardForm`].
//! To offer old clients a binding, list it with `protocol_version` "0.3" after the 1.0 interfaces: the legacy
//! members are made from those entries.

mod extras;
mod lenient;
mod read;
mod security;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use write::CardForm;

/// The `protocolVersion` of the legacy cards that we write.
pub(super) const LEGACY_VERSION: &str = "0.3.0";
