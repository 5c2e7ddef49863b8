//! Moves between [`Value`] and [`Struct`] without parsing or encoding either form again.

use std::sync::{Arc, OnceLock};

use prost_types::value::Kind;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Forms, Json, Struct, Value};

impl Value {
    pub(crate) fn is_object(&self) -> bool {
        match self.0.tree.get() {
            Some(tree) => matches!(tree.kind, Some(Kind::StructValue(_))),
            None => self.as_str().starts_with('{'),
        }
    }

    /// The same JSON as a [`Struct`], if it is an object.
    pub(crate) fn into_object(self) -> Option<Struct> {
        self.is_object().then(|| {
            self.map_tree(|tree| match tree.kind {
                Some(Kind::StructValue(object)) => object,
                _ => prost_types::Struct::default(),
            })
        })
    }
}

impl From<Struct> for Value {
    fn from(object: Struct) -> Self {
        if object.0.text.get().is_none() {
            // With neither form it is `{}` as a Struct, but would be `null` as a Value.
            object.tree();
        }
        object.map_tree(|object| prost_types::Value { kind: Some(Kind::StructValue(object)) })
    }
}

impl Struct {
    /// An object of values that were admitted before, and so need no second check.
    pub(crate) fn of_members(members: &impl Serialize) -> Self {
        Self::admitted(
            serde_json::value::to_raw_value(members).expect("JSON under string keys can be written"),
        )
    }

    pub(super) fn admitted(text: Box<RawValue>) -> Self {
        Self(Arc::new(Forms { text: text.into(), tree: OnceLock::new() }))
    }
}

impl<P: Clone> Json<P> {
    fn map_tree<Q>(self, convert: impl FnOnce(P) -> Q) -> Json<Q> {
        let Forms { text, tree } = Arc::unwrap_or_clone(self.0);
        let tree = tree.into_inner().map(convert).map_or_else(OnceLock::new, OnceLock::from);
        Json(Arc::new(Forms { text, tree }))
    }
}
