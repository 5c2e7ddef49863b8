//! Values whose JSON type differs from sender to sender.

use std::{fmt, marker::PhantomData};

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::protocol::json::fields::{self, Fields, Scalar};

/// An object that is read through its [`Fields`].
pub(super) struct AsObject<T>(pub T);

impl<'de, T: Fields> Deserialize<'de> for AsObject<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        fields::read_object(deserializer).map(Self)
    }
}

/// An object, several of them, or the bare text that stands for one.
pub(super) enum Shape<T> {
    Text(String),
    One(T),
    Many(Vec<AsObject<T>>),
}

impl<'de, T: Fields> Deserialize<'de> for Shape<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyShape<T>(PhantomData<T>);

        impl<'de, T: Fields> Visitor<'de> for AnyShape<T> {
            type Value = Shape<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object, an array or a string")
            }
            fn visit_str<E: Error>(self, text: &str) -> Result<Shape<T>, E> {
                Ok(Shape::Text(text.to_owned()))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Shape<T>, A::Error> {
                fields::read_object(MapAccessDeserializer::new(map)).map(Shape::One)
            }
            fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Shape<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(seq)).map(Shape::Many)
            }
        }

        deserializer.deserialize_any(AnyShape(PhantomData))
    }
}

pub(super) fn object<'de, T: Fields, A: MapAccess<'de>>(map: &mut A) -> Result<Option<T>, A::Error> {
    Ok(map.next_value::<Option<AsObject<T>>>()?.map(|AsObject(object)| object))
}

/// Reads a value where `null` means the default.
pub(super) fn or_default<'de, T, A>(map: &mut A) -> Result<T, A::Error>
where
    T: Deserialize<'de> + Default,
    A: MapAccess<'de>,
{
    Ok(map.next_value::<Option<T>>()?.unwrap_or_default())
}

/// Reads an id, which may be a number. A blank one leaves what another key has set.
pub(super) fn id<'de, A: MapAccess<'de>>(slot: &mut String, map: &mut A) -> Result<(), A::Error> {
    if let Some(Scalar(id)) = map.next_value()?
        && !id.is_empty()
    {
        *slot = id.into_owned();
    }
    Ok(())
}

/// Whether `name` equals the lower-case `word`, ignoring letter case, dashes, underscores and spaces.
pub(super) fn spells(name: &str, word: &str) -> bool {
    let letters = name.bytes().filter(|byte| !b"-_ ".contains(byte));
    letters.map(|letter| letter.to_ascii_lowercase()).eq(word.bytes())
}
