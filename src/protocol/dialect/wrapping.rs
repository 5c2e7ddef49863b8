//! Before 1.0, a data part must hold an object. Other JSON is sent as `{"value": …}` with a marker in the part's
//! metadata, as the Python SDK does.
//!
//! If the user's metadata already has the marker's key, its value is kept in the wrapper. A user's part that only
//! looks wrapped is wrapped again. So unwrapping always restores the original.

use crate::protocol::value::Members;
use crate::protocol::{Content, Part, Struct, Value};

const MARKER: &str = "data_part_compat";
const VALUE: &str = "value";

/// The data and metadata to write in place of these, if they cannot be written as they are.
pub(crate) fn wrap(data: &Value, metadata: Option<&Struct>) -> Option<(Struct, Struct)> {
    if data.is_object() && unwrap(data, metadata).is_none() {
        return None;
    }
    let mut metadata = Members::of(metadata.map_or("{}", Struct::as_str))?;
    let mut wrapper = Members::default();
    wrapper.set(VALUE, data.as_str());
    if let Some(displaced) = metadata.set(MARKER, "true") {
        wrapper.set(MARKER, displaced);
    }
    Some((wrapper.into_struct(), metadata.into_struct()))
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
    let mut metadata = Members::of(metadata.map(Struct::as_str).filter(|text| text.contains(MARKER))?)?;
    let mut wrapper = Members::of(data.as_str())?;
    let (value, displaced) = (wrapper.remove(VALUE)?, wrapper.remove(MARKER));
    let marker = match displaced {
        Some(displaced) => metadata.set(MARKER, displaced),
        // An object needs no wrapper, so this one is the user's.
        None if value.starts_with('{') => return None,
        None => metadata.remove(MARKER),
    };
    if marker != Some("true") || !wrapper.is_empty() {
        return None;
    }
    Some((serde_json::from_str(value).ok()?, (!metadata.is_empty()).then(|| metadata.into_struct())))
}
