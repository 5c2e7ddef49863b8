//! Lays one object over another, leaving every value's text and the keys' order as they are.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::Struct;

impl Struct {
    /// These members, with those of `newer` added or put in their place.
    pub(crate) fn merged(&self, newer: &Self) -> Self {
        let merge = || {
            let mut members: IndexMap<String, &RawValue> = serde_json::from_str(self.as_str())?;
            members.extend(serde_json::from_str::<IndexMap<String, &RawValue>>(newer.as_str())?);
            Self::new(&members)
        };
        if self.as_str() == newer.as_str() { self.clone() } else { merge().unwrap_or_else(|_| newer.clone()) }
    }
}
