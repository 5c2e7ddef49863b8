//! Moves between [`Value`] and [`Struct`] without parsing the text again.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Forms, Json, Struct, Value};

impl Value {
    pub(crate) fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// Marks data that a peer older than 1.0 sent unwrapped although it is not an object, as A2UI does with its
    /// lists. It then goes to other such peers unwrapped too.
    pub(crate) fn into_bare(mut self) -> Self {
        Arc::make_mut(&mut self.0).is_bare = true;
        self
    }

    pub(crate) fn is_bare(&self) -> bool {
        self.0.is_bare
    }

    /// The same JSON as a [`Struct`], if it is an object.
    pub(crate) fn into_object(self) -> Option<Struct> {
        self.is_object().then(|| Struct::from_checked(self.into_text()))
    }
}

impl From<Struct> for Value {
    fn from(object: Struct) -> Self {
        Self::from_checked(object.into_text())
    }
}

impl<const IS_OBJECT: bool> Json<IS_OBJECT> {
    pub(super) fn from_checked(text: Box<RawValue>) -> Self {
        Self(Arc::new(Forms { text: text.into(), ..Forms::default() }))
    }

    fn into_text(mut self) -> Box<RawValue> {
        let unshared = Arc::get_mut(&mut self.0).and_then(|forms| forms.text.take());
        unshared.unwrap_or_else(|| self.raw().to_owned())
    }
}
