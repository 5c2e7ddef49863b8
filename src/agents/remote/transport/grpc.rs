//! Calls over gRPC, through the generated clients.

use std::error::Error as _;
use std::sync::Arc;
use std::task::{Context, Poll};

use async_stream::try_stream;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue};
use http_body::Frame;
use http_body_util::combinators::MapFrame;
use http_body_util::{BodyExt, Either};
use tonic::codec::CompressionEncoding;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status, Streaming};
use tonic_types::StatusExt;

use super::error_body::{challenge, read_error};
use super::evidence::{ErrorReply, Evidence, ReplyCode};
use super::metered::Metered;
use super::route::{Results, Route};
use crate::agents::{Call, Notes};
use crate::net::{ClientPool, PooledBody};
use crate::protocol::a2a_service_client::A2aServiceClient;
use crate::protocol::v03::{self, a2a_service_client::A2aServiceClient as LegacyClient};
use crate::protocol::{
    Dialect, ErrorKind, OriginalError, Request, SendMessageResponse, StreamResponse, Task, Update, Value,
    error_details, headers,
};
use crate::task::Skipped;

/// How tonic's own messages begin when it cannot decode a reply.
const TONIC_DECODE_ERRORS: [&str; 3] = ["failed to decode", "protocol error", "Error decompressing"];

/// The values of `grpc-encoding` that replies may have.
const ENCODINGS: [&str; 3] = ["identity", "gzip", "deflate"];

type Opened = Result<(Vec<String>, Results), Evidence>;

pub(super) async fn call(route: &Route, request: &Request, call: &Call) -> Opened {
    match route.target.dialect {
        Dialect::V1 => call_v1(route, request.clone(), call).await,
        _ => call_v03(route, request.clone(), call).await,
    }
}

pub(super) fn client(route: &Route, call: &Call) -> A2aServiceClient<Channel> {
    A2aServiceClient::with_origin(
        Channel(route.connections.grpc.clone(), call.notes.clone()),
        route.uri.clone(),
    )
    .max_decoding_message_size(call.size_limit())
    .accept_compressed(CompressionEncoding::Gzip)
    .accept_compressed(CompressionEncoding::Deflate)
}

pub(super) fn legacy_client(route: &Route, call: &Call) -> LegacyClient<Channel> {
    LegacyClient::with_origin(Channel(route.connections.grpc.clone(), call.notes.clone()), route.uri.clone())
        .max_decoding_message_size(call.size_limit())
        .accept_compressed(CompressionEncoding::Gzip)
        .accept_compressed(CompressionEncoding::Deflate)
}

async fn call_v1(route: &Route, request: Request, call: &Call) -> Opened {
    let mut client = client(route, call);
    let read_event = |event: StreamResponse| event.payload;
    match request {
        Request::SendMessage(send) => {
            one(client.send_message(with_headers(route, call, send)).await, read_sent)
        }
        Request::SendStreamingMessage(send) => {
            many(client.send_streaming_message(with_headers(route, call, send)).await, read_event, call)
        }
        Request::SubscribeToTask(task) => {
            many(client.subscribe_to_task(with_headers(route, call, task)).await, read_event, call)
        }
        Request::GetTask(task) => one(client.get_task(with_headers(route, call, task)).await, read_task),
        Request::CancelTask(task) => {
            one(client.cancel_task(with_headers(route, call, task)).await, read_task)
        }
        other => unreachable!("{} is not about a message or a task", other.operation().name()),
    }
}

async fn call_v03(route: &Route, request: Request, call: &Call) -> Opened {
    let mut client = legacy_client(route, call);
    let read_event = v03::StreamResponse::into_update;
    match request {
        Request::SendMessage(send) => {
            one(client.send_message(with_headers(route, call, send.into())).await, read_sent)
        }
        Request::SendStreamingMessage(send) => many(
            client.send_streaming_message(with_headers(route, call, send.into())).await,
            read_event,
            call,
        ),
        Request::SubscribeToTask(task) => {
            many(client.task_subscription(with_headers(route, call, task.into())).await, read_event, call)
        }
        Request::GetTask(task) => {
            one(client.get_task(with_headers(route, call, task.into())).await, read_task)
        }
        Request::CancelTask(task) => {
            one(client.cancel_task(with_headers(route, call, task.into())).await, read_task)
        }
        other => unreachable!("{} is not about a message or a task", other.operation().name()),
    }
}

fn read_sent(sent: impl Into<SendMessageResponse>) -> Option<Update> {
    sent.into().payload.map(Update::from)
}

fn read_task(task: impl Into<Task>) -> Option<Update> {
    Some(Update::Task(task.into()))
}

pub(super) fn with_headers<T>(route: &Route, call: &Call, message: T) -> tonic::Request<T> {
    let metadata = MetadataMap::from_headers(route.headers(call));
    tonic::Request::from_parts(metadata, tonic::Extensions::default(), message)
}

fn one<T>(response: Result<tonic::Response<T>, Status>, read: impl Fn(T) -> Option<Update>) -> Opened {
    let (metadata, message, _) = response?.into_parts();
    let update = read(message).ok_or_else(|| Evidence::not_a2a("it holds no task and no message"))?;
    Ok((headers::extensions(&metadata.into_headers()), stream::iter([Ok(update)]).boxed()))
}

