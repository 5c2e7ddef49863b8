//! Replies are asked for uncompressed, since compression holds a stream's events back. Some servers compress anyway.

use std::io;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder};
use bytes::Bytes;
use futures_util::TryStreamExt;
use http::Response;
use http::header::CONTENT_ENCODING;
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Either, StreamBody};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use super::evidence::Evidence;
use crate::net::PooledBody;

pub type ReplyBody = Either<PooledBody, UnsyncBoxBody<Bytes, io::Error>>;

/// The body expands a piece at a time, so its reader's size limit holds.
pub(super) fn decompressed(response: Response<PooledBody>) -> Result<Response<ReplyBody>, Evidence> {
    let Some(coding) = response.headers().get(CONTENT_ENCODING) else {
        return Ok(response.map(Either::Left));
    };
    let reader = |body: PooledBody| StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    Ok(match &*coding.as_bytes().to_ascii_lowercase() {
        b"gzip" | b"x-gzip" => response.map(|body| {
            let mut decoder = GzipDecoder::new(reader(body));
            // A server that flushes after each event may write each as a member of its own.
            decoder.multiple_members(true);
            as_body(decoder)
        }),
        b"deflate" => response.map(|body| as_body(ZlibDecoder::new(reader(body)))),
        b"identity" | b"" => response.map(Either::Left),
        // An error's status means the same whatever its body is.
        _ if !response.status().is_success() => response.map(Either::Left),
        _ => return Err(Evidence::not_a2a(format_args!("it is compressed with {coding:?}"))),
    })
}

fn as_body(reader: impl AsyncRead + Send + 'static) -> ReplyBody {
    Either::Right(StreamBody::new(ReaderStream::new(reader).map_ok(Frame::data)).boxed_unsync())
}
