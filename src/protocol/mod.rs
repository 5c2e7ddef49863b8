//! A2A itself: the generated 1.0 types, their JSON, errors, validation and dialects. No I/O.

mod binding;
mod card;
mod dialect;
mod error;
pub(crate) mod error_details;
mod error_wire;
pub(crate) mod frames;
mod grpc_codec;
pub(crate) mod headers;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod lists;
mod operation;
mod part_lists;
mod pieces;
mod protobuf;
mod shortcuts;
pub(crate) mod text;
mod timestamp;
pub(crate) mod trace_context;
pub(crate) mod v03;
pub(crate) mod validate;
mod value;

#[allow(missing_docs, deprecated, unused, clippy::all)]
mod generated {
    use super::json::fields;
    use serde::ser::SerializeMap;

    include!(concat!(env!("OUT_DIR"), "/lf.a2a.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/lf.a2a.v1.json.rs"));
}

pub(crate) use binding::Binding;
pub(crate) use card::CardForm;
pub(crate) use dialect::{AgentCall, ClientCall, Dialect, NotificationFormat, StreamItem, Surrogates};
pub(crate) use error::OriginalError;
pub use error::{Error, ErrorKind, MessageOutcome, Result};
pub(crate) use error_wire::WireError;
pub use generated::*;
use grpc_codec::GrpcCodec;
pub(crate) use operation::{Operation, Request, Response};
pub(crate) use part_lists::{HasParts, PartsOf, are_same_parts, text_length};
pub(crate) use pieces::{join_parts, merge_metadata};
pub use timestamp::Timestamp;
pub(crate) use value::{FileDigest, StoredFile};
pub use value::{Json, Struct, Value};

/// What a part holds.
pub type Content = part::Content;

/// One step of a stream: a task, a message, a status or an artifact.
pub type Update = stream_response::Payload;

/// Every file in `proto/` with its imports, as a `FileDescriptorSet`.
pub(crate) const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
