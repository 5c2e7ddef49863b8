//! Plain HTTP, with no header that the test did not ask for.

use axum::body::Body;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::{HeaderMap, Method};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde_json::Value;

use super::patiently;

pub fn get(url: &str) -> Request {
    request(Method::GET, url)
}

pub fn post(url: &str, body: impl std::fmt::Display) -> Request {
    request(Method::POST, url).body(body.to_string())
}

/// A JSON-RPC call of A2A 1.0, which must name its version.
pub fn post_v1(url: &str, body: impl std::fmt::Display) -> Request {
    post(url, body).header("a2a-version", "1.0")
}

pub fn request(method: Method, url: &str) -> Request {
    Request { head: http::Request::builder().method(method).uri(url), body: Body::empty(), http2: false }
}

pub(super) fn connections<B: http_body::Body<Data: Send> + Send>(http2: bool) -> Client<HttpConnector, B> {
    Client::builder(TokioExecutor::new()).http2_only(http2).build_http()
}

#[must_use]
pub struct Request {
    head: http::request::Builder,
    body: Body,
    http2: bool,
}

impl Request {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { head: self.head.header(name, value), ..self }
    }

    pub fn body(self, body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn over_http2(self) -> Self {
        Self { http2: true, ..self }
    }

    /// Waits for the response's head.
    pub async fn open(self) -> http::Response<Incoming> {
        patiently(connections(self.http2).request(self.head.body(self.body).unwrap())).await.unwrap()
    }

    /// Waits for the whole response.
    pub async fn send(self) -> Response {
        Response::read(self.open().await).await
    }

    /// The JSON of a response that must be 200.
    pub async fn json(self) -> Value {
        let response = self.send().await;
        assert_eq!(response.status, 200, "{}", response.text);
        response.json()
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// With the trailers.
    pub headers: HeaderMap,
    pub text: String,
}

impl Response {
    pub async fn read(response: http::Response<Incoming>) -> Self {
        let (mut head, body) = response.into_parts();
        let body = patiently(body.collect()).await.unwrap();
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
        let text = String::from_utf8_lossy(&body.to_bytes()).into_owned();
        Self { status: head.status.as_u16(), headers: head.headers, text }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The HTTP status, and the reason of the A2A error in the body.
    pub fn failure(&self) -> (u16, String) {
        (self.status, super::Fault::from_json(&self.json()["error"]).reason)
    }

    /// The data of each event, if the body is a stream.
    pub fn events(&self) -> Vec<Value> {
        self.text.split_terminator("\n\n").map(|block| Event::parse(block).data).collect()
    }
}

#[derive(Debug, Default)]
pub struct Event {
    pub id: Option<u64>,
    pub name: String,
    pub data: Value,
}

impl Event {
    fn parse(block: &str) -> Self {
        let mut event = Self::default();
        for line in block.lines() {
            match line.split_once(": ") {
                Some(("id", id)) => event.id = Some(id.parse().unwrap()),
                Some(("event", name)) => event.name = name.to_owned(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                Some(("", _)) => {}
                _ => panic!("not a line of an event: {line}"),
            }
        }
        event
    }
}

/// The server-sent events of a body, as they come.
pub fn events(body: Incoming) -> BoxStream<'static, Event> {
    let next = |(mut body, mut buffer): (Incoming, Vec<u8>)| async move {
        loop {
            if let Some(end) = memchr::memmem::find(&buffer, b"\n\n") {
                let event = Event::parse(str::from_utf8(&buffer[..end]).unwrap());
                return Some((event, (body, buffer.split_off(end + 2))));
            }
            buffer.extend_from_slice(&body.frame().await?.ok()?.into_data().ok()?);
        }
    };
    stream::unfold((body, Vec::new()), next).boxed()
}
