//! Merges two objects, and keeps every value's text and the order of the keys.

use std::sync::Arc;

use super::{Forms, Layer, Struct};

/// An object of fewer bytes is merged at once.
const EAGER_MERGE_SIZE: usize = 1024;

/// How many objects may wait to be merged in one pass.
const LAYERS: usize = 256;

impl Struct {
    /// These members, with those of `newer` added or put in their place.
    pub(crate) fn merged(&self, newer: &Self) -> Self {
        let depth = self.0.layer.as_ref().map_or(0, |layer| layer.depth) + 1;
        if depth == 1 && self.as_str() == newer.as_str() {
            return self.clone();
        }
        let layer = Layer { older: self.clone(), newer: newer.clone(), depth };
        if depth >= LAYERS || (depth == 1 && self.as_str().len() < EAGER_MERGE_SIZE) {
            return Self::from_checked(layer.merge());
        }
        Self(Arc::new(Forms { layer: Some(layer.into()), ..Forms::default() }))
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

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
