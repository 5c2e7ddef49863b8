//! Writes the serde implementations of a package's messages, following ProtoJSON.
//!
//! Stock generators cannot do two things that A2A needs: write a field at its default only when it is
//! REQUIRED, and read `null` as "unset" everywhere. The generated code leans on `protocol::json::fields`.

use heck::{ToSnakeCase, ToUpperCamelCase};
use prost_reflect::{DescriptorPool, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};
use prost_reflect::{OneofDescriptor, Value};

/// The number of `google.api.FieldBehavior.REQUIRED`.
const REQUIRED: i32 = 2;

pub fn generate(pool: &DescriptorPool, package: &str) -> String {
    let enums = pool.all_enums().filter(|e| e.package_name() == package).map(|e| enum_names(&e));
    let messages = pool.all_messages().filter(|m| m.package_name() == package && !m.is_map_entry());
    enums.chain(messages.map(|m| writer(&m) + &reader(&m))).collect()
}

fn enum_names(descriptor: &EnumDescriptor) -> String {
    let name = descriptor.name().to_upper_camel_case();
    let prefix = descriptor.name().to_snake_case().to_uppercase();
    let names: Vec<_> = descriptor.values().map(|v| (v.name().to_owned(), v.number())).collect();
    format!(
        "impl fields::Names for {name} {{
            const PREFIX: &str = \"{prefix}_\";
            const NAMES: &[(&str, i32)] = &{names:?};
        }}\n"
    )
}

fn writer(message: &MessageDescriptor) -> String {
    let entries: String = message.fields().map(|field| write_field(&field)).collect();
    format!(
        "impl serde::Serialize for {name} {{
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {{
                let mut map = serializer.serialize_map(None)?;
                {entries}
                map.end()
            }}
        }}\n",
        name = message.name().to_upper_camel_case(),
    )
}

fn write_field(field: &FieldDescriptor) -> String {
    let member = identifier(field.name());
    let value = match field.kind() {
        Kind::Enum(e) => format!("fields::enum_name::<{}>(*value)", e.name().to_upper_camel_case()),
        Kind::Bytes => "&fields::Base64(value)".to_owned(),
        _ => "value".to_owned(),
    };
    let entry = format!("map.serialize_entry({:?}, {value})?;", field.json_name());
    if let Some(oneof) = real_oneof(field) {
        let (slot, variant) = (identifier(oneof.name()), variant(&oneof, field));
        format!("if let Some({variant}(value)) = &self.{slot} {{ {entry} }}\n")
    } else if field.supports_presence() {
        format!("if let Some(value) = &self.{member} {{ {entry} }}\n")
    } else if is_required(field) {
        format!("{{ let value = &self.{member}; {entry} }}\n")
    } else {
        format!("if let Some(value) = fields::unless_default(&self.{member}) {{ {entry} }}\n")
    }
}

fn reader(message: &MessageDescriptor) -> String {
    let name = message.name().to_upper_camel_case();
    let arms: String = message.fields().map(|field| read_field(&field)).collect();
    format!(
        "impl fields::Fields for {name} {{
            fn read_field<'de, A: serde::de::MapAccess<'de>>(&mut self, key: &str, map: &mut A)
                -> Result<bool, A::Error> {{
                match key {{ {arms} _ => return Ok(false) }}
                Ok(true)
            }}
        }}
        impl<'de> serde::Deserialize<'de> for {name} {{
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {{
                fields::read_object(deserializer)
            }}
        }}\n"
    )
}

fn read_field(field: &FieldDescriptor) -> String {
    let mut keys = vec![format!("{:?}", field.json_name()), format!("{:?}", field.name())];
    keys.dedup();
    let value = match field.kind() {
        Kind::Enum(e) => format!("fields::read_enum::<{}, _>(map)?", e.name().to_upper_camel_case()),
        Kind::Int32 | Kind::Bool => "fields::read_scalar(map)?".to_owned(),
        Kind::Bytes => "fields::read_bytes(map)?".to_owned(),
        // `null` is a value of this type alone.
        _ if is_any_value(field) => "Some(map.next_value()?)".to_owned(),
        _ => "map.next_value::<Option<_>>()?".to_owned(),
    };
    let member = identifier(field.name());
    let statement = if let Some(oneof) = real_oneof(field) {
        let (slot, variant) = (identifier(oneof.name()), variant(&oneof, field));
        let is_blank = is_blank(&oneof);
        format!("fields::choose::<_, A::Error>(&mut self.{slot}, {value}.map({variant}), {is_blank})?")
    } else if field.supports_presence() {
        format!("self.{member} = {value}")
    } else {
        format!("self.{member} = {value}.unwrap_or_default()")
    };
    format!("{} => {statement},\n", keys.join(" | "))
}

/// A closure that tells whether a member of the oneof holds nothing.
fn is_blank(oneof: &OneofDescriptor) -> String {
    let arm = |field: FieldDescriptor| {
        let test = match field.kind() {
            Kind::String | Kind::Bytes => "value.is_empty()",
            _ if is_any_value(&field) => "value.is_null()",
            _ => "false",
        };
        format!("{}(value) => {test},", variant(oneof, &field))
    };
    format!("|member| match member {{ {} }}", oneof.fields().map(arm).collect::<String>())
}

fn is_any_value(field: &FieldDescriptor) -> bool {
    field.kind().as_message().is_some_and(|message| message.full_name() == "google.protobuf.Value")
}

fn is_required(field: &FieldDescriptor) -> bool {
    let behavior = field.parent_pool().get_extension_by_name("google.api.field_behavior");
    behavior.is_some_and(|behavior| {
        let options = field.options();
        options
            .get_extension(&behavior)
            .as_list()
            .is_some_and(|all| all.contains(&Value::EnumNumber(REQUIRED)))
    })
}

/// The field's oneof, unless that only stands for `optional`.
fn real_oneof(field: &FieldDescriptor) -> Option<OneofDescriptor> {
    field.containing_oneof().filter(|_| !field.field_descriptor_proto().proto3_optional())
}

fn variant(oneof: &OneofDescriptor, field: &FieldDescriptor) -> String {
    let module = field.parent_message().name().to_snake_case();
    format!("{module}::{}::{}", oneof.name().to_upper_camel_case(), field.name().to_upper_camel_case())
}

/// Always raw, since a field may be named like a keyword (`final`).
fn identifier(name: &str) -> String {
    format!("r#{}", name.to_snake_case())
}
