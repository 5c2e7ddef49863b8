//! The gRPC binding: the A2A service, with health and reflection beside it.

/// Makes a closure that takes the `Response` variant `$kind` out of a call's output, and converts it to the RPC's
/// reply.
macro_rules! the {
    ($kind:ident) => {
        the!($kind, Into::into)
    };
    ($kind:ident, $convert:expr) => {
        |outcome| match outcome {
            crate::bindings::service::CallOutput::One(crate::protocol::Response::$kind(result)) => {
                Some(result).map($convert)
            }
            _ => None,
        }
    };
}

mod call;
mod v03;
mod v1;

use std::{convert::Infallible, sync::Arc};

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::any;
use http::{HeaderMap, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use tokio_util::sync::CancellationToken;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::server::NamedService;
use tonic::{Code, Status};
use tonic_health::ServingStatus;
use tower::ServiceExt;

use super::body::BodyReader;
use super::budget::BodyBudgets;
use super::context::CallContext;
use super::{Service, body, reply};
use crate::budget::Reservation;
use crate::protocol::{Binding, DESCRIPTORS, Dialect, Error, ErrorKind, Result, lists};
use crate::telemetry::Api;

/// The most bytes in a request for health or reflection, which need no credentials.
const ANONYMOUS_REQUEST_SIZE: usize = 4096;

/// A server that tonic generated.
trait TonicServer:
    tower::Service<Request, Response = http::Response<tonic::body::Body>, Error = Infallible, Future: Send>
    + NamedService
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> TonicServer for S where
    S: tower::Service<
            Request,
            Response = http::Response<tonic::body::Body>,
            Error = Infallible,
            Future: Send,
        > + NamedService
        + Clone
        + Send
        + Sync
        + 'static
{
}

pub(super) async fn routes(leaving: CancellationToken) -> Router<Arc<Service>> {
    let (reporter, health) = tonic_health::server::health_reporter();
    for name in [v1::SERVICE_NAME, v03::SERVICE_NAME] {
        reporter.set_service_status(name, ServingStatus::Serving).await;
    }
    tokio::spawn(async move {
        leaving.cancelled().await;
        for name in ["", v1::SERVICE_NAME, v03::SERVICE_NAME] {
            reporter.set_service_status(name, ServingStatus::NotServing).await;
        }
    });
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // With these, a tool such as grpcurl can show an error's details.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let compiled = "the descriptors were compiled with the program";
    let (current, alpha) =
        (reflection().build_v1().expect(compiled), reflection().build_v1alpha().expect(compiled));
    // Both the size and the announced length are checked as the body is read.
    let v1 = |service| v1::A2aServiceServer::from_arc(service).max_decoding_message_size(usize::MAX);
    let v03 = |service| v03::A2aServiceServer::from_arc(service).max_decoding_message_size(usize::MAX);
    a2a_routes(v1, Dialect::V1)
        .merge(a2a_routes(v03, Dialect::V03Proto))
        .merge(plain_routes(health).route_layer(from_fn(read_health_check)))
        .merge(plain_routes(
            current.max_decoding_message_size(ANONYMOUS_REQUEST_SIZE).accept_compressed(Gzip),
        ))
        .merge(plain_routes(alpha.max_decoding_message_size(ANONYMOUS_REQUEST_SIZE).accept_compressed(Gzip)))
}

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    let suffix = headers.get(CONTENT_TYPE).and_then(|name| name.as_bytes().strip_prefix(b"application/grpc"));
    suffix.is_some_and(|suffix| !suffix.starts_with(b"-web"))
}

pub(super) fn refuse(dialect: Dialect, error: &Error) -> Response {
    dialect.grpc_error(error).into_http()
}

fn plain_routes<S: TonicServer>(server: S) -> Router<Arc<Service>> {
    Router::new().route_service(&format!("/{}/{{method}}", S::NAME), server)
}

/// Reads a health check's body, so that it has the same time limit as any other body.
async fn read_health_check(request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let reader = BodyReader {
        budget: &BodyBudgets::default(),
        caller: &Arc::default(),
        message_size: ANONYMOUS_REQUEST_SIZE,
        in_flight: usize::MAX,
    };
    match reader.grpc(&mut head, body).await {
        Ok(bytes) => next.run(Request::from_parts(head, bytes.into())).await,
        Err(error) => refuse(Dialect::V1, &error),
    }
}

type MakeServer<S> = fn(Arc<Service>) -> S;

fn a2a_routes<S: TonicServer>(server: MakeServer<S>, dialect: Dialect) -> Router<Arc<Service>> {
    let serve = move |State(service), request| async move {
        serve(service, server, dialect, request).await.unwrap_or_else(|error| refuse(dialect, &error))
    };
    Router::new().route(&format!("/{}/{{method}}", S::NAME), any(serve))
}

async fn serve<S: TonicServer>(
    service: Arc<Service>,
    server: MakeServer<S>,
    dialect: Dialect,
    request: Request,
) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    if !is_grpc(&head.headers) {
        let message = "this is a gRPC method: send application/grpc over HTTP/2";
        return Ok(reply::error(&Error::new(ErrorKind::ContentTypeNotSupported, message)));
    }
    let admission = match service.admit(&head).await {
        Ok(admission) => admission,
        Err(error) => {
            body::discard(body);
            return Err(error);
        }
    };
    let bytes =
        service.reader(&admission).grpc(&mut head, body).await.inspect_err(|error| service.refused(error))?;
    let context = CallContext::read(&head, admission, None, Api::A2a(Binding::Grpc), dialect)?;
    head.extensions.insert(context);
    let method = head.uri.path().rsplit('/').next().unwrap_or_default();
    lists::check_protobuf(dialect, method, bytes.get(body::GRPC_PREFIX..).unwrap_or_default())?;
    let Ok(mut response) = server(service).oneshot(Request::from_parts(head, bytes.into())).await;
    match Status::from_header_map(response.headers()) {
        Some(status) if status.details().is_empty() => Err(restate(&status)),
        _ => Ok(match response.extensions_mut().remove::<Reservation>() {
            Some(reservation) => response.map(|body| {
                Body::new(body.map_frame(move |it| it.map_data(|bytes| reply::holding(bytes, &reservation))))
            }),
            None => response.map(Body::new),
        }),
    }
}

/// Turns tonic's own refusal of a request into the gateway's error. Such a status is recognized by having no
/// details, which the gateway's errors always have.
fn restate(stock: &Status) -> Error {
    match (stock.code(), stock.message()) {
        (Code::Unimplemented, "") => Error::new(ErrorKind::MethodNotFound, "the service has no such method"),
        (Code::Unimplemented, message) => Error::new(ErrorKind::MethodNotFound, message),
        (_, message) if message.contains("nested deeper than") => {
            Error::new(ErrorKind::InvalidParams, message)
        }
        (_, message) => Error::new(ErrorKind::Parse, message),
    }
}
