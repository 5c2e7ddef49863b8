//! Writes the legacy dialects. Those of JSON-RPC are borrowed views of the 1.0 model, so nothing is copied.

mod content;
mod proto;
mod request;
mod response;
mod task;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Dialect;
use crate::protocol::json::fields;

pub(super) use proto::{proto_request, proto_response};

/// A value that serializes as its form in a legacy JSON-RPC dialect.
pub(super) struct View<'a, T: ?Sized> {
    value: &'a T,
    form: Form,
}

pub(super) fn view<T: ?Sized>(dialect: Dialect, value: &T) -> View<'_, T> {
    Form { dialect, index: 0, stays_open: false }.of(value)
}

impl<T: ?Sized> View<'_, T> {
    /// The view of an artifact, or of its event, that has this `index` in 0.1.
    pub(super) fn at(self, index: usize) -> Self {
        Self { form: Form { index, ..self.form }, ..self }
    }

    /// The view of a status event that is not final, whatever its state, if `stays_open`.
    pub(super) fn staying_open(self, stays_open: bool) -> Self {
        Self { form: Form { stays_open, ..self.form }, ..self }
    }
}

#[derive(Clone, Copy)]
struct Form {
    dialect: Dialect,
    index: usize,
    stays_open: bool,
}

impl Form {
    fn of<T: ?Sized>(self, value: &T) -> View<'_, T> {
        View { value, form: self }
    }

    fn is_v01(self) -> bool {
        self.dialect == Dialect::V01
    }

    fn write_kind<M: SerializeMap>(self, map: &mut M, kind: &str) -> Result<(), M::Error> {
        if self.is_v01() { Ok(()) } else { map.serialize_entry("kind", kind) }
    }
}

/// A value that is an object in the legacy dialects.
trait LegacyObject {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error>;
}

impl<T: LegacyObject> Serialize for View<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.value.write(&mut map, self.form)?;
        map.end()
    }
}

impl<T: LegacyObject> Serialize for View<'_, [T]> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let items = self.value.iter().enumerate();
        serializer.collect_seq(items.map(|(index, item)| self.form.of(item).at(index)))
    }
}

/// Entries that are left out when there is nothing to say.
trait Optional: SerializeMap {
    fn optional(&mut self, key: &str, value: Option<impl Serialize>) -> Result<(), Self::Error> {
        value.map_or(Ok(()), |value| self.serialize_entry(key, &value))
    }

    fn unless_empty<T: Serialize + Default + PartialEq>(
        &mut self,
        key: &str,
        value: &T,
    ) -> Result<(), Self::Error> {
        self.optional(key, fields::unless_default(value))
    }
}

impl<M: SerializeMap> Optional for M {}
