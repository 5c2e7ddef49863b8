//! Calls over gRPC, through the generated clients.

use std::error::Error as _;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::{self, BoxFuture};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderValue};
use http_body::Frame;
use http_body_util::BodyExt;
use http_body_util::combinators::MapFrame;
use tonic::metadata::MetadataMap;
use tonic::{Code, Status, Streaming};
use tonic_types::StatusExt;

use super::failure::Failure;
use super::pool::{Inbound, Pool};
use super::replies::over_the_limit;
use super::route::{Results, Route};
use crate::agents::{AgentError, Call, Cause};
use crate::protocol::a2a_service_client::A2aServiceClient;
use crate::protocol::limits::MESSAGE_SIZE;
use crate::protocol::v03::{self, a2a_service_client::A2aServiceClient as LegacyClient};
use crate::protocol::{
    Dialect, Error, ErrorKind, Request, SendMessageResponse, StreamResponse, Task, Update, headers,
};

type Opened = Result<(Vec<String>, Results), Failure>;

pub(super) async fn call(route: &Route, request: &Request, call: &Call) -> Opened {
    match route.target.dialect {
        Dialect::V1 => call_v1(route, request.clone(), call).await,
        _ => call_v03(route, request.clone(), call).await,
    }
}

pub(super) fn client(route: &Route) -> A2aServiceClient<Channel> {
    A2aServiceClient::with_origin(Channel(route.peer.grpc.clone()), route.uri.clone())
        .max_decoding_message_size(MESSAGE_SIZE)
}

pub(super) fn legacy_client(route: &Route) -> LegacyClient<Channel> {
    LegacyClient::with_origin(Channel(route.peer.grpc.clone()), route.uri.clone())
        .max_decoding_message_size(MESSAGE_SIZE)
}

async fn call_v1(route: &Route, request: Request, call: &Call) -> Opened {
    let mut client = client(route);
    let read_event = |event: StreamResponse| event.payload;
    match request {
        Request::SendMessage(send) => one(client.send_message(with(route, call, send)).await, read_sent),
        Request::SendStreamingMessage(send) => {
            many(client.send_streaming_message(with(route, call, send)).await, read_event)
        }
        Request::SubscribeToTask(task) => {
            many(client.subscribe_to_task(with(route, call, task)).await, read_event)
        }
        Request::GetTask(task) => one(client.get_task(with(route, call, task)).await, read_task),
        Request::CancelTask(task) => one(client.cancel_task(with(route, call, task)).await, read_task),
        other => Err(AgentError::unsupported(other.operation().name()).into()),
    }
}

async fn call_v03(route: &Route, request: Request, call: &Call) -> Opened {
    let mut client = legacy_client(route);
    let read_event = v03::StreamResponse::into_update;
    match request {
        Request::SendMessage(send) => {
            one(client.send_message(with(route, call, send.into())).await, read_sent)
        }
        Request::SendStreamingMessage(send) => {
            many(client.send_streaming_message(with(route, call, send.into())).await, read_event)
        }
        Request::SubscribeToTask(task) => {
            many(client.task_subscription(with(route, call, task.into())).await, read_event)
        }
        Request::GetTask(task) => one(client.get_task(with(route, call, task.into())).await, read_task),
        Request::CancelTask(task) => one(client.cancel_task(with(route, call, task.into())).await, read_task),
        other => Err(AgentError::unsupported(other.operation().name()).into()),
    }
}

fn read_sent(sent: impl Into<SendMessageResponse>) -> Option<Update> {
    sent.into().payload.map(Update::from)
}

fn read_task(task: impl Into<Task>) -> Option<Update> {
    Some(Update::Task(task.into()))
}

pub(super) fn with<T>(route: &Route, call: &Call, message: T) -> tonic::Request<T> {
    let metadata = MetadataMap::from_headers(route.headers(call));
    tonic::Request::from_parts(metadata, tonic::Extensions::default(), message)
}

