//! Carries the OTLP exporter's requests over the gateway's own connections, so that `proxy` and the system's
//! certificates apply to them.
//!
//! OTLP sends the same protobuf message over HTTP and over gRPC. So one exporter serves both, and this client adds
//! gRPC's framing. The library's gRPC exporter would need tonic's own connections.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use bytes::{BufMut, Bytes};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::{Client, ResponseFuture};
use opentelemetry_http::{HttpClient, HttpError};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tonic::{Code, Status};

use super::settings::Settings;
use crate::net::{self, Connector, Proxy, Tls};

const RESPONSE_SIZE_LIMIT: usize = 64 << 10;

pub(super) struct CollectorClient {
    client: Client<Connector, Full<Bytes>>,
    is_grpc: bool,
    timeout: Duration,
    /// The SDK calls from its own thread, where tokio's sockets and timers do not work.
    runtime: Handle,
    /// So that a lasting failure is logged once.
    is_failing: AtomicBool,
}

impl CollectorClient {
    /// Must be called within the gateway's runtime.
    pub(super) fn new(settings: &Settings, proxy: Proxy) -> Self {
        let is_grpc = settings.grpc_url.is_some();
        Self {
            client: net::client().http2_only(is_grpc).build(Connector::new(Tls::system(), proxy)),
            is_grpc,
            timeout: settings.timeout,
            runtime: Handle::current(),
            is_failing: false.into(),
        }
    }
}

#[async_trait]
impl HttpClient for CollectorClient {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let collector = request.uri().host().map(str::to_owned);
        let request = if self.is_grpc { as_grpc(request) } else { request };
        let (client, limit) = (self.client.clone(), self.timeout);
        let exchange = async move {
            let outcome = timeout(limit, check_response(client.request(request.map(Full::new)))).await;
            outcome.unwrap_or_else(|_| Err("it did not answer in time".to_owned()))
        };
        let outcome = self.runtime.spawn(exchange).await?;
        let was_failing = self.is_failing.swap(outcome.is_err(), Relaxed);
        if let (Err(reason), false) = (&outcome, was_failing) {
            tracing::warn!(collector, reason, "spans are being lost");
        }
        // The exporter reads a response's body only for its own log, which is not built in.
        outcome.map(|()| Response::default()).map_err(HttpError::from)
    }
}

impl fmt::Debug for CollectorClient {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CollectorClient").finish_non_exhaustive()
    }
}

fn as_grpc(mut request: Request<Bytes>) -> Request<Bytes> {
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    request.headers_mut().insert(TE, HeaderValue::from_static("trailers"));
    request.map(|message| {
        // gRPC frame header: a zero compression flag, then the length.
        let mut frame = vec![0];
        frame.put_u32(message.len() as u32);
        frame.put(message);
        frame.into()
    })
}

/// The error says why the collector did not take the batch. It holds neither the URL nor the collector's own words.
async fn check_response(response: ResponseFuture) -> Result<(), String> {
    let (head, body) = response.await.map_err(|error| net::root_cause(&error))?.into_parts();
    if !head.status.is_success() {
        return Err(format!("it answered {}", head.status));
    }
    let body = Limited::new(body, RESPONSE_SIZE_LIMIT).collect().await;
    let body = body.map_err(|error| net::root_cause(&*error))?;
    match Status::from_header_map(body.trailers().unwrap_or(&head.headers)) {
        Some(status) if status.code() != Code::Ok => Err(format!("it answered {:?}", status.code())),
        _ => Ok(()),
    }
}
