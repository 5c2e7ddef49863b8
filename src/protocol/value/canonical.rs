//! One spelling for JSON that means the same: keys sorted, and whole numbers as integers.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::protocol::json::{self, fields::Text};

/// Rewrites valid JSON in canonical form. JSON that cannot be decoded, such as `1e999`, is written whole as one
/// string.
pub(super) fn rewrite(text: &str) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    if CanonicalWriter(&mut out).deserialize(&mut serde_json::Deserializer::from_str(text)).is_err() {
        out.clear();
        json::write(&mut out, text);
    }
    out
}

/// A whole double is written as an integer, which is what its sender most likely had.
pub(super) fn number(value: f64) -> serde_json::Value {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        (value as i64).into()
    } else if value.is_finite() {
        value.into()
    } else {
        value.to_string().replace("inf", "Infinity").into()
    }
}

/// Of members with the same key, only the last is kept.
pub(super) fn by_key<K: Ord, V>(mut members: Vec<(K, V)>) -> impl Iterator<Item = (K, V)> {
    members.reverse();
    members.sort_by(|(a, _), (b, _)| a.cmp(b));
    members.dedup_by(|(a, _), (b, _)| a == b);
    members.into_iter()
}

struct CanonicalWriter<'a>(&'a mut Vec<u8>);

impl<'de> DeserializeSeed<'de> for CanonicalWriter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($($value:ident: $type:ty)?) => $written:expr),*) => {
        $(fn $visit<E>(self $(, $value: $type)?) -> Result<(), E> {
            json::write(self.0, &$written);
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for CanonicalWriter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars! {
        visit_unit() => (),
        visit_bool(value: bool) => value,
        visit_i64(value: i64) => value,
        visit_u64(value: u64) => value,
        visit_f64(value: f64) => number(value),
        visit_str(value: &str) => value
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while list.next_element_seed(CanonicalWriter(self.0))?.is_some() {
            self.0.push(b',');
        }
        close(self.0, b']');
        Ok(())
    }

    /// The values are written as they come, and then put in order.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (out, mut places) = (self.0, Vec::new());
        let start = out.len();
        while let Some(Text(key)) = map.next_key()? {
            let from = out.len() - start;
            map.next_value_seed(CanonicalWriter(out))?;
            places.push((key, from..out.len() - start));
        }
        let values = out[start..].to_vec();
        out.truncate(start);
        out.push(b'{');
        for (key, place) in by_key(places) {
            json::write(out, &key);
            out.push(b':');
            out.extend_from_slice(&values[place]);
            out.push(b',');
        }
        close(out, b'}');
        Ok(())
    }
}

fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}
