//! Reads a request's body, within bounds of size and time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::{HeaderMap, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use tokio::time::timeout;

use crate::protocol::{Error, ErrorKind, Result};

/// How long a client may pause while it sends.
const SILENCE: Duration = Duration::from_secs(30);

/// How long the rest of a refused body is taken and thrown away.
const LINGER: Duration = Duration::from_secs(10);

/// A flag and a length come before a gRPC message.
pub(super) const GRPC_PREFIX: usize = 5;

pub(super) async fn read(headers: &HeaderMap, mut body: Body, limit: usize) -> Result<Bytes> {
    let bytes = collect(&mut body, limit).await.inspect_err(|_| discard(body))?;
    let content_type = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()));
    match content_type {
        Some(name) if !bytes.is_empty() && !may_be_json(&name) => {
            let message = format!("cannot read a body of type {name}: send application/json");
            Err(Error::new(ErrorKind::ContentTypeNotSupported, message))
        }
        _ => Ok(bytes),
    }
}

/// Reads a gRPC call's one message, with its prefix. Anything after it is dropped.
pub(super) async fn read_grpc(mut body: Body, limit: usize) -> Result<Bytes> {
    let collected =
        collect(&mut body, limit.saturating_add(GRPC_PREFIX)).await.inspect_err(|_| discard(body));
    let mut bytes = collected
        .map_err(|error| if error.kind == ErrorKind::TooLarge { too_large(limit) } else { error })?;
    if let Some(&[_, length @ ..]) = bytes.first_chunk::<GRPC_PREFIX>() {
        bytes.truncate(GRPC_PREFIX.saturating_add(u32::from_be_bytes(length) as usize));
    }
    Ok(bytes)
}

/// Closing on unread data resets the connection, and the client might never see why it was refused.
pub(super) fn discard(mut body: Body) {
    if !body.is_end_stream() {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}

pub(super) fn too_large(limit: usize) -> Error {
    let limit =
        if limit.is_multiple_of(1 << 20) { format!("{} MiB", limit >> 20) } else { format!("{limit} bytes") };
    Error::new(ErrorKind::TooLarge, format!("the request is over the limit of {limit}"))
}

async fn collect(body: &mut Body, limit: usize) -> Result<Bytes> {
    let declared = body.size_hint().lower();
    if declared > limit as u64 {
        return Err(too_large(limit));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(body).await? {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large(limit));
        }
        if bytes.is_empty() {
            if body.is_end_stream() {
                return Ok(chunk);
            }
            bytes.reserve(declared as usize);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>> {
    let cut_short =
        |why: String| Error::new(ErrorKind::InvalidRequest, format!("the body is incomplete: {why}"));
    let frame = timeout(SILENCE, body.frame()).await;
    let frame = frame.map_err(|_| cut_short(format!("nothing came for {} s", SILENCE.as_secs())))?;
    let frame = frame.transpose().map_err(|error| cut_short(error.to_string()))?;
    Ok(frame.and_then(|frame| frame.into_data().ok()))
}

/// JSON's own types, and the one that `curl -d` sends when it is told nothing.
fn may_be_json(content_type: &str) -> bool {
    let name = content_type.split(';').next().unwrap_or_default().trim();
    let subtype = name.rsplit(['/', '+']).next().unwrap_or_default();
    ["json", "json-rpc", "x-www-form-urlencoded", ""].iter().any(|known| subtype.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use futures_util::{StreamExt, stream};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_body_that_stalls_is_given_up() {
        let stalled =
            || Body::from_stream(stream::iter([Ok::<_, Error>(&b"\0\0"[..])]).chain(stream::pending()));
        for outcome in [read(&HeaderMap::new(), stalled(), 9).await, read_grpc(stalled(), 9).await] {
            assert!(outcome.unwrap_err().message.contains("nothing came for 30 s"));
        }
    }

    #[tokio::test]
    async fn only_the_first_grpc_message_reaches_the_decoder() {
        let two = Body::from(&b"\0\0\0\0\x01a\0\0\0\0\x01b"[..]);
        assert_eq!(read_grpc(two, 9).await.unwrap(), &b"\0\0\0\0\x01a"[..]);
    }
}
