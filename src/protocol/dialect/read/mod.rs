//! Reads by shape: each type here takes the keys of every version, in one pass over the text.
//!
//! The one thing that shape cannot tell is whether `data` holds the user's JSON or, as in 0.3's ProtoJSON, an
//! object around it. So each type has a `PROTO` parameter.

mod artifact;
mod message;
mod part;
mod request;
mod result;
mod shape;
mod status;
mod webhook;

pub(super) use artifact::ArtifactIds;
pub(super) use request::request;
pub(super) use result::{json_rpc_update, update};
