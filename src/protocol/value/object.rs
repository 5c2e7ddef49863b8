//! Moves between [`Value`] and [`Struct`] without parsing the text again.

use std::sync::{Arc, OnceLock};

use serde_json::value::RawValue;

use super::{Forms, Json, Struct, Value};

impl Value {
    pub(crate) fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    /// The same JSON as a [`Struct`], if it is an object.
    pub(crate) fn into_object(self) -> Option<Struct> {
        self.is_object().then(|| Struct::admitted(self.into_text()))
    }
}

impl From<Struct> for Value {
    fn from(object: Struct) -> Self {
        Self::admitted(object.into_text())
    }
}

impl<const IS_OBJECT: bool> Json<IS_OBJECT> {
    pub(super) fn admitted(text: Box<RawValue>) -> Self {
        Self(Arc::new(Forms { text: text.into(), wire: OnceLock::new() }))
    }

    fn into_text(mut self) -> Box<RawValue> {
        let unshared = Arc::get_mut(&mut self.0).and_then(|forms| forms.text.take());
        unshared.unwrap_or_else(|| self.raw().to_owned())
    }
}
