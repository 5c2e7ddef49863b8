//! Every way in, with messages that are written by hand, so that they can be past what a client would allow.

use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use prost::encoding::bytes;
use tonic_types::StatusExt;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Door {
    JsonRpc,
    JsonRpc03,
    JsonRpc01,
    Plain,
    Rest,
    Rest03,
    Grpc,
    Grpc03,
}

use Door::*;

pub const DOORS: [Door; 8] = [JsonRpc, JsonRpc03, JsonRpc01, Plain, Rest, Rest03, Grpc, Grpc03];

impl Door {
    pub fn is_grpc(self) -> bool {
        matches!(self, Grpc | Grpc03)
    }

    fn tag(self, kind: &str) -> String {
        match self {
            JsonRpc03 => format!(r#""kind":"{kind}","#),
            JsonRpc01 => format!(r#""type":"{kind}","#),
            _ => String::new(),
        }
    }

    pub fn text(self, text: &str) -> Vec<u8> {
        if self.is_grpc() {
            field(1, text)
        } else {
            format!(r#"{{{}"text":"{text}"}}"#, self.tag("text")).into()
        }
    }

    /// A data part with `count` tiny objects in a list, which make it `depth` levels deep.
    pub fn data(self, depth: usize, count: usize) -> Vec<u8> {
        if self.is_grpc() {
            let object = |value| field(1, [field(1, "a"), field(2, value)].concat());
            let items = field(1, field(5, object(vec![0x20, 1]))).repeat(count);
            let outer = object((3..depth).fold(field(6, items), |inner, _| field(6, field(1, inner))));
            return if self == Grpc { field(4, field(5, outer)) } else { field(3, field(1, outer)) };
        }
        let items = vec![r#"{"a":true}"#; count].join(",");
        let data = format!(r#"{{"a":{}{items}{}}}"#, "[".repeat(depth - 2), "]".repeat(depth - 2));
        let data = if self == Rest03 { format!(r#"{{"data":{data}}}"#) } else { data };
        format!(r#"{{{}"data":{data}}}"#, self.tag("data")).into()
    }

    /// A blocking send of a new message.
    pub fn message(self, parts: &[Vec<u8>]) -> Vec<u8> {
        let id = uuid::Uuid::new_v4().to_string();
        if self.is_grpc() {
            let parts = parts.iter().flat_map(|part| field(5, part)).collect();
            return field(if self == Grpc { 2 } else { 1 }, [field(1, id), vec![0x20, 1], parts].concat());
        }
        let parts = String::from_utf8(parts.join(&b',')).unwrap();
        let (role, list) = match self {
            JsonRpc | Rest => ("ROLE_USER", "parts"),
            Rest03 => ("ROLE_USER", "content"),
            _ => ("user", "parts"),
        };
        let params = format!(r#"{{"message":{{"messageId":"{id}","role":"{role}","{list}":[{parts}]}}}}"#);
        let method = match self {
            JsonRpc => "SendMessage",
            JsonRpc03 | Plain => "message/send",
            JsonRpc01 => "tasks/send",
            _ => return params.into(),
        };
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#).into()
    }

    /// A request that lacks only its body.
    pub fn request(self, gateway: &Gateway) -> http::Request {
        let post = |path| http::request(::http::Method::POST, &gateway.at(path));
        let grpc = |path| post(path).over_http2().header("content-type", "application/grpc");
        match self {
            JsonRpc => post("/").header("a2a-version", "1.0"),
            JsonRpc03 | JsonRpc01 | Plain => post("/"),
            Rest => post("/message:send"),
            Rest03 => post("/v1/message:send"),
            Grpc => grpc("/lf.a2a.v1.A2AService/SendMessage"),
            Grpc03 => grpc("/a2a.v1.A2AService/SendMessage"),
        }
    }

    pub fn framed(self, message: &[u8], is_compressed: bool) -> Vec<u8> {
        let prefix = [&[is_compressed.into()][..], &(message.len() as u32).to_be_bytes()].concat();
        if self.is_grpc() { [&prefix, message].concat() } else { message.to_vec() }
    }

    pub async fn send(self, gateway: &Gateway, parts: &[Vec<u8>]) -> Outcome {
        self.outcome(self.request(gateway).body(self.framed(&self.message(parts), false))).await
    }

    /// Sends a message that is said to be in `coding`.
    pub async fn send_as(self, gateway: &Gateway, coding: &str, packed: &[u8]) -> Outcome {
        let header = if self.is_grpc() { "grpc-encoding" } else { "content-encoding" };
        self.outcome(self.request(gateway).header(header, coding).body(self.framed(packed, true))).await
    }

    pub async fn outcome(self, request: http::Request) -> Outcome {
        let response = request.send().await;
        let (refusal, may_retry) = if self.is_grpc() {
            let status = tonic::Status::from_header_map(&response.headers).unwrap();
            let refusal = (status.code() != tonic::Code::Ok).then(|| status.message().to_owned());
            (refusal, status.get_details_retry_info().is_some())
        } else {
            let body = response.json();
            let refusal = body["error"]["message"].as_str().or(body["message"].as_str());
            (refusal.map(str::to_owned), response.status == 503 && response.header("retry-after") == "1")
        };
        Outcome { door: self, refusal, may_retry, body: response.text }
    }
}

pub struct Outcome {
    door: Door,
    pub refusal: Option<String>,
    pub may_retry: bool,
    body: String,
}

impl Outcome {
    /// Checks that the puppet returned the message's parts as its artifact, and that `words` are in the answer.
    #[track_caller]
    pub fn is_echo(&self, words: &str) {
        assert_eq!(self.refusal, None, "{:?}", self.door);
        assert!(
            self.body.contains("out") && self.body.contains(words),
            "{:?}: {:.500}",
            self.door,
            self.body
        );
    }

    #[track_caller]
    pub fn is_refusal(&self, words: &str) {
        let Self { door, refusal, .. } = self;
        assert!(refusal.as_ref().is_some_and(|why| why.contains(words)), "{door:?}: {refusal:?}");
    }
}

fn field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(number, &content.as_ref().to_vec(), &mut out);
    out
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

pub fn deflate(plain: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}
