//! A stored file as an HTTP response. An agent chose its type and its bytes, so a browser must never run it.

use std::ops::Range;

use axum::body::Body;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use http::header::*;
use http::request::Parts;
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Service, reply};
use crate::files::Download;
use crate::protocol::{Error, ErrorKind, Result};

/// Types that a page may embed or play, and that hold no script. Any other is served as plain bytes.
const PASSIVE: [&str; 12] = [
    "application/json",
    "application/pdf",
    "application/zip",
    "audio/",
    "video/",
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/webp",
    "image/avif",
    "text/plain",
    "text/csv",
];

pub(super) async fn serve(service: &Service, request: &Parts, agent: &str, id: &str) -> Response {
    let respond = async {
        let missing = || {
            Error::new(
                ErrorKind::TaskNotFound,
                "there is no such file; reading its task again gives a new link",
            )
        };
        respond(request, id, service.download(request, agent, id).await?.ok_or_else(missing)?).await
    };
    respond.await.unwrap_or_else(|error| reply::error(&error))
}

async fn respond(request: &Parts, id: &str, file: Download) -> Result<Response> {
    let (size, tag) = (file.size(), format!("\"{id}\""));
    let mut response = Response::builder()
        .header(CONTENT_TYPE, passive_type(&file.labels().media_type))
        .header(CONTENT_DISPOSITION, disposition(&file.labels().filename))
        .header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'")
        .header(CACHE_CONTROL, "private, no-store")
        .header(ACCEPT_RANGES, "bytes")
        .header(ETAG, &tag);
    let is_same_file = request.headers.get(IF_RANGE).is_none_or(|known| *known == tag);
    let range = match request
        .headers
        .get(RANGE)
        .filter(|_| is_same_file)
        .and_then(|header| one_range(header, size))
    {
        None => 0..size,
        Some(Some(range)) => {
            let place = format!("bytes {}-{}/{size}", range.start, range.end - 1);
            response = response.status(StatusCode::PARTIAL_CONTENT).header(CONTENT_RANGE, place);
            range
        }
        Some(None) => {
            response = response
                .status(StatusCode::RANGE_NOT_SATISFIABLE)
                .header(CONTENT_RANGE, format!("bytes */{size}"));
            0..0
        }
    };
    let response = response.header(CONTENT_LENGTH, range.len());
    let mut bytes = file.into_bytes(if request.method == Method::HEAD { 0..0 } else { range });
    // Read the first chunk before sending the status, so that an unreachable bucket gives an error and not an empty
    // file.
    let first = bytes.next().await.transpose()?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(bytes));
    response.body(body).map_err(|_| Error::new(ErrorKind::Internal, "the file's labels cannot be headers"))
}

/// Parses a `Range` header. `None` means that the header is ignored, and `Some(None)` that the range is outside the
/// file.
fn one_range(header: &HeaderValue, size: usize) -> Option<Option<Range<usize>>> {
    let ranges = http_range_header::parse_range_header(header.to_str().ok()?)
        .ok()
        .filter(|ranges| ranges.len() == 1)?;
    let range = ranges.validate(size as u64).ok().and_then(|ranges| ranges.into_iter().next());
    Some(range.map(|range| *range.start() as usize..*range.end() as usize + 1))
}

fn passive_type(media_type: &str) -> String {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let is_token = essence.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-.".contains(&byte));
    let is_passive =
        PASSIVE.iter().any(|it| *it == essence || (it.ends_with('/') && essence.starts_with(it)));
    if is_token && is_passive { essence } else { "application/octet-stream".to_owned() }
}

fn disposition(filename: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    let name = filename.rsplit(['/', '\\']).next().unwrap_or_default();
    match &name[..name.floor_char_boundary(255)] {
        "" => "attachment".to_owned(),
        name => format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(name, ESCAPED)),
    }
}
