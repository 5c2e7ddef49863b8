//! The HTTP+JSON binding as an OpenAPI document, made from `a2a.proto`.

use std::sync::{Arc, LazyLock};

use http::Method;
use http::request::Parts;
use prost_reflect::{DescriptorPool, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use super::{Service, directory, reply};
use crate::access::{self, Admission};
use crate::protocol::{DESCRIPTORS, Operation, Result};

const PACKAGE: &str = "lf.a2a.v1";

/// The number of `google.api.FieldBehavior.REQUIRED`.
const REQUIRED: i32 = 2;

/// The part of the document that is the same for every caller.
static DOCUMENT: LazyLock<Value> = LazyLock::new(document);

pub(super) async fn serve(service: Arc<Service>, head: Parts, admission: Admission) -> Result<Vec<u8>> {
    let mut document = DOCUMENT.clone();
    document["servers"] = json!([{"url": service.url(access::host(&head)).to_string()}]);
    // Examples and not an enum, so that a generated client can call agents that are added later.
    let agents = directory::usable(&service, &admission);
    document["components"]["parameters"]["agent"]["schema"]["examples"] =
        agents.iter().map(|it| &*it.name).collect();
    let schemes = admission.rules.openapi_schemes();
    let alternatives = schemes.keys().map(|name| json!({name: []}));
    document["security"] =
        alternatives.chain(admission.rules.admits_without_credentials().then(|| json!({}))).collect();
    document["components"]["securitySchemes"] = schemes.into();
    Ok(reply::to_vec(&document))
}

fn document() -> Value {
    let pool = DescriptorPool::decode(DESCRIPTORS).expect("the build wrote these descriptors");
    let mut paths = json!({});
    for &operation in Operation::ALL {
        let (method, route) = operation.route();
        paths[format!("/{{agent}}{route}")][method.as_str().to_lowercase()] = describe(&pool, operation);
    }
    let mut schemas = json!({"Error": error_schema()});
    for message in pool.all_messages().filter(|it| it.package_name() == PACKAGE && !it.is_map_entry()) {
        schemas[message.name()] = object(&message, |_| true);
    }
    for names in pool.all_enums().filter(|it| it.package_name() == PACKAGE) {
        let values: Vec<_> = names.values().map(|value| value.name().to_owned()).collect();
        let description = comment(&names.parent_file(), names.path());
        schemas[names.name()] = json!({"type": "string", "enum": values, "description": description});
    }
    let agent = json!({
        "name": "agent", "in": "path", "required": true, "schema": {"type": "string"},
        "description": "The agent's name. GET /agents lists them.",
    });
    json!({
        "openapi": "3.1.0",
        "info": {"title": "A2A gateway", "version": "1.0", "description": "The HTTP+JSON binding of A2A 1.0."},
        "paths": paths,
        "components": {"schemas": schemas, "parameters": {"agent": agent}},
    })
}

fn describe(pool: &DescriptorPool, operation: Operation) -> Value {
    let service =
        pool.get_service_by_name(&format!("{PACKAGE}.A2AService")).expect("the proto has this service");
    let rpc = service.methods().find(|rpc| rpc.name() == operation.name()).expect("each operation is an RPC");
    let (method, route) = operation.route();
    let is_in_path = |field: &FieldDescriptor| route.contains(&format!("{{{}}}", field.json_name()));
    // `tenant` is left out, since it only names the agent and the path already does.
    let is_elsewhere = |field: &FieldDescriptor| !is_in_path(field) && field.name() != "tenant";

    let mut parameters = vec![json!({"$ref": "#/components/parameters/agent"})];
    for field in
        rpc.input().fields().filter(|it| is_in_path(it) || (is_elsewhere(it) && method != Method::POST))
    {
        let place = if is_in_path(&field) { "path" } else { "query" };
        let (name, schema) = (field.json_name(), field_schema(&field));
        parameters.push(json!({"name": name, "in": place, "required": is_in_path(&field), "schema": schema}));
    }
    let (media_type, result) = match operation.is_streaming() {
        true => ("text/event-stream", "Server-sent events. The data of each has this schema."),
        false => (reply::JSON, "The result."),
    };
    let mut description = json!({
        "operationId": operation.name(),
        "description": comment(&rpc.parent_file(), rpc.path()),
        "parameters": parameters,
        "responses": {
            "200": {"description": result, "content": {media_type: {"schema": schema(Kind::Message(rpc.output()))}}},
            "default": {"description": "An error.", "content": {reply::JSON: {"schema": reference("Error")}}},
        },
    });
    if method == Method::POST && rpc.input().fields().any(|field| is_elsewhere(&field)) {
        let input = rpc.input();
        let is_whole = !input.fields().any(|field| is_in_path(&field));
        let body = if is_whole { reference(input.name()) } else { object(&input, is_elsewhere) };
        description["requestBody"] = json!({"required": true, "content": {reply::JSON: {"schema": body}}});
    }
    description
}

fn object(message: &MessageDescriptor, keeps: impl Fn(&FieldDescriptor) -> bool) -> Value {
    let fields = || message.fields().filter(&keeps);
    let properties: Map<_, _> =
        fields().map(|field| (field.json_name().to_owned(), field_schema(&field))).collect();
    let required: Vec<_> = fields().filter(is_required).map(|field| field.json_name().to_owned()).collect();
    let mut description = comment(&message.parent_file(), message.path());
    // Code generators produce poor types for `oneOf`, so the description states the choice instead.
    for choice in message.oneofs().filter(|choice| !choice.is_synthetic()) {
        let names: Vec<_> = choice.fields().map(|field| format!("`{}`", field.json_name())).collect();
        description += &format!("\n\nIt has one of {}.", names.join(", "));
    }
    json!({"type": "object", "description": description, "properties": properties, "required": required})
}

fn field_schema(field: &FieldDescriptor) -> Value {
    let mut schema = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            json!({"type": "object", "additionalProperties": schema(entry.map_entry_value_field().kind())})
        }
        kind if field.is_list() => json!({"type": "array", "items": schema(kind)}),
        kind => schema(kind),
    };
    schema["description"] = comment(&field.parent_file(), field.path()).into();
    schema
}

