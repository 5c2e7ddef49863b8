//! `data` and `metadata`: users' JSON, carried without being interpreted.
//!
//! It is only ever text or encoded protobuf. A tree of small values would take up to 80 times their size.

mod canonical;
mod compact;
mod field;
mod file_parts;
mod from_wire;
mod members;
mod merge;
mod object;
mod stored_file;
#[cfg(test)]
mod tests;
mod to_wire;

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, BufMut};
use indexmap::IndexMap;
use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_varint, encode_key, encode_varint, skip_field};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use from_wire::Encoded;
pub(super) use members::Members;
pub(crate) use stored_file::{FileDigest, StoredFile};

/// Any JSON value (`google.protobuf.Value`).
pub type Value = Json<false>;

/// A JSON object (`google.protobuf.Struct`).
pub type Struct = Json<true>;

/// JSON that keeps the form it came in, text or protobuf, and converts to the other only when asked.
///
/// So between a JSON client and a JSON agent, digits and key order stay exactly the sender's. Clones share their
/// contents.
#[derive(Clone, Default)]
pub struct Json<const IS_OBJECT: bool>(Arc<Forms>);

#[derive(Clone, Default)]
struct Forms {
    text: OnceLock<Box<RawValue>>,
    wire: OnceLock<Vec<u8>>,
    /// A pending merge, from which the text is made when it is first needed.
    layer: Option<Box<Layer>>,
    /// Set if this value is not user data, but a reference to a stored file.
    file: Option<Box<StoredFile>>,
    /// See [`Value::into_bare`].
    is_bare: bool,
}

/// In the store, these prefixes mark a bare value and a stored file. Other text is compact, so it never starts with
/// whitespace.
const BARE_MARK: char = ' ';
const FILE_MARK: char = '\t';

impl<const IS_OBJECT: bool> Json<IS_OBJECT> {
    /// The JSON of `value`. Fails if it nests too deeply, or if a [`Struct`] would not be an object.
    pub fn new(value: &impl Serialize) -> serde_json::Result<Self> {
        Self::from_raw(serde_json::value::to_raw_value(value)?)
    }

    /// The JSON text, on one line. Parse it with `serde_json::from_str`.
    pub fn as_str(&self) -> &str {
        self.raw().get()
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// The value with keys sorted and whole numbers as integers: the same whichever binding brought it.
    pub(crate) fn canonical(&self) -> Vec<u8> {
        canonical::rewrite(self.as_str())
    }

    fn from_raw(raw: Box<RawValue>) -> serde_json::Result<Self> {
        if IS_OBJECT && !raw.get().starts_with('{') {
            return Err(serde_json::Error::custom("expected an object"));
        }
        compact::compact(raw).map(Self::from_checked)
    }

    fn raw(&self) -> &RawValue {
        self.0.text.get_or_init(|| {
            if let Some(layer) = &self.0.layer {
                return layer.merge();
            }
            let encoded = Encoded::new(self.0.wire.get_or_init(Vec::new), IS_OBJECT);
            serde_json::value::to_raw_value(&encoded).expect("each field was checked as it was decoded")
        })
    }

    fn wire(&self) -> &[u8] {
        let has_text = self.0.text.get().is_some() || self.0.layer.is_some();
        self.0
            .wire
            .get_or_init(|| if has_text { to_wire::encode(self.as_str(), IS_OBJECT) } else { Vec::new() })
    }
}

impl<const IS_OBJECT: bool> PartialEq for Json<IS_OBJECT> {
    fn eq(&self, other: &Self) -> bool {
        self.0.file.is_some() == other.0.file.is_some()
            && (self.as_str() == other.as_str() || self.canonical() == other.canonical())
    }
}

impl<const IS_OBJECT: bool> fmt::Debug for Json<IS_OBJECT> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<const IS_OBJECT: bool> Serialize for Json<IS_OBJECT> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.raw().serialize(serializer)
        } else if self.0.file.is_some() {
            serializer.collect_str(&format_args!("{FILE_MARK}{}", self.as_str()))
        } else if self.0.is_bare {
            serializer.collect_str(&format_args!("{BARE_MARK}{}", self.as_str()))
        } else {
            serializer.serialize_str(self.as_str())
        }
    }
}

impl<'de, const IS_OBJECT: bool> Deserialize<'de> for Json<IS_OBJECT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Self::from_raw(Deserialize::deserialize(deserializer)?).map_err(D::Error::custom);
        }
        let text = String::deserialize(deserializer)?;
        let is_bare = text.starts_with(BARE_MARK);
        let file = text.strip_prefix(FILE_MARK).and_then(StoredFile::from_reference).map(Box::new);
        let mut value = RawValue::from_string(text).and_then(Self::from_raw).map_err(D::Error::custom)?;
        let forms = Arc::make_mut(&mut value.0);
        (forms.is_bare, forms.file) = (is_bare, file);
        Ok(value)
    }
}

impl<const IS_OBJECT: bool> prost::Message for Json<IS_OBJECT> {
    fn encode_raw(&self, buf: &mut impl BufMut) {
        buf.put_slice(self.wire());
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buf: &mut impl Buf,
        ctx: DecodeContext,
    ) -> Result<(), DecodeError> {
        let mut field = Vec::new();
        encode_key(tag, wire_type, &mut field);
        let length = match wire_type {
            WireType::Varint | WireType::LengthDelimited => {
                let number = decode_varint(buf)?;
                encode_varint(number, &mut field);
                if wire_type == WireType::Varint { 0 } else { number }
            }
            WireType::SixtyFourBit => 8,
            _ => return skip_field(wire_type, tag, buf, ctx),
        };
        // A field that is cut short fails the check.
        let content = buf.take(length.try_into().unwrap_or(usize::MAX));
        field.put(content);
        #[expect(deprecated, reason = "prost has no other way for a message to say what is wrong")]
        let text = serde_json::value::to_raw_value(&Encoded::new(&field, IS_OBJECT))
            .map_err(|error| DecodeError::new(error.to_string()))?;

        self.wire();
        let forms = Arc::make_mut(&mut self.0);
        (forms.text, forms.layer) = Default::default();
        match forms.wire.get_mut().filter(|wire| !wire.is_empty()) {
            Some(wire) => wire.append(&mut field),
            // This is the value's only field, so the text from the check above is its text.
            None => (forms.wire, forms.text) = (field.into(), text.into()),
        }
        Ok(())
    }

    fn encoded_len(&self) -> usize {
        self.wire().len()
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

/// A deferred merge. Each chunk of a stream may add a key, and must not cost a pass over all the keys so far.
#[derive(Clone)]
struct Layer {
    older: Struct,
    newer: Struct,
    depth: usize,
}

impl Layer {
    fn merge(&self) -> Box<RawValue> {
        let layers: Vec<_> =
            std::iter::successors(Some(self), |layer| layer.older.0.layer.as_deref()).collect();
        let oldest = layers.last().map(|layer| &layer.older);
        let mut members = IndexMap::<String, &RawValue>::new();
        for object in oldest.into_iter().chain(layers.iter().rev().map(|layer| &layer.newer)) {
            members.extend(serde_json::from_str::<IndexMap<_, _>>(object.as_str()).unwrap_or_default());
        }
        serde_json::value::to_raw_value(&members).expect("the keys are strings")
    }
}
