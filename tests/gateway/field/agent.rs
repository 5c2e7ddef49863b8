//! A hand-written agent: a function from a request to any bytes at all.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::response::IntoResponse;
pub use axum::response::Response;
use futures_util::stream::{self, Stream, StreamExt};
use http::{HeaderMap, Method, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Gateway, serve, text_of};

pub const CARD_PATH: &str = "/.well-known/agent-card.json";

pub struct Agent {
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

/// A request that the agent got.
#[derive(Clone, Debug)]
pub struct Heard {
    /// The JSON-RPC method, or else the verb and the target, as in `GET /tasks/t`.
    pub call: String,
    pub target: String,
    pub headers: HeaderMap,
    /// The JSON-RPC params, or else the body.
    pub params: Value,
}

impl Heard {
    pub fn words(&self) -> String {
        text_of(&self.params["message"])
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Agent {
    /// An agent whose every request, the card's included, goes to `answer`.
    pub async fn bare(answer: impl Fn(&Heard) -> Response + Send + Sync + 'static) -> Self {
        let (heard, answer) = (Arc::<Mutex<Vec<Heard>>>::default(), Arc::new(answer));
        let log = heard.clone();
        let handle = async move |verb: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let mut body: Value = serde_json::from_slice(&body).unwrap_or_default();
            let (call, params) = match body["method"].as_str() {
                Some(method) => (method.to_owned(), body["params"].take()),
                None => (format!("{verb} {uri}"), body),
            };
            let request = Heard { call, target: uri.to_string(), headers, params };
            log.lock().push(request.clone());
            answer(&request)
        };
        Self { url: serve(|_| axum::Router::new().fallback(handle)).await, heard }
    }

    pub async fn start(card: Value, answer: impl Fn(&Heard) -> Response + Send + Sync + 'static) -> Self {
        Self::bare(move |heard| if heard.target == CARD_PATH { plain(&card) } else { answer(heard) }).await
    }

    /// A JSON-RPC 1.0 agent that streams `events` for every message. Its task reads as `snapshot`.
    pub async fn streaming(events: Vec<Value>, snapshot: Value) -> Self {
        Self::start(super::card(), move |heard| match &*heard.call {
            "SendStreamingMessage" => sse(&events),
            "GetTask" => result(&snapshot),
            _ => no_such_method(),
        })
        .await
    }

    pub async fn gateway(&self) -> Gateway {
        self.gateway_with("", "").await
    }

    /// A gateway whose `url` for this agent ends in `path`, with more of the agent's settings.
    pub async fn gateway_with(&self, path: &str, settings: &str) -> Gateway {
        Gateway::start(&format!("store = 'memory'\n[agents.field]\nurl = '{}{path}'\n{settings}", self.url))
            .await
    }

    /// The requests so far whose call begins with `prefix`.
    pub fn heard(&self, prefix: &str) -> Vec<Heard> {
        self.heard.lock().iter().filter(|heard| heard.call.starts_with(prefix)).cloned().collect()
    }
}

pub fn body(content_type: &'static str, body: impl Into<Body>) -> Response {
    ([("content-type", content_type)], body.into()).into_response()
}

pub fn plain(json: &Value) -> Response {
    body("application/json", json.to_string())
}

pub fn http_status(status: u16) -> Response {
    StatusCode::from_u16(status).unwrap().into_response()
}

/// Its `id` is null, whatever the call's was.
pub fn envelope(result: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": null, "result": result})
}

pub fn result(result: &Value) -> Response {
    plain(&envelope(result))
}

pub fn error(code: i32, message: &str) -> Response {
    plain(&json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": message}}))
}

pub fn no_such_method() -> Response {
    error(-32601, "Method not found")
}

pub fn frames(results: &[Value]) -> String {
    results.iter().map(|result| format!("data: {}\n\n", envelope(result))).collect()
}

pub fn sse(results: &[Value]) -> Response {
    body("text/event-stream", frames(results))
}

/// An event stream that begins with `start`, and goes on as `rest` does.
pub fn sse_then(start: String, rest: impl Stream<Item = String> + Send + 'static) -> Response {
    let chunks = stream::iter([start]).chain(rest).map(Ok::<_, Infallible>);
    body("text/event-stream", Body::from_stream(chunks))
}
