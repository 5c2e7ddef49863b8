//! The protobuf form, in which `Value`, `Struct` and `Timestamp` are our own.

use std::collections::BTreeMap;
use std::fmt::Debug;

use prost::Message as _;
use prost_types::value::Kind;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::round_trip::{round_trip, through_json};
use super::substance::Substance;
use crate::protocol::*;

/// Whatever the input can be decoded as. Only a value, a request or an update counts as accepted.
pub(super) fn check_v1(input: &[u8]) -> bool {
    let is_value = check_like::<Value, prost_types::Value>(input);
    check_like::<Struct, prost_types::Struct>(input);
    if let Some(time) = decoded::<Timestamp>(input).filter(|time| time.is_valid()) {
        assert_eq!(through_json(&time), time);
    }
    let send = decoded::<SendMessageRequest>(input).inspect(check_send);
    let update = decoded::<StreamResponse>(input).and_then(|event| event.payload).inspect(check_update);
    is_value || send.is_some() || update.is_some()
}

pub(super) fn check_v03(input: &[u8]) -> bool {
    let send = decoded::<v03::SendMessageRequest>(input).map(SendMessageRequest::from).inspect(check_send);
    let update = decoded(input).and_then(v03::StreamResponse::into_update).inspect(check_update);
    send.is_some() || update.is_some()
}

trait Typed: prost::Message + Default + Serialize + DeserializeOwned + PartialEq + Debug {}

impl<T: prost::Message + Default + Serialize + DeserializeOwned + PartialEq + Debug> Typed for T {}

/// Our type takes what prost writes, and reads as prost does: of repeated fields, some merge and some replace.
fn check_like<Ours: Typed, Theirs: prost::Message + Default>(input: &[u8]) -> bool {
    let ours = decoded::<Ours>(input).inspect(|ours| assert_eq!(&through_json(ours), ours));
    if let Ok(theirs) = Theirs::decode(input) {
        let plain = Ours::decode(&theirs.encode_to_vec()[..]).expect("prost's own encoding");
        assert!(ours.as_ref().is_none_or(|ours| *ours == plain), "{ours:?} is {plain:?} to prost");
    }
    ours.is_some()
}

fn decoded<T: Typed>(input: &[u8]) -> Option<T> {
    let message = T::decode(input).ok()?;
    let bytes = message.encode_to_vec();
    assert_eq!(bytes.len(), message.encoded_len());
    let back =
        round_trip(&message, T::encode_to_vec, |bytes| T::decode(&bytes[..]).map_err(|e| e.to_string()));
    assert_eq!(back, message);
    Some(message)
}

fn check_send(send: &SendMessageRequest) {
    let substance = |send| Substance::of_request(&Request::SendMessage(send));
    let sent = substance(send.clone());
    assert_eq!(substance(through_json(send)), sent, "the store changes a request's contents");
    assert_eq!(substance(v03::SendMessageRequest::from(send.clone()).into()), sent, "0.3 changes them");
}

fn check_update(update: &Update) {
    let substance = |update: Option<Update>| Substance::of_update(&update.expect("a payload"));
    let sent = Substance::of_update(update);
    let stored = through_json(&StreamResponse::from(update.clone())).payload;
    assert_eq!(substance(stored), sent, "the store changes an update's contents");
    assert_eq!(substance(v03::StreamResponse::from(update.clone()).into_update()), sent, "0.3 changes them");
}

/// A gRPC peer gets the values that the text has.
pub(super) fn check_users_json(text: &str) {
    // Protobuf has no form for `1e999` or half a surrogate pair.
    if serde_json::from_str::<serde_json::Value>(text).is_err_and(|error| error.is_syntax()) {
        return;
    }
    let bytes = json::read::<Value>(text).expect("JSON that was admitted").encode_to_vec();
    match prost_types::Value::decode(&bytes[..]) {
        Ok(tree) => assert_eq!(Some(tree), expected_tree(text), "{text} changes over gRPC"),
        Err(error) => assert!(error.to_string().contains("recursion limit"), "{text}: {error}"),
    }
}

/// Slow, and shares no code with the real conversion.
fn expected_tree(text: &str) -> Option<prost_types::Value> {
    let kind = match text.as_bytes()[0] {
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let fields = members.into_iter().map(|(key, value)| Some((key, expected_tree(value.get())?)));
            Kind::StructValue(prost_types::Struct { fields: fields.collect::<Option<_>>()? })
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            let values = items.into_iter().map(|item| expected_tree(item.get()));
            Kind::ListValue(prost_types::ListValue { values: values.collect::<Option<_>>()? })
        }
        b'"' => Kind::StringValue(serde_json::from_str(text).ok()?),
        b't' | b'f' => Kind::BoolValue(text == "true"),
        b'n' => Kind::NullValue(0),
        _ => Kind::NumberValue(text.parse().ok()?),
    };
    Some(prost_types::Value { kind: Some(kind) })
}
