//! Reads a card's JSON without failing: a value that is missing, null or of the wrong type reads as empty.

use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) struct Lenient<'a>(pub &'a Value);

impl<'a> Lenient<'a> {
    /// The member called `name`, in camel case or snake case.
    pub(super) fn get(self, name: &str) -> Self {
        let same = |key: &str| key.replace('_', "").eq_ignore_ascii_case(name);
        let mut members = self.members().filter(|(key, value)| same(key) && value.exists());
        members.next().map_or(Self(&Value::Null), |(_, value)| value)
    }

    /// The first of several members that is there.
    pub(super) fn any(self, names: &[&str]) -> Self {
        names.iter().map(|name| self.get(name)).find(|value| value.exists()).unwrap_or(Self(&Value::Null))
    }

    pub(super) fn exists(self) -> bool {
        !self.0.is_null()
    }

    pub(super) fn members(self) -> impl Iterator<Item = (&'a String, Self)> {
        self.0.as_object().into_iter().flatten().map(|(key, value)| (key, Self(value)))
    }

    /// An array's items. Any other value counts as an array of itself.
    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        let items = self.0.as_array().map_or(std::slice::from_ref(self.0), Vec::as_slice);
        items.iter().map(Self).filter(|item| item.exists())
    }

    /// A string or number that is not blank.
    pub(super) fn text(self) -> Option<String> {
        match self.0 {
            Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    pub(super) fn string(self) -> String {
        self.text().unwrap_or_default()
    }

    pub(super) fn strings(self) -> Vec<String> {
        self.items().filter_map(Self::text).collect()
    }

    pub(super) fn flag(self) -> Option<bool> {
        self.0.as_bool().or_else(|| self.0.as_str()?.to_ascii_lowercase().parse().ok())
    }
}