/// How ProtoJSON writes a value of this kind.
fn schema(kind: Kind) -> Value {
    match kind {
        Kind::String => json!({"type": "string"}),
        Kind::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Double | Kind::Float => json!({"type": "number"}),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 | Kind::Uint32 | Kind::Fixed32 => {
            json!({"type": "integer"})
        }
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 | Kind::Uint64 | Kind::Fixed64 => {
            json!({"type": "string"})
        }
        Kind::Enum(names) => reference(names.name()),
        Kind::Message(message) => match message.full_name() {
            "google.protobuf.Value" => json!({}),
            "google.protobuf.Struct" | "google.protobuf.Empty" => json!({"type": "object"}),
            "google.protobuf.Timestamp" => json!({"type": "string", "format": "date-time"}),
            _ => reference(message.name()),
        },
    }
}

fn error_schema() -> Value {
    let status = json!({
        "type": "object",
        "required": ["code", "message"],
        "properties": {
            "code": {"type": "integer"},
            "status": {"type": "string"},
            "message": {"type": "string"},
            "details": {"type": "array", "items": {"type": "object"}},
        },
    });
    json!({"type": "object", "required": ["error"], "properties": {"error": status}})
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn is_required(field: &FieldDescriptor) -> bool {
    let Some(behavior) = field.parent_pool().get_extension_by_name("google.api.field_behavior") else {
        return false;
    };
    let options = field.options();
    options
        .get_extension(&behavior)
        .as_list()
        .is_some_and(|all| all.iter().any(|it| it.as_enum_number() == Some(REQUIRED)))
}

/// The comment above the declaration at `path`.
fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let mut places = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    let comment = places.find(|place| place.path == path).map_or("", |place| place.leading_comments());
    comment.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n")
}
