//! Reads the results in an HTTP body. One reply and a stream of them are read alike.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::Stream;
use http_body::Body;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tower::BoxError;

use super::error_body::error_in_result;
use super::evidence::{ErrorReply, Evidence};
use super::route::{Results, Target};
use super::skips::SkipLog;
use crate::protocol::frames::{EventName, Frame, Frames};
use crate::protocol::{self, AgentCall, Binding, Dialect, ErrorKind, Request, Surrogates, Update, json};
use crate::task::Skipped;

/// What it takes to read a body, besides its dialect.
pub(super) struct Reading {
    /// Bytes in one result.
    pub size_limit: usize,
    /// A copy, since the header itself would keep the connection's first read buffer alive.
    pub content_type: Option<Box<str>>,
    pub skips: SkipLog,
}

pub(super) fn results<B>(body: B, decoder: ReplyDecoder, reading: Reading) -> Results
where
    B: Body<Data = Bytes, Error = BoxError> + Send + Unpin + 'static,
{
    let frames = Frames::default();
    Box::pin(Replies {
        body,
        decoder,
        reading,
        frames,
        pending: 0,
        start: Some(Vec::new()),
        has_noise: false,
        has_failed: false,
    })
}

struct Replies<B> {
    body: B,
    decoder: ReplyDecoder,
    reading: Reading,
    frames: Frames,
    /// Bytes since the last result. It bounds an endless event, and endless noise too.
    pending: usize,
    /// The body's first chunks, until it has had a result.
    start: Option<Vec<Bytes>>,
    has_noise: bool,
    has_failed: bool,
}

impl<B: Body<Data = Bytes, Error = BoxError> + Unpin> Stream for Replies<B> {
    type Item = Result<Update, Evidence>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        if self.has_failed {
            return Poll::Ready(None);
        }
        let result = self.poll_result(context);
        self.has_failed = matches!(result, Poll::Ready(Some(Err(_))));
        result
    }
}

impl<B: Body<Data = Bytes, Error = BoxError> + Unpin> Replies<B> {
    fn poll_result(&mut self, context: &mut Context) -> Poll<Option<Result<Update, Evidence>>> {
        loop {
            while let Some(frame) = self.frames.next() {
                if let Some(update) = self.read(&frame)? {
                    (self.pending, self.start) = (self.frames.buffered(), None);
                    return Poll::Ready(Some(Ok(update)));
                }
                self.has_noise = true;
            }
            if self.frames.is_ended() {
                let start = self.start.take().filter(|_| self.has_noise || self.frames.has_stray_lines);
                return Poll::Ready(start.map(|start| Err(self.refuse(&start.concat(), self.no_result()))));
            }
            if self.is_over_the_limit(self.pending) {
                let evidence = Evidence::over_the_limit(self.reading.size_limit);
                return Poll::Ready(Some(Err(self.refuse(self.frames.unfinished(), evidence))));
            }
            let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
            match frame.transpose().map_err(|error| Evidence::broken(&*error))? {
                Some(frame) => {
                    let chunk = frame.into_data().unwrap_or_default();
                    self.frames.push(&chunk);
                    let is_at_start = self.pending < Skipped::KEPT;
                    self.pending += chunk.len();
                    self.start.iter_mut().filter(|_| is_at_start).for_each(|start| start.push(chunk.clone()));
                }
                None => self.frames.end(),
            }
        }
    }

    fn read(&mut self, frame: &Frame) -> Result<Option<Update>, Evidence> {
        let result = match self.is_over_the_limit(frame.data.len()) {
            true => Err(Evidence::over_the_limit(self.reading.size_limit)),
            false => self.decoder.read(frame),
        };
        match result {
            Err(evidence @ Evidence::Unreadable(_)) => Err(self.refuse(&frame.data, evidence)),
            // Other protocols end their streams so.
            Ok(None) if frame.data.trim_ascii() != b"[DONE]" => {
                self.reading.skips.record("an event of an unknown kind", &frame.data);
                Ok(None)
            }
            result => result,
        }
    }

    /// The limit is for content, and a file is a third larger in JSON.
    fn is_over_the_limit(&self, json_size: usize) -> bool {
        json_size / 3 * 2 > self.reading.size_limit
    }

