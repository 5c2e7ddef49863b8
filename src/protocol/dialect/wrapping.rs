//! Before 1.0, a data part holds an object. Other JSON travels as `{"value": …}`, with a marker in the part's
//! metadata, as in the Python SDK.
//!
//! If the user's metadata has the marker's key, its value waits in the wrapper. And a user's part that merely
//! looks wrapped is wrapped once more. So unwrapping gives back exactly what was there.

use indexmap::IndexMap;

use crate::protocol::{Content, Part, Struct, Value};

const MARKER: &str = "data_part_compat";
const VALUE: &str = "value";

type Members = IndexMap<String, Value>;

/// The data and metadata to write in place of these, if they cannot be written as they are.
pub(crate) fn wrap(data: &Value, metadata: Option<&Struct>) -> Option<(Struct, Struct)> {
    if data.is_object() && unwrap(data, metadata).is_none() {
        return None;
    }
    let mut metadata = metadata.and_then(|metadata| members(metadata.as_str())).unwrap_or_default();
    let displaced = metadata.insert(MARKER.to_owned(), Value::new(&true).ok()?);
    let mut wrapper = IndexMap::from([(VALUE, data.clone())]);
    wrapper.extend(displaced.map(|value| (MARKER, value)));
    Some((Struct::of_members(&wrapper), Struct::of_members(&metadata)))
}

/// The part that a legacy `part` stands for.
pub(crate) fn unwrapped(mut part: Part) -> Part {
    if let Some(Content::Data(data)) = &mut part.content
        && let Some(original) = unwrap(data, part.metadata.as_ref())
    {
        (*data, part.metadata) = original;
    }
    part
}

fn unwrap(data: &Value, metadata: Option<&Struct>) -> Option<(Value, Option<Struct>)> {
    let metadata = metadata.map(Struct::as_str).filter(|text| text.contains(MARKER));
    let mut metadata =
        members(metadata?).filter(|all| all.get(MARKER).is_some_and(|it| it.as_str() == "true"))?;
    let mut wrapper = members(data.as_str())?;
    let (value, displaced) = (wrapper.swap_remove(VALUE)?, wrapper.swap_remove(MARKER));
    match displaced {
        _ if !wrapper.is_empty() => return None,
        Some(displaced) => metadata.insert(MARKER.to_owned(), displaced),
        None if value.is_object() => return None,
        None => metadata.shift_remove(MARKER),
    };
    Some((value, (!metadata.is_empty()).then(|| Struct::of_members(&metadata))))
}

fn members(object: &str) -> Option<Members> {
    serde_json::from_str(object).ok()
}
