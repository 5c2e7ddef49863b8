//! Counts the lists in a client's request before it is decoded. An empty part is two bytes on the wire and
//! over a hundred in memory, so a limit that is checked afterwards comes too late.
//!
//! Agents' answers are not counted: an artifact can have many more chunks than a message has parts.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::json::{self, fields::Text};
use super::limits::LIST_LENGTH;
use super::{Dialect, Result, protobuf, validate};

/// Refuses JSON params, of any dialect, that hold too long a list outside the user's own JSON.
pub(super) fn check_json(params: &str) -> Result<()> {
    let has_enough_commas = memchr::memchr_iter(b',', params.as_bytes()).count() >= LIST_LENGTH;
    if has_enough_commas { json::read(params).map(|Bounded| ()) } else { Ok(()) }
}

/// Deserializes any JSON whose lists and objects are within the limit, and keeps nothing.
struct Bounded;

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! scalars {
    ($($visit:ident($($type:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Bounded {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        for _ in 0..=LIST_LENGTH {
            if list.next_element::<Self>()?.is_none() {
                return Ok(self);
            }
        }
        Err(too_many())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        for _ in 0..=LIST_LENGTH {
            let Some(Text(key)) = map.next_key()? else { return Ok(self) };
            match &*key {
                "data" | "metadata" => map.next_value::<IgnoredAny>().map(drop)?,
                _ => map.next_value::<Self>().map(drop)?,
            }
        }
        Err(too_many())
    }

    scalars!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}

fn too_many<E: de::Error>() -> E {
    E::custom(format_args!("has too many entries; the limit is {LIST_LENGTH}"))
}

/// Refuses the request of a gRPC `method` if it holds too long a list.
pub(crate) fn check_protobuf(dialect: Dialect, method: &str, request: &[u8]) -> Result<()> {
    if request.len() <= LIST_LENGTH {
        return Ok(());
    }
    // Each list, with the field numbers that lead to it.
    let lists: &[(&str, &[u32])] = match (dialect, method) {
        (Dialect::V1, "SendMessage" | "SendStreamingMessage") => &[
            ("message.parts", &[2, 5]),
            ("message.extensions", &[2, 7]),
            ("message.referenceTaskIds", &[2, 8]),
            ("configuration.acceptedOutputModes", &[3, 1]),
        ],
        (Dialect::V03Proto, "SendMessage" | "SendStreamingMessage") => &[
            ("message.content", &[1, 5]),
            ("message.extensions", &[1, 7]),
            ("configuration.acceptedOutputModes", &[2, 1]),
            ("authentication.schemes", &[2, 2, 4, 1]),
        ],
        (Dialect::V03Proto, "CreateTaskPushNotificationConfig") => {
            &[("authentication.schemes", &[3, 2, 4, 1])]
        }
        _ => &[],
    };
    lists.iter().try_for_each(|(field, path)| validate::at_most(LIST_LENGTH, field, count(request, path)))
}

/// Counts the entries at `path`. Protobuf merges a message that occurs twice, so all occurrences count. Malformed
/// input is left to the decoder.
fn count(message: &[u8], path: &[u32]) -> usize {
    let Some((&wanted, rest)) = path.split_first() else { return 1 };
    let fields = protobuf::fields(message).flatten().filter(|field| field.number == wanted);
    fields.map(|field| count(field.content, rest)).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::protocol::{ClientCall, Operation, SendMessageRequest, v03};

    /// A request with `count` entries at a dotted path.
    fn request(path: &str, count: usize) -> String {
        let entry = if path.ends_with("parts") || path.ends_with("content") { json!({}) } else { json!("") };
        path.rsplit('.').fold(Value::from(vec![entry; count]), |inner, key| json!({key: inner})).to_string()
    }

    fn encoded<T: prost::Message + de::DeserializeOwned>(json: &str) -> Vec<u8> {
        serde_json::from_str::<T>(json).unwrap().encode_to_vec()
    }

    #[test]
    fn every_list_is_bounded_in_json_and_protobuf() {
        type Encode = fn(&str) -> Vec<u8>;
        let v1: (_, _, Encode) = (Dialect::V1, "SendMessage", encoded::<SendMessageRequest>);
        let old: (_, _, Encode) = (Dialect::V03Proto, "SendMessage", encoded::<v03::SendMessageRequest>);
        let webhook: (_, _, Encode) = (
            Dialect::V03Proto,
            "CreateTaskPushNotificationConfig",
            encoded::<v03::CreateTaskPushNotificationConfigRequest>,
        );
        for ((dialect, method, encode), path) in [
            (v1, "message.parts"),
            (v1, "message.extensions"),
            (v1, "message.referenceTaskIds"),
            (v1, "configuration.acceptedOutputModes"),
            (old, "message.content"),
            (old, "message.extensions"),
            (old, "configuration.acceptedOutputModes"),
            (old, "configuration.pushNotification.authentication.schemes"),
            (webhook, "config.pushNotificationConfig.authentication.schemes"),
        ] {
            let (full, over) = (request(path, LIST_LENGTH), request(path, LIST_LENGTH + 1));
            assert_eq!(
                (check_json(&full), check_protobuf(dialect, method, &encode(&full))),
                (Ok(()), Ok(()))
            );
            for dialect in [dialect, Dialect::V03, Dialect::V01] {
                let error = ClientCall::read(dialect, Operation::SendMessage, &over).unwrap_err();
                assert!(error.message.contains(&format!("{path}: has too many")), "{error}");
            }
            let in_two = [encode(&full), encode(&request(path, 1))].concat();
            for bytes in [encode(&over), in_two] {
                assert!(check_protobuf(dialect, method, &bytes).is_err(), "{path}");
            }
        }
    }

    #[test]
    fn users_json_and_agents_chunks_are_not_counted() {
        for path in ["message.metadata.parts", "message.parts.data"] {
            assert_eq!(check_json(&request(path, LIST_LENGTH + 1)), Ok(()));
        }
        let parts = vec![json!({"text": "a"}); LIST_LENGTH + 1];
        let task = json!({"id": "t", "status": {"state": "completed"}, "artifacts": [{"parts": parts}]});
        assert_eq!(Dialect::V1.read_task(&task.to_string()).unwrap().artifacts[0].parts.len(), parts.len());
    }
}
