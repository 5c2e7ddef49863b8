//! The JSON Schema of the settings file, generated from the types that read it.
//!
//! A field's doc comment is its key's description, so it is written for operators. A note for maintainers goes in a
//! plain comment. A default that is applied only after parsing is given with `extend("default" = ...)`, and a type that
//! is parsed from text with `with = "String"`.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::file::File;

/// It is in draft 7 and has no references, which every editor can read.
pub(crate) fn json_schema() -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let settings =
        settings.with_transform(RecursiveTransform(forbid_null)).with_transform(RecursiveTransform(tidy));
    settings.into_generator().into_root_schema_for::<File>()
}

/// TOML has no null. An optional key is left out.
fn forbid_null(schema: &mut Schema) {
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            let only = only.clone();
            schema.insert("type".to_owned(), only);
        }
    }
}

/// Removes what only makes sense in the Rust source.
fn tidy(schema: &mut Schema) {
    // Formats such as `uint32` are not in the standard, and strict validators refuse them.
    schema.remove("format");
    if schema.get("default").is_some_and(|default| [json!(null), json!([]), json!({})].contains(default)) {
        schema.remove("default");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