fn many<T: Send + 'static>(
    response: Result<tonic::Response<Streaming<T>>, Status>,
    read: fn(T) -> Option<Update>,
    call: &Call,
) -> Opened {
    let (metadata, mut events, _) = response?.into_parts();
    let in_stream = |status| match Evidence::from(status) {
        Evidence::ErrorReply(reply) => ErrorReply { is_in_stream: true, ..*reply }.into(),
        evidence => evidence,
    };
    let notes = call.notes.clone();
    // Unlike tonic's own stream, this one ends at its first error.
    let updates = try_stream! {
        while let Some(event) = events.message().await.map_err(in_stream)? {
            match read(event) {
                Some(update) => yield update,
                // Protobuf's decoder has dropped the fields that it does not know.
                None => notes.skip(Skipped::new("an event of an unknown kind", b"")),
            }
        }
    };
    Ok((headers::extensions(&metadata.into_headers()), updates.boxed()))
}

/// The pooled client, with its failures recorded before tonic sees them: tonic would report a failed
/// connection, a proxy's 502 and the agent's own UNAVAILABLE alike.
#[derive(Clone)]
pub(super) struct Channel(Arc<ClientPool<tonic::body::Body>>, Notes);

impl tower::Service<http::Request<tonic::body::Body>> for Channel {
    type Response = http::Response<MapFrame<Metered<PooledBody>, fn(Frame<Bytes>) -> Frame<Bytes>>>;
    type Error = Evidence;
    type Future = BoxFuture<'static, Result<Self::Response, Evidence>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Evidence>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<tonic::body::Body>) -> Self::Future {
        let (response, notes) = (self.0.request(request), self.1.clone());
        Box::pin(async move {
            let mut response = response.await?;
            notes.update_session(response.headers());
            // tonic would report this as UNIMPLEMENTED, as if the agent had refused the call.
            if let Some(encoding) = response.headers().get("grpc-encoding")
                && !ENCODINGS.iter().any(|known| encoding == known)
            {
                return Err(Evidence::not_a2a(format_args!("it is compressed with {encoding:?}")));
            }
            if response.status().is_success() || response.headers().contains_key(Status::GRPC_STATUS) {
                drop_unreadable_details(response.headers_mut());
                return Ok(
                    response.map(|body| Metered::new(body, notes).map_frame(with_readable_trailers as _))
                );
            }
            Err(read_error(response.map(Either::Left), Dialect::V1, false).await.into())
        })
    }
}

/// tonic panics at details that are not base64.
fn drop_unreadable_details(headers: &mut HeaderMap) {
    let is_readable = |details: &HeaderValue| {
        let text = details.as_bytes();
        base64_simd::STANDARD.check(text).or_else(|_| base64_simd::STANDARD_NO_PAD.check(text)).is_ok()
    };
    if !headers.get(Status::GRPC_STATUS_DETAILS).is_none_or(is_readable) {
        headers.remove(Status::GRPC_STATUS_DETAILS);
    }
}

fn with_readable_trailers(mut frame: Frame<Bytes>) -> Frame<Bytes> {
    frame.trailers_mut().into_iter().for_each(drop_unreadable_details);
    frame
}

impl From<Status> for Evidence {
    fn from(status: Status) -> Self {
        // Only a status that was made here, from a transport error, has a source.
        if let Some(source) = status.source() {
            return source.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self::broken(source));
        }
        let (code, message) = (status.code(), status.message());
        // gRPC libraries report their size limits with codes that otherwise mean other things.
        let is_size = message.contains("larger than max") || message.contains("message length too large");
        let named = Dialect::read_grpc_error(&status);
        let kind = match code {
            _ if named.is_some() => named.as_ref().map(|error| error.kind),
            // These are tonic's words for a reply that is over our own limit.
            Code::OutOfRange | Code::ResourceExhausted if let Some(limit) = own_limit(message) => {
                return Self::over_the_limit(limit);
            }
            _ if is_size && (message.contains("eceived") || message.contains("decoded")) => {
                Some(ErrorKind::TooLarge)
            }
            Code::Internal if TONIC_DECODE_ERRORS.iter().any(|start| message.starts_with(start)) => {
                return Self::not_a2a(message);
            }
            Code::NotFound => Some(ErrorKind::TaskNotFound),
            Code::InvalidArgument => Some(ErrorKind::InvalidParams),
            Code::FailedPrecondition => Some(ErrorKind::UnsupportedOperation),
            Code::Unimplemented => Some(ErrorKind::MethodNotFound),
            Code::Unknown | Code::Internal => Some(ErrorKind::Internal),
            _ => None,
        };
        let text = named.map_or_else(|| message.to_owned(), |error| error.message);
        let retry_after = status.get_details_retry_info().map(|info| info.retry_delay.unwrap_or_default());
        // Proxies and gRPC's libraries give the other codes too.
        let is_custom = kind.is_none()
            && matches!(
                code,
                Code::AlreadyExists
                    | Code::Aborted
                    | Code::OutOfRange
                    | Code::DataLoss
                    | Code::ResourceExhausted
            );
        let details = error_details::of_status(&status);
        let original = OriginalError {
            grpc_code: is_custom.then_some(code.into()),
            data: Value::new(&details).ok().filter(|_| !details.is_empty()),
            challenge: challenge(status.metadata().as_ref()),
            ..OriginalError::default()
        };
        let is_agents_own =
            kind.is_some() || is_custom || matches!(code, Code::Unauthenticated | Code::PermissionDenied);
        ErrorReply {
            retry_after,
            original,
            is_agents_own,
            ..ErrorReply::new(ReplyCode::Grpc(code), kind, text)
        }
        .into()
    }
}

fn own_limit(message: &str) -> Option<usize> {
    let (_, rest) = message.split_once("the limit is: ").or_else(|| message.split_once("size limit, of "))?;
    rest.split(' ').next()?.parse().ok()
}
