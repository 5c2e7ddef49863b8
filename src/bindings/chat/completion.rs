//! A turn as a chat completion, whole or in chunks.

use async_stream::stream;
use axum::response::Response;
use futures_util::StreamExt;

use super::errors::ChatError;
use super::turn::{ChatTurn, ReplyPiece};
use crate::bindings::sse;
use crate::protocol::{Error, json};
use crate::task::{Millis, TaskId};

/// The most text in one chunk. Open WebUI fails on a line over 128 KiB, and JSON escaping can turn one byte into
/// six.
const DELTA_LENGTH: usize = 16 << 10;

/// Usage of zero. The gateway does not count tokens, but a client that asks for usage may fail without it.
const NO_USAGE: &[u8] =
    br#""choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}"#;

/// Writes a chat completion or its chunks. It holds the JSON members that all of them start with.
pub(super) struct ChatCompletion(String);

enum Step {
    Start,
    Piece(ReplyPiece),
    End,
    Failed(Box<Error>),
}

impl ChatCompletion {
    /// An agent's name needs no escaping.
    pub(super) fn new(task: TaskId, agent: &str, now: Millis) -> Self {
        Self(format!(r#"{{"id":"chatcmpl-{task}","created":{},"model":"{agent}","#, now / 1000))
    }

    pub(super) fn whole(self, text: &str) -> Vec<u8> {
        let mut out = self.0.into_bytes();
        out.reserve(text.len() + text.len() / 16 + 256);
        out.extend(
            br#""object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"#,
        );
        json::write(&mut out, text);
        out.extend(br#"},"finish_reason":"stop"}]}"#);
        out
    }

    pub(super) fn stream(self, mut turn: ChatTurn, wants_usage: bool) -> Response {
        let steps = stream! {
            yield Step::Start;
            loop {
                match turn.next().await {
                    Ok(Some(piece)) => yield Step::Piece(piece),
                    Ok(None) => break yield Step::End,
                    Err(error) => break yield Step::Failed(error.into()),
                }
            }
        };
        sse::respond_with(steps.boxed(), move |out, step| {
            match step {
            Step::Start => self.chunk(out, |out| {
                out.extend(br#""choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}"#);
            }),
            Step::Piece(ReplyPiece::Answer(text)) => self.deltas(out, b"content", &text),
            Step::Piece(ReplyPiece::Progress(text)) => self.deltas(out, b"reasoning_content", &text),
            Step::End => {
                self.chunk(out, |out| out.extend(br#""choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}"#));
                if wants_usage {
                    self.chunk(out, |out| out.extend(NO_USAGE));
                }
                sse::event(out, |out| out.extend(b"data: [DONE]"));
            }
            Step::Failed(error) => sse::event(out, |out| {
                out.extend(b"data: ");
                out.extend(ChatError::of_turn(*error, false).body());
            }),
        }
        })
    }

    fn deltas(&self, out: &mut Vec<u8>, member: &[u8], mut text: &str) {
        while !text.is_empty() {
            let delta;
            (delta, text) = text.split_at(text.floor_char_boundary(DELTA_LENGTH));
            self.chunk(out, |out| {
                [br#""choices":[{"index":0,"delta":{""#, member, b"\":"]
                    .iter()
                    .for_each(|bytes| out.extend_from_slice(bytes));
                json::write(out, delta);
                out.extend(br#"},"finish_reason":null}]}"#);
            });
        }
    }

    fn chunk(&self, out: &mut Vec<u8>, write_rest: impl FnOnce(&mut Vec<u8>)) {
        sse::event(out, |out| {
            [b"data: ", self.0.as_bytes(), br#""object":"chat.completion.chunk","#]
                .iter()
                .for_each(|bytes| out.extend_from_slice(bytes));
            write_rest(out);
        });
    }
}
