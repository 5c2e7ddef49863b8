//! Streams as server-sent events.

use std::convert::Infallible;
use std::io::Write;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::{HeaderValue, header::CACHE_CONTROL};
use http_body::Frame;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::reply::{self, Encode};
use crate::engine::TaskStream;
use crate::protocol;

const EVENT_STREAM: &str = "text/event-stream";

/// The start of an error event. It has no id, so that a client resumes after the last real event.
const ERROR: &[u8] = b"event: error\ndata: ";

/// Well below the idle time-outs of common proxies.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A comment with no blank line after it. Once an event has had an id, older Python clients take a blank
/// line for an empty event, and crash.
const PING: &[u8] = b": ping\n";

/// Events that are ready go out in one write, of about this size at most.
const WRITE_SIZE: usize = 64 << 10;

/// Enough for the event of a token, so that its buffer never grows.
const TOKEN_EVENT_SIZE: usize = 512;

/// Legal inside JSON strings, but some clients split lines at them.
const LINE_BREAKS: [(&str, &str); 3] =
    [("\u{85}", "\\u0085"), ("\u{2028}", "\\u2028"), ("\u{2029}", "\\u2029")];

pub(super) fn respond(items: TaskStream, mut encoder: impl Encode) -> Response {
    respond_with(items, move |out, item| {
        event(out, |out| match item {
            Ok(item) => {
                write!(out, "id: {}\ndata: ", item.position).expect("a Vec takes any write");
                encoder.event(out, item);
            }
            Err(error) => {
                out.extend_from_slice(ERROR);
                encoder.error(out, &error);
            }
        });
    })
}

/// An SSE response from any stream. `write` turns each item into [events](event).
pub(super) fn respond_with<T: 'static>(
    items: BoxStream<'static, T>,
    write: impl FnMut(&mut Vec<u8>, T) + Send + Unpin + 'static,
) -> Response {
    let mut keep_alive = interval_at(Instant::now() + KEEP_ALIVE, KEEP_ALIVE);
    keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let events = EventBody { items: Some(items), write, keep_alive };
    let mut response = reply::with_type(Body::new(events), EVENT_STREAM);
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    // Otherwise nginx holds events back until its buffer is full.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// A stream with a single event: `error`, whose encoded form is `written`.
pub(super) fn only_error(error: &protocol::Error, written: &[u8]) -> Response {
    let mut event = [ERROR, written].concat();
    end_event(&mut event, 0);
    let mut response = reply::with_type(event, EVENT_STREAM);
    response.headers_mut().extend(error.headers());
    response
}

/// Appends one event, whose fields come from `write`.
pub(super) fn event(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.reserve(TOKEN_EVENT_SIZE);
    let start = out.len();
    write(out);
    end_event(out, start);
}

struct EventBody<T, W> {
    /// `None` once the stream has ended.
    items: Option<BoxStream<'static, T>>,
    write: W,
    keep_alive: Interval,
}

impl<T, W: FnMut(&mut Vec<u8>, T) + Unpin> HttpBody for EventBody<T, W> {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let mut out = Vec::new();
        while out.len() < WRITE_SIZE
            && let Some(items) = &mut self.items
            && let Poll::Ready(item) = items.poll_next_unpin(cx)
        {
            match item {
                Some(item) => (self.write)(&mut out, item),
                None => self.items = None,
            }
        }
        let data = if !out.is_empty() {
            out.into()
        } else if self.items.is_some() {
            ready!(self.keep_alive.poll_tick(cx));
            Bytes::from_static(PING)
        } else {
            return Poll::Ready(None);
        };
        Poll::Ready(Some(Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.items.is_none()
    }
}

/// Escapes the [`LINE_BREAKS`] in the event that begins at `start`, and appends the blank line that ends it.
fn end_event(out: &mut Vec<u8>, start: usize) {
    let event = &out[start..];
    let (mut escaped, mut copied) = (Vec::new(), 0);
    for at in memchr::memchr2_iter(0xC2, 0xE2, event) {
        if let Some((raw, escape)) =
            LINE_BREAKS.iter().find(|(raw, _)| event[at..].starts_with(raw.as_bytes()))
        {
            escaped.extend_from_slice(&event[copied..at]);
            escaped.extend_from_slice(escape.as_bytes());
            copied = at + raw.len();
        }
    }
    if copied > 0 {
        out.splice(start..start + copied, escaped);
    }
    out.extend_from_slice(b"\n\n");
}

#[cfg(test)]
mod tests {
    use futures_util::stream;
    use http_body_util::BodyExt;

    use super::*;
    use crate::protocol::{Error, Result, StreamItem, TaskState, TaskStatus};

    struct Fixed;

    impl Encode for Fixed {
        fn result(&self, _: &mut Vec<u8>, _: protocol::Response) -> Result<()> {
            unreachable!("a stream has only events")
        }

        fn event(&mut self, out: &mut Vec<u8>, _: StreamItem) {
            out.extend_from_slice("\"a\u{2028}é—\u{85}b\"".as_bytes());
        }

        fn error(&self, out: &mut Vec<u8>, error: &Error) {
            out.extend_from_slice(error.message.as_bytes());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn ready_events_share_a_write_and_silence_brings_a_ping() {
        let item = StreamItem::new(7, TaskStatus::new(TaskState::Working).into());
        let items = stream::iter([Ok(item), Err(Error::task_not_found())]).chain(stream::pending());
        let mut body = respond(items.boxed(), Fixed).into_body();
        let mut next = async || body.frame().await.unwrap().unwrap().into_data().unwrap();
        assert_eq!(
            next().await,
            "id: 7\ndata: \"a\\u2028é—\\u0085b\"\n\nevent: error\ndata: task not found\n\n"
        );
        assert_eq!(next().await, ": ping\n");
    }
}
