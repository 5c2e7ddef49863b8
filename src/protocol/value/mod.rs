//! `data` and `metadata`: users' JSON, carried without being interpreted.

mod compact;
mod members;
mod merge;
mod object;
mod tree;

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, BufMut};
use prost::encoding::{DecodeContext, WireType};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

pub(super) use members::Members;
use tree::Tree;

/// Any JSON value (`google.protobuf.Value`).
pub type Value = Json<prost_types::Value>;

/// A JSON object (`google.protobuf.Struct`).
pub type Struct = Json<prost_types::Struct>;

/// JSON that keeps the form it came in, text or protobuf, and makes the other only when asked.
///
/// So between JSON ends, digits and key order are exactly the sender's. Clones share their contents.
#[derive(Clone, Default)]
pub struct Json<P>(Arc<Forms<P>>);

#[derive(Clone, Default)]
struct Forms<P> {
    text: OnceLock<Box<RawValue>>,
    tree: OnceLock<P>,
}

impl<P: Tree> Json<P> {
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
    pub(crate) fn canonical(&self) -> serde_json::Value {
        tree::canonical(self.as_str())
    }

    fn from_raw(raw: Box<RawValue>) -> serde_json::Result<Self> {
        if P::IS_OBJECT && !raw.get().starts_with('{') {
            return Err(serde_json::Error::custom("expected an object"));
        }
        Ok(Self(Arc::new(Forms { text: compact::compact(raw)?.into(), tree: OnceLock::new() })))
    }

    fn raw(&self) -> &RawValue {
        self.0.text.get_or_init(|| {
            let json = self.0.tree.get_or_init(P::default).to_json();
            serde_json::value::to_raw_value(&json).expect("a JSON value can be written")
        })
    }

    fn tree(&self) -> &P {
        let from_text = |text: &RawValue| P::from_json(tree::canonical(text.get()));
        self.0.tree.get_or_init(|| self.0.text.get().map(|text| from_text(text)).unwrap_or_default())
    }
}

impl<P: Tree> PartialEq for Json<P> {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str() || self.canonical() == other.canonical()
    }
}

impl<P: Tree> fmt::Debug for Json<P> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<P: Tree> Serialize for Json<P> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.raw().serialize(serializer)
    }
}

impl<'de, P: Tree> Deserialize<'de> for Json<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw(Deserialize::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl<P: Tree> prost::Message for Json<P> {
    fn encode_raw(&self, buf: &mut impl BufMut) {
        self.tree().encode_raw(buf);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        buf: &mut impl Buf,
        ctx: DecodeContext,
    ) -> Result<(), prost::DecodeError> {
        self.tree();
        let forms = Arc::make_mut(&mut self.0);
        forms.text.take();
        forms.tree.get_mut().expect("made above").merge_field(tag, wire_type, buf, ctx)
    }

    fn encoded_len(&self) -> usize {
        self.tree().encoded_len()
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}
