//! The simulated agent's side of the three bindings.

use std::io;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::HeaderMap;
use http_body::Frame;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tonic::Status;

use super::answers::BadAnswer;
use crate::protocol::*;

pub(super) type Body = BoxStream<'static, io::Result<Frame<Bytes>>>;

/// An error closes the connection, or resets the HTTP/2 stream.
pub(super) type HttpResponse = io::Result<http::Response<Body>>;

pub(super) fn decode(binding: Binding, path: &str, body: &[u8]) -> Option<Request> {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let task = path.strip_prefix("/tasks/").map(|rest| rest.split_once(':').unwrap_or((rest, "")));
    let (method, params) = match (binding, task) {
        (Binding::Grpc, _) => (path.strip_prefix("/lf.a2a.v1.A2AService/")?, Value::Null),
        (Binding::JsonRpc, _) => (json["method"].as_str()?, json["params"].clone()),
        (Binding::Rest, Some((id, verb))) => {
            let method = [("", "GetTask"), ("cancel", "CancelTask"), ("subscribe", "SubscribeToTask")];
            let id = percent_encoding::percent_decode_str(id).decode_utf8_lossy();
            (method.into_iter().find(|(it, _)| *it == verb)?.1, json!({"id": id}))
        }
        (Binding::Rest, None) if path == "/message:send" => ("SendMessage", json.clone()),
        (Binding::Rest, None) => {
            (Some("SendStreamingMessage").filter(|_| path == "/message:stream")?, json.clone())
        }
    };
    fn read<T: prost::Message + Default + DeserializeOwned>(params: &Value, body: &[u8]) -> T {
        match params {
            Value::Null => T::decode(&body[5..]).unwrap(),
            params => serde_json::from_str(&params.to_string()).unwrap(),
        }
    }
    Some(match method {
        "SendMessage" => Request::SendMessage(read(&params, body)),
        "SendStreamingMessage" => Request::SendStreamingMessage(read(&params, body)),
        "GetTask" => Request::GetTask(read(&params, body)),
        "CancelTask" => Request::CancelTask(read(&params, body)),
        "SubscribeToTask" => Request::SubscribeToTask(read(&params, body)),
        _ => return None,
    })
}

pub(super) fn whole(status: u16, body: impl Into<Bytes>) -> http::Response<Body> {
    http::Response::builder()
        .status(status)
        .body(stream::iter([Ok(Frame::data(body.into()))]).boxed())
        .unwrap()
}

pub(super) fn one(binding: Binding, result: &(impl prost::Message + Serialize)) -> HttpResponse {
    let frames = [Frame::data(encode(binding, result))].into_iter().chain(end(binding));
    Ok(http::Response::new(stream::iter(frames.map(Ok)).boxed()))
}

/// The stream ends after its first error.
pub(super) fn many(binding: Binding, items: BoxStream<'static, Result<Update, BadAnswer>>) -> HttpResponse {
    let as_event = move |data: Bytes| match binding {
        Binding::Grpc => Frame::data(data),
        _ => Frame::data([b"data: ", &data[..], b"\n\n"].concat().into()),
    };
    let frames = stream::unfold(Some(items), move |items| async move {
        let mut items = items?;
        let frame = match items.next().await {
            Some(Ok(update)) => {
                return Some((Ok(as_event(encode(binding, &StreamResponse::from(update)))), Some(items)));
            }
            None => Ok(end(binding)?),
            Some(Err(BadAnswer::A2a(error))) if binding == Binding::Grpc => {
                Ok(Frame::trailers(headers(&error.into())))
            }
            Some(Err(BadAnswer::A2a(error))) => Ok(as_event(error_body(binding, &error).into())),
            Some(Err(BadAnswer::Grpc(code))) => Ok(Frame::trailers(headers(&Status::new(code, "staged")))),
            Some(Err(BadAnswer::Garbage)) => Ok(as_event("{garbage}".into())),
            Some(Err(BadAnswer::Status { .. } | BadAnswer::Disconnect)) => Err(io::Error::other("staged")),
        };
        Some((frame, None))
    });
    Ok(http::Response::new(frames.boxed()))
}

pub(super) fn bad(binding: Binding, answer: BadAnswer) -> HttpResponse {
    let only_headers = |status: Status| {
        let mut response = http::Response::new(stream::empty().boxed());
        *response.headers_mut() = headers(&status);
        response
    };
    let (mut response, has_retry_after) = match answer {
        BadAnswer::Status { status, body, has_retry_after } => (whole(status, body), has_retry_after),
        BadAnswer::A2a(error) if binding == Binding::Grpc => (only_headers(error.into()), false),
        BadAnswer::A2a(error) if binding == Binding::Rest => (
            whole(error.kind.codes().http.as_u16(), error_body(binding, &error)),
            error.retry_after.is_some(),
        ),
        BadAnswer::A2a(error) => (whole(200, error_body(binding, &error)), false),
        BadAnswer::Grpc(code) => (only_headers(Status::new(code, "staged")), false),
        BadAnswer::Garbage => (whole(200, "<html>Please sign in</html>"), false),
        BadAnswer::Disconnect => return Err(io::Error::other("staged")),
    };
    if has_retry_after {
        response.headers_mut().insert("retry-after", 1.into());
    }
    Ok(response)
}

fn encode(binding: Binding, result: &(impl prost::Message + Serialize)) -> Bytes {
    match binding {
        Binding::JsonRpc => json!({"jsonrpc": "2.0", "id": 1, "result": result}).to_string().into(),
        Binding::Rest => json!(result).to_string().into(),
        Binding::Grpc => {
            let length = u32::try_from(result.encoded_len()).unwrap().to_be_bytes();
            [&[0][..], &length, &result.encode_to_vec()].concat().into()
        }
    }
}

fn error_body(binding: Binding, error: &Error) -> String {
    if binding == Binding::Rest { error.to_rest() } else { json!({"error": error.to_json_rpc()}) }.to_string()
}

fn end(binding: Binding) -> Option<Frame<Bytes>> {
    (binding == Binding::Grpc).then(|| Frame::trailers(headers(&Status::ok(""))))
}

fn headers(status: &Status) -> HeaderMap {
    let mut headers = HeaderMap::new();
    status.add_header(&mut headers).unwrap();
    headers
}
