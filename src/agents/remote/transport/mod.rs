//! One HTTP or gRPC call to an agent. It reports what it saw, and draws no conclusions.

mod call;
mod connections;
mod decompress;
mod documents;
mod error_body;
mod evidence;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod grpc;
mod json;
mod metered;
mod replies;
mod route;
mod skips;

pub(super) use call::{AgentResponse, OpenReply};
pub(super) use connections::{ConnectionSettings, Connections};
pub(super) use decompress::ReplyBody;
pub(super) use documents::read_whole;
pub(super) use error_body::read_error;
pub(super) use evidence::{ErrorReply, Evidence, ReplyCode};
pub(super) use route::{Route, Target};
pub(super) use skips::SkipLog;