    fn no_result(&self) -> Evidence {
        let content_type = self.reading.content_type.as_deref().unwrap_or("no content type");
        Evidence::not_a2a(format_args!("it holds no task and no message (HTTP 200, {content_type:.100})"))
    }

    fn refuse(&self, content: &[u8], evidence: Evidence) -> Evidence {
        self.reading.skips.record(evidence.to_string(), content);
        evidence
    }
}

/// Decodes the JSON documents in the reply to one call.
pub(super) struct ReplyDecoder {
    call: AgentCall,
    dialect: Dialect,
    is_json_rpc: bool,
    wants_task: bool,
    surrogates: Surrogates,
}

#[expect(
    clippy::large_enum_variant,
    reason = "nearly all are results, and a box would cost each an allocation"
)]
enum ReplyDocument {
    Result(Update),
    Error,
    /// Such as a heartbeat.
    Other,
}

/// The members that tell a result from an error.
#[derive(Deserialize)]
struct ResultOrError<'a> {
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
    code: Option<IgnoredAny>,
    message: Option<IgnoredAny>,
}

impl ReplyDecoder {
    /// Also completes `request` as its dialect needs, so this comes before the request is written.
    pub(super) fn new(target: &Target, request: &mut Request) -> Self {
        Self {
            call: AgentCall::new(target.dialect, request),
            dialect: target.dialect,
            is_json_rpc: target.binding == Binding::JsonRpc,
            wants_task: matches!(request, Request::GetTask(_) | Request::CancelTask(_)),
            surrogates: Surrogates::default(),
        }
    }

    fn read(&mut self, frame: &Frame) -> Result<Option<Update>, Evidence> {
        let document = match frame.name {
            EventName::Error => Ok(ReplyDocument::Error),
            _ => json::text(&frame.data).and_then(|text| {
                let mut surrogates = self.surrogates;
                let document = surrogates.read(text, |text| self.read_document(text));
                self.surrogates = surrogates;
                document
            }),
        };
        match document {
            Ok(ReplyDocument::Result(update)) => Ok(Some(update)),
            Ok(ReplyDocument::Error) => {
                let is_in_stream = frame.name != EventName::NoEvent;
                Err(ErrorReply { is_in_stream, ..error_in_result(&frame.data, self.dialect) }.into())
            }
            Ok(ReplyDocument::Other) => Ok(None),
            // Other protocols' end marks and named heartbeats need not be JSON.
            Err(_) if frame.name == EventName::Other || frame.data.trim_ascii() == b"[DONE]" => Ok(None),
            Err(error) if frame.is_cut && error.kind == ErrorKind::Parse && frame.data.starts_with(b"{") => {
                Err(Evidence::Broken("the answer ended in the middle of an event".into()))
            }
            Err(error) => Err(Evidence::not_a2a(error)),
        }
    }

    fn read_document(&mut self, text: &str) -> protocol::Result<ReplyDocument> {
        // What the binding prescribes takes one pass. Only what is left is looked at again.
        let expected = match (self.wants_task, self.is_json_rpc) {
            (false, true) => self.call.read_json_rpc_update(text)?,
            (false, false) => self.call.read_update(text).unwrap_or_default(),
            (true, _) => None,
        };
        if let Some(update) = expected {
            return Ok(ReplyDocument::Result(update));
        }
        let members: ResultOrError = json::read(text)?;
        let is_bare_error = members.code.is_some() && members.message.is_some();
        let result = match members.result {
            Some(result) if self.is_json_rpc => result.get(),
            // A hand-written task may have a `result` or an `error` of its own.
            _ if self.wants_task
                && let Ok(task) = self.dialect.read_task(text) =>
            {
                return Ok(ReplyDocument::Result(Update::Task(task)));
            }
            Some(result) => result.get(),
            None if members.error.is_some() || is_bare_error => return Ok(ReplyDocument::Error),
            None => text,
        };
        if self.wants_task {
            return self.dialect.read_task(result).map(Update::Task).map(ReplyDocument::Result);
        }
        Ok(self.call.read_update(result)?.map_or(ReplyDocument::Other, ReplyDocument::Result))
    }
}