fn one<T>(response: Result<tonic::Response<T>, Status>, read: impl Fn(T) -> Option<Update>) -> Opened {
    let (metadata, message, _) = response?.into_parts();
    let update =
        read(message).ok_or_else(|| AgentError::Invalid("the answer holds no task and no message".into()))?;
    Ok((headers::extensions(&metadata.into_headers()), stream::iter([Ok(update)]).boxed()))
}

fn many<T: Send + 'static>(
    response: Result<tonic::Response<Streaming<T>>, Status>,
    read: fn(T) -> Option<Update>,
) -> Opened {
    let (metadata, events, _) = response?.into_parts();
    // Unlike tonic's own stream, this one ends at its first error.
    let next = async |mut events: Streaming<T>| Ok(events.message().await?.map(|event| (event, events)));
    let updates = stream::try_unfold(events, next).try_filter_map(move |event| future::ok(read(event)));
    Ok((headers::extensions(&metadata.into_headers()), updates.boxed()))
}

/// The pooled client, with its failures classified before tonic sees them: tonic would report a failed
/// connection, a proxy's 502 and the agent's own UNAVAILABLE alike.
#[derive(Clone)]
pub(super) struct Channel(Arc<Pool<tonic::body::Body>>);

impl tower::Service<http::Request<tonic::body::Body>> for Channel {
    type Response = http::Response<MapFrame<Inbound, fn(Frame<Bytes>) -> Frame<Bytes>>>;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Self::Response, Failure>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<tonic::body::Body>) -> Self::Future {
        let response = self.0.request(request);
        Box::pin(async {
            let mut response = response.await?;
            if response.status().is_success() || response.headers().contains_key(Status::GRPC_STATUS) {
                drop_unreadable_details(response.headers_mut());
                return Ok(response.map(|body| body.map_frame(with_readable_trailers as _)));
            }
            Err(super::errors::refusal(response, Dialect::V1, false).await)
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

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        // Only a status that was made here, from a transport error, has a source.
        if let Some(source) = status.source() {
            return source.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self::cut(source));
        }
        let message = status.message();
        let words = format!("gRPC {:?}: {message}", status.code());
        let refused = |kind| Error::new(kind, message).into();
        // gRPC libraries report their size limits with codes that otherwise mean "try again".
        let is_size = message.contains("larger than max") || message.contains("message length too large");
        match (status.code(), Dialect::read_grpc_error(&status)) {
            (Code::Unauthenticated, _) => Self::Unauthenticated(words),
            (Code::PermissionDenied, _) => AgentError::Credentials(words.into()).into(),
            (_, Some(error)) if error.kind != ErrorKind::Unavailable => error.into(),
            (Code::OutOfRange, _) if is_size && message.contains(&format!("is: {MESSAGE_SIZE} ")) => {
                over_the_limit()
            }
            _ if is_size && (message.contains("eceived") || message.contains("decoded")) => {
                refused(ErrorKind::TooLarge)
            }
            (Code::Unavailable | Code::ResourceExhausted, _) if !is_size => {
                // The message may be a proxy's, and name the agent's address.
                let words = Cause::new(format!("gRPC {:?}", status.code()), words);
                let retry_after = status.get_details_retry_info().and_then(|info| info.retry_delay);
                Self::Busy { words, retry_after }.unless_cut_at_proxy(message)
            }
            (Code::NotFound, _) => refused(ErrorKind::TaskNotFound),
            (Code::InvalidArgument, _) => refused(ErrorKind::InvalidParams),
            (Code::FailedPrecondition, _) => refused(ErrorKind::UnsupportedOperation),
            (Code::Unimplemented, _) => refused(ErrorKind::MethodNotFound),
            (Code::Internal, _)
                if message.starts_with("failed to decode") || message.starts_with("protocol error") =>
            {
                AgentError::Invalid(format!("the answer is not A2A: {message}").into()).into()
            }
            _ => AgentError::Broken(words.into()).into(),
        }
    }
}
