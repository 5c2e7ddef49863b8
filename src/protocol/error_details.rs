//! An error's details as JSON and as protobuf, where each is an `Any`.

use std::sync::LazyLock;

use base64_simd::STANDARD;
use prost::Message as _;
use prost_reflect::{DescriptorPool, DynamicMessage};
use prost_types::Any;
use serde_json::{Value, json};

/// Holds a detail that has no protobuf form of its own.
pub(super) const ANY_JSON: &str = "type.googleapis.com/google.protobuf.Value";

/// The well-known types, and those of `google/rpc/error_details.proto`.
static KNOWN_TYPES: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::global();
    pool.decode_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        .expect("tonic's descriptors are valid");
    pool
});

/// The details of a gRPC status. One of an unknown type has its bytes as `value`.
pub(crate) fn of_status(status: &tonic::Status) -> Vec<Value> {
    let details = tonic_types::pb::Status::decode(status.details()).unwrap_or_default().details;
    let to_json = |detail: &Any| {
        let known = DynamicMessage::decode(any_type()?, detail.encode_to_vec().as_slice()).ok()?;
        serde_json::to_value(known).ok()
    };
    let opaque =
        |detail: &Any| json!({"@type": detail.type_url, "value": STANDARD.encode_to_string(&detail.value)});
    details.iter().map(|detail| to_json(detail).unwrap_or_else(|| opaque(detail))).collect()
}

pub(super) fn to_protobuf(detail: &Value) -> Option<Any> {
    let known = |detail: &Value| DynamicMessage::deserialize(any_type()?, detail).ok()?.transcode_to().ok();
    let opaque = || {
        let (type_url, value) = (detail["@type"].as_str()?.to_owned(), detail["value"].as_str()?);
        (detail.as_object()?.len() == 2)
            .then_some(Any { type_url, value: STANDARD.decode_to_vec(value).ok()? })
    };
    known(detail).or_else(opaque).or_else(|| known(&json!({"@type": ANY_JSON, "value": detail})))
}

fn any_type() -> Option<prost_reflect::MessageDescriptor> {
    KNOWN_TYPES.get_message_by_name("google.protobuf.Any")
}
