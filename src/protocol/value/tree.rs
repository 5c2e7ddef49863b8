//! Converts between JSON and protobuf's `Value` and `Struct`, where every number is a double.

use prost_types::value::Kind;
use prost_types::{ListValue, Struct, Value};
use serde_json::Value as Json;

/// The protobuf form of a JSON value.
pub trait Tree: prost::Message + Clone + Default {
    /// Whether only an object fits.
    const IS_OBJECT: bool;
    /// Converts from JSON.
    fn from_json(json: Json) -> Self;
    /// Converts to JSON.
    fn to_json(&self) -> Json;
}

impl Tree for Value {
    const IS_OBJECT: bool = false;

    fn from_json(json: Json) -> Self {
        let kind = match json {
            Json::Null => Kind::NullValue(0),
            Json::Bool(value) => Kind::BoolValue(value),
            Json::Number(value) => Kind::NumberValue(value.as_f64().unwrap_or_default()),
            Json::String(value) => Kind::StringValue(value),
            Json::Array(items) => {
                Kind::ListValue(ListValue { values: items.into_iter().map(Self::from_json).collect() })
            }
            object @ Json::Object(_) => Kind::StructValue(Struct::from_json(object)),
        };
        Self { kind: Some(kind) }
    }

    fn to_json(&self) -> Json {
        match &self.kind {
            None | Some(Kind::NullValue(_)) => Json::Null,
            Some(Kind::BoolValue(value)) => (*value).into(),
            Some(Kind::NumberValue(value)) => number(*value),
            Some(Kind::StringValue(value)) => value.as_str().into(),
            Some(Kind::ListValue(list)) => list.values.iter().map(Self::to_json).collect(),
            Some(Kind::StructValue(object)) => object.to_json(),
        }
    }
}

impl Tree for Struct {
    const IS_OBJECT: bool = true;

    fn from_json(json: Json) -> Self {
        let members = match json {
            Json::Object(members) => members,
            other => [("value".to_owned(), other)].into_iter().collect(),
        };
        Self { fields: members.into_iter().map(|(key, value)| (key, Value::from_json(value))).collect() }
    }

    fn to_json(&self) -> Json {
        self.fields.iter().map(|(key, value)| (key.as_str(), value.to_json())).collect()
    }
}

/// Parses valid JSON text, with whole numbers as integers. What protobuf cannot hold (`1e999`, half a
/// surrogate pair) stays whole as a string of JSON.
pub(super) fn canonical(text: &str) -> Json {
    fn normalize(json: &mut Json) {
        match json {
            Json::Number(value) if value.is_f64() => *json = number(value.as_f64().unwrap_or_default()),
            Json::Array(items) => items.iter_mut().for_each(normalize),
            Json::Object(members) => members.values_mut().for_each(normalize),
            _ => {}
        }
    }
    let mut json = serde_json::from_str(text).unwrap_or_else(|_| Json::from(text));
    normalize(&mut json);
    json
}

/// A whole double is written as an integer, which is what its sender most likely had.
fn number(value: f64) -> Json {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        (value as i64).into()
    } else if value.is_finite() {
        value.into()
    } else {
        value.to_string().replace("inf", "Infinity").into()
    }
}
