//! Helpers that the generated serde code calls.

use std::{borrow::Cow, fmt, marker::PhantomData, str::FromStr};

use bytes::Bytes;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Serialize, Serializer};

/// What an enum's unknown name is read as. Validation refuses it from a client; from an agent it is harmless.
pub(crate) const UNKNOWN_ENUM: i32 = -1;

/// A message that is read one member at a time.
pub(crate) trait Fields: Default {
    /// Reads the value of `key`, or leaves it unread and returns false.
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error>;
}

/// Boxed, a large message is filled in place instead of being moved.
impl<T: Fields> Fields for Box<T> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        (**self).read_field(key, map)
    }
}

/// Reads an object, ignoring unknown members as the specification asks.
pub(crate) fn read_object<'de, T: Fields, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    struct Object<T>(PhantomData<T>);

    impl<'de, T: Fields> Visitor<'de> for Object<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
            let mut object = T::default();
            while let Some(Text(key)) = map.next_key()? {
                if !object.read_field(&key, &mut map)? {
                    map.next_value::<IgnoredAny>()?;
                }
            }
            Ok(object)
        }
    }

    deserializer.deserialize_map(Object(PhantomData))
}

/// Sets a oneof. Some serializers write every member and leave the unused ones blank, so a blank one never
/// conflicts.
pub(crate) fn choose<T, E: de::Error>(
    slot: &mut Option<T>,
    member: Option<T>,
    is_blank: impl Fn(&T) -> bool,
) -> Result<(), E> {
    match (slot.as_ref(), member) {
        (_, None) => {}
        (Some(_), Some(member)) if is_blank(&member) => {}
        (Some(chosen), _) if !is_blank(chosen) => {
            return Err(E::custom("only one kind of content may be set"));
        }
        (_, member) => *slot = member,
    }
    Ok(())
}

pub(crate) fn unless_default<T: Default + PartialEq>(value: &T) -> Option<&T> {
    (*value != T::default()).then_some(value)
}

/// A string, borrowed from the input where it has no escapes.
#[derive(serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// The text of a string, number or boolean. ProtoJSON quotes numbers at will, and a query quotes everything.
pub(crate) struct Scalar<'a>(pub Cow<'a, str>);

impl<'de> Deserialize<'de> for Scalar<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyScalar;

        impl<'de> Visitor<'de> for AnyScalar {
            type Value = Cow<'de, str>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string, number or boolean")
            }
            fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
                Ok(value.into())
            }
            fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
                Ok(value.to_owned().into())
            }
            fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
                Ok(if value { "true" } else { "false" }.into())
            }
            fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
                Ok(value.to_string().into())
            }
            fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
                Ok(value.to_string().into())
            }
            fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
                Ok(value.to_string().into())
            }
        }

        deserializer.deserialize_any(AnyScalar).map(Scalar)
    }
}

/// Reads an `int32` or a `bool`.
pub(crate) fn read_scalar<'de, T, A>(map: &mut A) -> Result<Option<T>, A::Error>
where
    T: FromStr<Err: fmt::Display>,
    A: MapAccess<'de>,
{
    struct Parsed<T>(T);

    // Failing inside the value's own `Deserialize` puts its key in the error's path.
    impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Parsed<T> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let Scalar(text) = Scalar::deserialize(deserializer)?;
            let expected = std::any::type_name::<T>();
            text.to_ascii_lowercase()
                .parse()
                .map(Parsed)
                .map_err(|e| de::Error::custom(format_args!("not a valid {expected}: {e}")))
        }
    }

    Ok(map.next_value::<Option<Parsed<T>>>()?.map(|parsed| parsed.0))
}

/// The values of a generated enum.
pub(crate) trait Names {
    /// What all of its names start with.
    const PREFIX: &str;
    const NAMES: &[(&str, i32)];
}

pub(crate) fn enum_name<E: Names>(number: i32) -> &'static str {
    E::NAMES.iter().find(|(_, n)| *n == number).unwrap_or(&E::NAMES[0]).0
}

/// Reads an enum by number, or by name however any version spells it: `input-required`, `cancelled`.
pub(crate) fn read_enum<'de, E: Names, A: MapAccess<'de>>(map: &mut A) -> Result<Option<i32>, A::Error> {
    let plain = |name: &str| {
        let name = name.to_ascii_uppercase().replace('-', "_");
        name.strip_prefix(E::PREFIX).unwrap_or(&name).replace("CANCELLED", "CANCELED")
    };
    Ok(map.next_value::<Option<Scalar>>()?.map(|Scalar(text)| {
        let exact = E::NAMES.iter().find(|(name, _)| *name == text);
        let known = exact.or_else(|| {
            let text = plain(&text);
            E::NAMES.iter().find(|(name, _)| plain(name) == text)
        });
        known.map(|(_, number)| *number).or_else(|| text.parse().ok()).unwrap_or(UNKNOWN_ENUM)
    }))
}

/// Bytes, which JSON holds as a base64 string.
pub(crate) struct Base64<B>(pub B);

impl<B: AsRef<[u8]>> Serialize for Base64<B> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = self.0.as_ref();
        match serializer.is_human_readable() && !super::writer::is_writing() {
            true => serializer.serialize_str(&base64_simd::STANDARD.encode_to_string(bytes)),
            false => serializer.serialize_bytes(bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Base64<Bytes> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Deserialize::deserialize(deserializer).map(|bytes| Base64(Bytes::copy_from_slice(bytes)));
        }
        let Text(text) = Text::deserialize(deserializer)?;
        // Some agents put a whole `data:` URI there.
        let in_uri = text.strip_prefix("data:").and_then(|uri| uri.split_once(";base64,"));
        let text = in_uri.map_or(&*text, |(_, encoded)| encoded);
        // ProtoJSON takes either alphabet, padded or not. The first form also takes wrapped lines.
        base64_simd::forgiving_decode_to_vec(text.as_bytes())
            .or_else(|_| base64_simd::URL_SAFE_NO_PAD.decode_to_vec(text.trim_end_matches('=')))
            .map(|bytes| Base64(bytes.into()))
            .map_err(|_| de::Error::custom("not valid base64"))
    }
}

pub(crate) fn read_bytes<'de, A: MapAccess<'de>>(map: &mut A) -> Result<Option<Bytes>, A::Error> {
    Ok(map.next_value::<Option<Base64<Bytes>>>()?.map(|bytes| bytes.0))
}
