//! The fields of OTLP's trace messages that the gateway fills in, under their numbers in the protocol.

use prost::Message;

/// `ExportTraceServiceRequest`.
#[derive(Message)]
pub(super) struct Export {
    #[prost(message, repeated, tag = 1)]
    resource_spans: Vec<ResourceSpans>,
}

impl Export {
    pub(super) fn new(resource: Vec<KeyValue>, spans: Vec<Span>) -> Self {
        let scope = Scope { name: env!("CARGO_PKG_NAME").into(), version: env!("CARGO_PKG_VERSION").into() };
        let scope_spans = vec![ScopeSpans { scope: Some(scope), spans }];
        let resource = Some(Resource { attributes: resource });
        Self { resource_spans: vec![ResourceSpans { resource, scope_spans }] }
    }
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, optional, tag = 1)]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = 2)]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = 1)]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, optional, tag = 1)]
    scope: Option<Scope>,
    #[prost(message, repeated, tag = 2)]
    spans: Vec<Span>,
}

#[derive(Message)]
struct Scope {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    version: String,
}

#[derive(Message)]
pub(super) struct Span {
    #[prost(bytes = "vec", tag = 1)]
    pub trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = 2)]
    pub span_id: Vec<u8>,
    #[prost(bytes = "vec", tag = 4)]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = 5)]
    pub name: String,
    #[prost(int32, tag = 6)]
    pub kind: i32,
    #[prost(fixed64, tag = 7)]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = 8)]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = 9)]
    pub attributes: Vec<KeyValue>,
    #[prost(message, optional, tag = 15)]
    pub status: Option<Status>,
}

#[derive(Clone, Copy)]
pub(in crate::telemetry) enum SpanKind {
    Server = 2,
    Client = 3,
}

#[derive(Message)]
pub(super) struct Status {
    #[prost(string, tag = 2)]
    message: String,
    #[prost(int32, tag = 3)]
    code: i32,
}

impl Status {
    pub(super) fn error(message: &str) -> Self {
        Self { message: message.to_owned(), code: 2 }
    }
}

#[derive(Clone, Message)]
pub(super) struct KeyValue {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(message, optional, tag = 2)]
    value: Option<AnyValue>,
}

impl KeyValue {
    pub(super) fn text(key: String, text: String) -> Self {
        Self { key, value: Some(AnyValue { text: Some(text) }) }
    }
}

#[derive(Clone, Message)]
struct AnyValue {
    #[prost(string, optional, tag = 1)]
    text: Option<String>,
}
