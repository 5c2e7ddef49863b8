//! One way to call an agent: a binding, a version and an address.

use std::fmt;
use std::sync::{Arc, OnceLock};

use futures_util::stream::BoxStream;
use http::header::{ACCEPT, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Position, Url};

use super::connections::{Connections, uri};
use super::evidence::Evidence;
use crate::agents::Call;
use crate::net;
use crate::protocol::{Binding, Dialect, Operation, Update, headers};

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A call's results as a binding reads them. A failure is the last of them.
pub type Results = BoxStream<'static, Result<Update, Evidence>>;

/// What a card and the settings say of one route.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub binding: Binding,
    pub dialect: Dialect,
    pub url: Url,
    pub tenant: String,
}

/// A target, with its connections and with what can be prepared for all its calls.
pub struct Route {
    pub target: Target,
    pub connections: Arc<Connections>,
    pub uri: Uri,
    pub(super) rest_send_uri: Uri,
    pub(super) rest_stream_uri: Uri,
    /// The JSON-RPC URI with or without its final slash, once the agent has redirected to it.
    pub(super) corrected_uri: OnceLock<Uri>,
    headers: HeaderMap,
}

impl Target {
    /// Agno has a path for each JSON-RPC method, such as `…/v1/message:send`, and its card names one of them.
    pub(super) fn has_path_for_each_method(&self) -> bool {
        self.binding == Binding::JsonRpc
            && ["/message:stream", "/message:send"].iter().any(|it| self.url.path().ends_with(it))
    }

    pub(super) fn uri_of_method(&self, operation: Operation) -> Result<Uri, Evidence> {
        let folder = self.url[..Position::AfterPath].rsplit_once('/').unwrap_or_default().0;
        let method = operation.method_in(self.dialect).unwrap_or_default().replace('/', ":");
        uri(&format!("{folder}/{method}{}", &self.url[Position::AfterPath..]))
    }

    pub(super) fn rest_uri(&self, operation: Operation, task_id: &str) -> Result<Uri, Evidence> {
        let base = self.url[..Position::AfterPath].trim_end_matches('/');
        let slash = if self.tenant.is_empty() { "" } else { "/" };
        let tenant = utf8_percent_encode(&self.tenant, PATH_SEGMENT);
        let task_id = utf8_percent_encode(task_id, PATH_SEGMENT).to_string();
        let path = operation.route_in(self.dialect).1.replace("{id}", &task_id);
        uri(&format!("{base}{slash}{tenant}{path}{}", &self.url[Position::AfterPath..]))
    }
}

impl Route {
    pub fn new(target: Target, connections: Arc<Connections>) -> Result<Self, Evidence> {
        let mut headers = connections.fixed.headers.clone();
        headers.entry(headers::VERSION).or_insert(HeaderValue::from_static(target.dialect.version()));
        // hyper would format this for every call. Over TLS the connection may be HTTP/2, which has no such header.
        if target.binding != Binding::Grpc
            && target.url.scheme() == "http"
            && let Ok(host) = HeaderValue::from_str(&target.url[Position::BeforeHost..Position::AfterPort])
        {
            headers.entry(HOST).or_insert(host);
        }
        Ok(Self {
            uri: uri(target.url.as_str())?,
            rest_send_uri: target.rest_uri(Operation::SendMessage, "")?,
            rest_stream_uri: target.rest_uri(Operation::SendStreamingMessage, "")?,
            corrected_uri: OnceLock::new(),
            target,
            connections,
            headers,
        })
    }

    pub(super) fn headers(&self, call: &Call) -> HeaderMap {
        let mut headers = self.headers.clone();
        if !call.headers.is_empty() {
            // Each name replaces the fixed header of that name.
            headers.extend(call.headers.clone());
        }
        call.notes.add_session_to(&mut headers);
        self.connections.own_session.add_to(&mut headers);
        headers::write_extensions(&mut headers, self.target.dialect, &call.extensions);
        headers
    }

    /// For a call whose reply may be one result or a stream.
    pub fn forwarding_headers(&self, call: &Call) -> HeaderMap {
        let mut headers = self.json_headers(call, false, true);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers
    }

    /// Strict agents want exactly these values.
    pub(super) fn json_headers(&self, call: &Call, is_streaming: bool, has_body: bool) -> HeaderMap {
        const JSON: HeaderValue = HeaderValue::from_static("application/json");
        let mut headers = self.headers(call);
        headers
            .insert(ACCEPT, if is_streaming { HeaderValue::from_static("text/event-stream") } else { JSON });
        if has_body {
            headers.entry(CONTENT_TYPE).or_insert(JSON);
        }
        headers
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Target { binding, dialect, url, .. } = &self.target;
        let version = if *dialect == Dialect::V01 { "0.1" } else { dialect.version() };
        write!(f, "{binding} {version} at {}", net::without_secrets(url))
    }
}
