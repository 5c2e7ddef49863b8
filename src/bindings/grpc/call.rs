//! Makes the call of one RPC on the service, for either version.

use futures_util::stream::BoxStream;
use tonic::Status;
use tonic::metadata::MetadataMap;

use crate::bindings::Service;
use crate::bindings::context::{self, CallContext};
use crate::bindings::service::CallOutput;
use crate::protocol::{self, Dialect, Error, ErrorKind, Result, StreamItem};
use futures_util::StreamExt;

pub(super) type GrpcRequest<T> = tonic::Request<T>;

pub(super) type GrpcResult<T> = Result<tonic::Response<T>, Status>;

pub(super) type GrpcStream<T> = BoxStream<'static, Result<T, Status>>;

/// Makes an RPC's call on the service. `encode` returns `None` if the output is of the wrong kind for this RPC.
pub(super) async fn call<Q, R>(
    service: &Service,
    request: GrpcRequest<impl Into<Q>>,
    operation: fn(Q) -> protocol::Request,
    encode: fn(CallOutput) -> Option<R>,
) -> GrpcResult<R> {
    let (metadata, mut extensions, message) = request.into_parts();
    let context: CallContext =
        extensions.remove().ok_or_else(|| Error::new(ErrorKind::Internal, "the call was not admitted"))?;
    let dialect = context.dialect;
    let answer =
        service.call(context, &metadata.into_headers(), operation(message.into()).into(), None).await;
    let answer = answer.map_err(|error| dialect.grpc_error(&error))?;
    // Only a single result needs this. A stream releases its memory itself, item by item.
    let mut extensions = http::Extensions::new();
    if answer.reservation.is_large() && matches!(answer.value, CallOutput::One(_)) {
        extensions.insert(answer.reservation.clone());
    }
    let (headers, outcome) = context::into_headers(answer);
    let mismatch = || Error::new(ErrorKind::Internal, "the result does not fit the method");
    let message = encode(outcome).ok_or_else(mismatch)?;
    Ok(tonic::Response::from_parts(MetadataMap::from_headers(headers), message, extensions))
}

pub(super) fn events<T: From<StreamItem> + 'static>(
    dialect: Dialect,
    outcome: CallOutput,
) -> Option<GrpcStream<T>> {
    let CallOutput::Stream(items) = outcome else { return None };
    let encode =
        move |item: Result<StreamItem>| item.map(T::from).map_err(|error| dialect.grpc_error(&error));
    Some(items.map(encode).boxed())
}
