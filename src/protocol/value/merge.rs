//! Merges two objects, and keeps every value's text and the order of the keys.

use std::iter;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{Forms, Struct};

/// An object of fewer bytes is merged at once.
const SMALL: usize = 1024;

/// How many objects may wait to be merged in one pass.
const LAYERS: usize = 256;

/// A deferred merge. Each chunk of a stream may add a key, and must not cost a pass over all the keys so far.
#[derive(Clone)]
pub(super) struct Layer {
    older: Struct,
    newer: Struct,
    depth: usize,
}

impl Struct {
    /// These members, with those of `newer` added or put in their place.
    pub(crate) fn merged(&self, newer: &Self) -> Self {
        let depth = self.0.layer.as_ref().map_or(0, |layer| layer.depth) + 1;
        if depth == 1 && self.as_str() == newer.as_str() {
            return self.clone();
        }
        let layer = Layer { older: self.clone(), newer: newer.clone(), depth };
        if depth >= LAYERS || (depth == 1 && self.as_str().len() < SMALL) {
            return Self::admitted(layer.merge());
        }
        Self(Arc::new(Forms { layer: Some(layer.into()), ..Forms::default() }))
    }
}

impl Layer {
    pub(super) fn merge(&self) -> Box<RawValue> {
        let layers: Vec<_> = iter::successors(Some(self), |layer| layer.older.0.layer.as_deref()).collect();
        let oldest = layers.last().map(|layer| &layer.older);
        let mut members = IndexMap::<String, &RawValue>::new();
        for object in oldest.into_iter().chain(layers.iter().rev().map(|layer| &layer.newer)) {
            members.extend(serde_json::from_str::<IndexMap<_, _>>(object.as_str()).unwrap_or_default());
        }
        serde_json::value::to_raw_value(&members).expect("the keys are strings")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn merges_that_are_put_off_give_the_same_object() {
        let (mut merged, mut expected) = (Struct::default(), IndexMap::new());
        for number in 0..2000 {
            let key = format!("key {}", number % 700);
            merged = merged.merged(&Struct::new(&json!({&key: number})).unwrap());
            expected.insert(key, number);
            if number % 97 == 0 {
                let wire = prost::Message::encode_to_vec(&merged);
                assert_eq!(wire, prost::Message::encode_to_vec(&Struct::new(&expected).unwrap()));
                assert_eq!(merged.as_str(), serde_json::to_string(&expected).unwrap());
            }
        }
    }
}
