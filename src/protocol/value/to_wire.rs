//! Writes JSON text as protobuf's `Value` or `Struct`, where every number is a double.

use std::fmt;

use prost::encoding::{WireType, encode_key, encode_varint};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::field;
use crate::protocol::json::fields::Text;

/// Encodes valid JSON. What protobuf cannot hold (`1e999`, half a surrogate pair) stays whole as a string.
pub(super) fn encode(text: &str, is_struct: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let writer = ProtobufWriter { out: &mut out, is_struct };
    if writer.deserialize(&mut serde_json::Deserializer::from_str(text)).is_ok() {
        return out;
    }
    let quoted = serde_json::Value::from(text);
    encode(&if is_struct { format!(r#"{{"value":{quoted}}}"#) } else { quoted.to_string() }, is_struct)
}

struct ProtobufWriter<'a> {
    out: &'a mut Vec<u8>,
    is_struct: bool,
}

impl<'a> ProtobufWriter<'a> {
    fn value(out: &'a mut Vec<u8>) -> Self {
        Self { out, is_struct: false }
    }

    fn varint<E>(self, number: u32, value: u64) -> Result<(), E> {
        encode_key(number, WireType::Varint, self.out);
        encode_varint(value, self.out);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for ProtobufWriter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ProtobufWriter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.varint(field::NULL, 0)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.varint(field::BOOL, value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        prost::encoding::double::encode(field::NUMBER, &value, self.out);
        Ok(())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        string(self.out, field::STRING, value);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        nested(self.out, field::LIST, |out| {
            loop {
                let end = out.len();
                if nested(out, field::ENTRY, |out| list.next_element_seed(ProtobufWriter::value(out)))?
                    .is_none()
                {
                    out.truncate(end);
                    return Ok(());
                }
            }
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut entries = |out: &mut Vec<u8>| {
            while let Some(Text(key)) = map.next_key()? {
                nested(out, field::ENTRY, |out| {
                    string(out, field::KEY, &key);
                    nested(out, field::MEMBER, |out| map.next_value_seed(ProtobufWriter::value(out)))
                })?;
            }
            Ok(())
        };
        if self.is_struct { entries(self.out) } else { nested(self.out, field::STRUCT, entries) }
    }
}

fn string(out: &mut Vec<u8>, number: u32, text: &str) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(text.len() as u64, out);
    out.extend_from_slice(text.as_bytes());
}

/// Writes a nested message, and then fills in its length. One byte is reserved, which is enough for most lengths.
fn nested<T>(out: &mut Vec<u8>, number: u32, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    encode_key(number, WireType::LengthDelimited, out);
    let at = out.len();
    out.push(0);
    let written = write(out);
    match out.len() - at - 1 {
        short @ ..0x80 => out[at] = short as u8,
        long => {
            let mut length = Vec::new();
            encode_varint(long as u64, &mut length);
            out.splice(at..=at, length);
        }
    }
    written
}
