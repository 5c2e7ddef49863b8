//! An object's members as text, so that one can be changed while the others stay exactly as they were written.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Struct;

/// The JSON text of each key and value. Keys that are looked up or set must need no escapes.
#[derive(Default)]
pub(crate) struct Members<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Members<'a> {
    /// `None` unless `text` is an object.
    pub(crate) fn of(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets a member, in its old place if it has one, and returns its old value.
    pub(crate) fn set(&mut self, key: &'a str, value: &'a str) -> Option<&'a str> {
        match self.place(key) {
            Some(place) => Some(std::mem::replace(&mut self.0[place].1, value)),
            None => {
                self.0.push((key, value));
                None
            }
        }
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<&'a str> {
        self.place(key).map(|place| self.0.remove(place).1)
    }

    pub(crate) fn into_struct(self) -> Struct {
        let members: Vec<_> = self.0.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
        let text = RawValue::from_string(format!("{{{}}}", members.join(",")));
        Struct::from_checked(text.expect("keys and values are JSON text"))
    }

    /// Of repeated keys, the last counts.
    fn place(&self, key: &str) -> Option<usize> {
        self.0.iter().rposition(|(other, _)| *other == key)
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AllMembers;

        impl<'de> Visitor<'de> for AllMembers {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                    let quoted = key.get();
                    members.push((&quoted[1..quoted.len() - 1], value.get()));
                }
                Ok(Members(members))
            }
        }

        deserializer.deserialize_map(AllMembers)
    }
}
