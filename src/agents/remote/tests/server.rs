//! A server whose answers are scripted, and which remembers what it was asked.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use http::{HeaderMap, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::protocol::StreamResponse;

pub(super) type Chunks = BoxStream<'static, io::Result<Frame<Bytes>>>;

/// A response, or an error to close the connection without one.
pub(super) type Scripted = io::Result<Response<Chunks>>;

#[derive(Clone, Debug)]
pub(super) struct Seen {
    /// Such as "POST /a2a?key=1".
    pub line: String,
    pub version: http::Version,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Seen {
    pub(super) fn is_for_card(&self) -> bool {
        self.line.starts_with("GET /.well-known/agent-card.json")
    }

    pub(super) fn json(&self) -> Json {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(super) fn method(&self) -> String {
        self.json()["method"].as_str().unwrap_or_default().to_owned()
    }

    pub(super) fn binding(&self) -> Binding {
        match () {
            () if self.line.contains("A2AService") => Binding::Grpc,
            () if self.method().is_empty() => Binding::Rest,
            () => Binding::JsonRpc,
        }
    }

    pub(super) fn wants_stream(&self) -> bool {
        let name = format!("{} {}", self.line, self.method()).to_lowercase();
        name.contains("stream") || name.contains("subscribe")
    }

    /// The request's message, however it was carried.
    pub(super) fn request<T: prost::Message + Default + serde::de::DeserializeOwned>(&self) -> T {
        match self.binding() {
            Binding::Grpc => T::decode(&self.body[5..]).unwrap(),
            Binding::Rest => serde_json::from_slice(&self.body).unwrap(),
            Binding::JsonRpc => serde_json::from_str(&self.json()["params"].to_string()).unwrap(),
        }
    }

    /// Answers with `results` and then `error`, as this request's binding and operation do.
    pub(super) fn answer<T: prost::Message + serde::Serialize>(
        &self,
        results: &[T],
        error: Option<Error>,
    ) -> Scripted {
        let binding = self.binding();
        if binding == Binding::Grpc {
            return grpc(results, &error.map_or(tonic::Status::ok(""), Into::into));
        }
        let is_rpc = binding == Binding::JsonRpc;
        let results =
            results.iter().map(|result| if is_rpc { json!({"result": result}) } else { json!(result) });
        let code = error.as_ref().filter(|_| !is_rpc).map_or(200, |error| error.kind.codes().http.as_u16());
        let error =
            error.map(|error| if is_rpc { json!({"error": error.to_json_rpc()}) } else { error.to_rest() });
        if self.wants_stream() && results.len() > 0 {
            return text(
                200,
                results.chain(error).map(|json| format!("data: {json}\n\n")).collect::<String>(),
            );
        }
        text(code, results.chain(error).next().unwrap().to_string())
    }

    pub(super) fn updates(&self, updates: &[Update]) -> Scripted {
        self.answer(&updates.iter().cloned().map(StreamResponse::from).collect::<Vec<_>>(), None)
    }

    pub(super) fn refuse(&self, kind: ErrorKind) -> Scripted {
        self.answer::<Task>(&[], Some(Error::new(kind, "no")))
    }
}

pub(super) fn chunks(
    status: u16,
    chunks: impl futures_util::Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Scripted {
    Ok(Response::builder().status(status).body(chunks.map(|chunk| chunk.map(Frame::data)).boxed()).unwrap())
}

pub(super) fn text(status: u16, body: impl Into<Bytes>) -> Scripted {
    chunks(status, stream::iter([Ok(body.into())]))
}

pub(super) fn ok(json: &Json) -> Scripted {
    text(200, json.to_string())
}

pub(super) fn with_header(response: Scripted, name: &'static str, value: &str) -> Scripted {
    let mut response = response?;
    response.headers_mut().append(name, value.parse().unwrap());
    Ok(response)
}

pub(super) fn grpc_frame(message: &impl prost::Message) -> Bytes {
    let bytes = message.encode_to_vec();
    [&[0][..], &u32::try_from(bytes.len()).unwrap().to_be_bytes(), &bytes].concat().into()
}

pub(super) fn grpc(messages: &[impl prost::Message], status: &tonic::Status) -> Scripted {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers).unwrap();
    if messages.is_empty() {
        // Servers send an error that precedes any result as the only headers of the response.
        let mut response = Response::new(stream::empty().boxed());
        *response.headers_mut() = trailers;
        return Ok(response);
    }
    let frames =
        messages.iter().map(|message| Frame::data(grpc_frame(message))).chain([Frame::trailers(trailers)]);
    Ok(Response::new(stream::iter(frames.map(Ok).collect::<Vec<_>>()).boxed()))
}

pub(super) struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    connections: Arc<AtomicUsize>,
    _task: AbortOnDropHandle<()>,
}

impl Server {
    pub(super) async fn start(answer: impl Fn(&Seen) -> Scripted + Send + Sync + 'static) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), None, answer)
    }

    pub(super) fn on(
        listener: TcpListener,
        tls: Option<TlsAcceptor>,
        answer: impl Fn(&Seen) -> Scripted + Send + Sync + 'static,
    ) -> Self {
        let url =
            format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let (seen, connections) = (Arc::<Mutex<Vec<Seen>>>::default(), Arc::<AtomicUsize>::default());
        let (log, count, answer) = (seen.clone(), connections.clone(), Arc::new(answer));
        let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
            let (log, answer) = (log.clone(), answer.clone());
            async move {
                let (head, body) = request.into_parts();
                let line = format!("{} {}", head.method, head.uri.path_and_query().unwrap());
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                let seen = Seen { line, version: head.version, headers: head.headers, body };
                log.lock().push(seen.clone());
                answer(&seen).map(|response| response.map(StreamBody::new))
            }
        });
        let task = tokio::spawn(async move {
            let mut open = JoinSet::new();
            while let Ok((tcp, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                let (service, tls) = (service.clone(), tls.clone());
                open.spawn(async move {
                    let io = match tls {
                        Some(tls) => Either::Left(tls.accept(tcp).await.ok()?),
                        None => Either::Right(tcp),
                    };
                    let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
                    server.serve_connection(TokioIo::new(io), service).await.ok()
                });
            }
        });
        Self { url, seen, connections, _task: AbortOnDropHandle::new(task) }
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    /// The requests that were not for the card.
    pub(super) fn calls(&self) -> Vec<Seen> {
        self.seen().into_iter().filter(|seen| !seen.line.contains(".well-known")).collect()
    }

    pub(super) fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

/// A port that is ours, and refuses connections until it listens.
pub(super) fn closed_port() -> (tokio::net::TcpSocket, u16) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}
