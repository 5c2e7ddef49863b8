//! Reads protobuf's `Value` and `Struct` as JSON, with keys sorted.

use prost::encoding::WireType::{LengthDelimited, SixtyFourBit, Varint};
use prost::encoding::decode_varint;
use serde::ser::{Error, Serialize, SerializeSeq, Serializer};

use super::compact::too_deep;
use super::{canonical, field};
use crate::protocol::limits::JSON_DEPTH;
use crate::protocol::protobuf::{Field, fields};

const MALFORMED: &str = "not a google.protobuf.Value";

/// An encoded message. Serializing it fails if it is malformed or nests too deeply.
pub(super) struct Encoded<'a> {
    wire: &'a [u8],
    is_struct: bool,
    depth: usize,
}

impl<'a> Encoded<'a> {
    pub(super) fn new(wire: &'a [u8], is_struct: bool) -> Self {
        Self { wire, is_struct, depth: 0 }
    }

    fn inner(&self, wire: &'a [u8]) -> Self {
        Self { wire, is_struct: false, depth: self.depth + 1 }
    }

    fn object<S: Serializer>(
        &self,
        pieces: impl Iterator<Item = &'a [u8]>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        let mut members = Vec::new();
        for entry in repeated(pieces, field::ENTRY) {
            let (key, wire) = halves(entry?)?;
            members.push((text::<S::Error>(key)?, wire));
        }
        to.collect_map(canonical::by_key(members).map(|(key, wire)| (key, self.inner(wire))))
    }

    fn list<S: Serializer>(&self, pieces: impl Iterator<Item = &'a [u8]>, to: S) -> Result<S::Ok, S::Error> {
        let mut list = to.serialize_seq(None)?;
        for item in repeated(pieces, field::ENTRY) {
            list.serialize_element(&self.inner(item?))?;
        }
        list.end()
    }
}

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.is_struct {
            return self.object([self.wire].into_iter(), to);
        }
        // In a oneof the last field wins. If that is a message, protobuf merges it with the fields of the same
        // number just before it.
        let (mut kind, mut first) = (None::<Field>, 0);
        for (index, found) in fields(self.wire).enumerate() {
            let found = found.map_err(|_| S::Error::custom(MALFORMED))?;
            if (field::NULL..=field::LIST).contains(&found.number)
                && kind.replace(found).is_none_or(|before| before.number != found.number)
            {
                first = index;
            }
        }
        let Some(Field { number, wire_type, mut content }) = kind else { return to.serialize_unit() };
        let pieces = fields(self.wire).skip(first).flatten().filter(|it| it.number == number);
        let pieces = pieces.map(|piece| piece.content);
        match (number, wire_type, content.try_into()) {
            (field::NULL, Varint, _) => to.serialize_unit(),
            (field::BOOL, Varint, _) => to.serialize_bool(decode_varint(&mut content) != Ok(0)),
            (field::NUMBER, SixtyFourBit, Ok(bits)) => {
                canonical::number(f64::from_le_bytes(bits)).serialize(to)
            }
            (field::STRING, LengthDelimited, _) => to.serialize_str(text(content)?),
            (field::STRUCT | field::LIST, ..) if self.depth == JSON_DEPTH => Err(too_deep()),
            (field::STRUCT, LengthDelimited, _) => self.object(pieces, to),
            (field::LIST, LengthDelimited, _) => self.list(pieces, to),
            _ => Err(S::Error::custom(MALFORMED)),
        }
    }
}

/// The contents of each field `number` in a message's pieces.
fn repeated<'a, E: Error>(
    pieces: impl Iterator<Item = &'a [u8]>,
    number: u32,
) -> impl Iterator<Item = Result<&'a [u8], E>> {
    pieces.flat_map(fields).filter_map(move |found| match found {
        Ok(other) if other.number != number => None,
        Ok(Field { wire_type: LengthDelimited, content, .. }) => Some(Ok(content)),
        _ => Some(Err(E::custom(MALFORMED))),
    })
}

/// The key and value of a map entry. A repeated key or value is refused: no encoder writes one, and other decoders
/// would merge two values where this one could only choose.
fn halves<E: Error>(entry: &[u8]) -> Result<(&[u8], &[u8]), E> {
    let (mut key, mut member) = (None, None);
    for found in fields(entry) {
        let Field { number, wire_type, content } = found.map_err(|_| E::custom(MALFORMED))?;
        let half = match number {
            field::KEY => &mut key,
            field::MEMBER => &mut member,
            _ => continue,
        };
        if wire_type != LengthDelimited || half.replace(content).is_some() {
            return Err(E::custom(MALFORMED));
        }
    }
    Ok((key.unwrap_or_default(), member.unwrap_or_default()))
}

fn text<E: Error>(bytes: &[u8]) -> Result<&str, E> {
    str::from_utf8(bytes).map_err(|_| E::custom("a string is not UTF-8"))
}
