//! Serves one client connection, over HTTP/1.1 or HTTP/2, until it is idle or told to stop.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::BoxError;
use axum::body::{Body, HttpBody};
use futures_util::TryFutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Version};
use http_body::{Frame, SizeHint};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tower::ServiceExt;

use super::origin_guard::HttpService;
use crate::access::Peer;
use crate::bindings::OverConnectionLimit;
use crate::protocol::limits::HEADER_SIZE;

/// How long a new connection may take to make its first call.
pub(super) const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(75);

/// How long the replies in progress may take once the connection has begun to close.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(600);

/// How long a connection over the limit has to send its request, and then again to read the refusal.
pub(super) const OVER_LIMIT_TIMEOUT: Duration = Duration::from_secs(3);

/// The most concurrent HTTP/2 streams. A gRPC client keeps all its calls on one connection, and each can last for
/// hours.
const MAX_STREAMS: u32 = 10_000;

/// Large enough that a big message does not wait on round trips.
const STREAM_WINDOW: u32 = 4 << 20;
const CONNECTION_WINDOW: u32 = 16 << 20;
const FRAME_SIZE: u32 = 256 << 10;

/// How often a silent HTTP/2 peer is pinged, and how long it has to answer.
const PING_INTERVAL: Duration = Duration::from_secs(60);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// The signals that shut down a listener and its connections, in two steps: `stop_accepting`, then `stop`. It also
/// counts the open calls. Clones share their state.
#[derive(Clone)]
pub(super) struct ListenerShutdown {
    /// No connection is accepted, and each client is told to open a new one for its next call.
    pub(super) stop_accepting: CancellationToken,
    /// Each connection closes as soon as it has no open call. This implies `stop_accepting`.
    pub(super) stop: CancellationToken,
    calls: TaskTracker,
}

impl ListenerShutdown {
    pub(super) fn new(stop: CancellationToken) -> Self {
        let calls = TaskTracker::new();
        calls.close();
        Self { stop_accepting: stop.child_token(), stop, calls }
    }

    /// A clone with its own child token. A connection polls the token each time it wakes, which takes the token's
    /// lock, so a shared one would be contended.
    pub(super) fn for_connection(&self) -> Self {
        Self { stop_accepting: self.stop_accepting.child_token(), ..self.clone() }
    }

    pub(super) fn stop_accepting_connections(&self) {
        self.stop_accepting.cancel();
    }

    pub(super) fn close_idle_connections(&self) {
        self.stop.cancel();
    }

    pub(super) fn open_calls(&self) -> usize {
        self.calls.len()
    }

    pub(super) async fn calls_ended(&self) {
        self.calls.wait().await;
    }
}

pub(super) struct ClientConnection<R> {
    pub routes: R,
    pub peer: Peer,
    pub over_limit: Option<OverConnectionLimit>,
    /// How long it may go without a call.
    pub idle_timeout: Duration,
    pub shutdown: ListenerShutdown,
}

impl<R: HttpService> ClientConnection<R> {
    pub(super) async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    ) -> Result<(), BoxError> {
        let (Self { routes, peer, over_limit, idle_timeout, shutdown }, calls) = (self, OpenCalls::default());
        let speaks_http2 = Arc::new(Notify::new());
        let (counted, noted, for_calls) = (calls.clone(), speaks_http2.clone(), shutdown.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            if let Some(over_limit) = over_limit {
                request.extensions_mut().insert(over_limit);
            }
            let is_http2 = request.version() == Version::HTTP_2;
            if is_http2 {
                noted.notify_one();
            }
            // Shutdown does not wait for gRPC health or reflection calls, whose streams may never end.
            let is_work = !request.uri().path().starts_with("/grpc.");
            let (call, work) = (counted.begin(), is_work.then(|| for_calls.calls.token()));
            let stop_accepting = (!is_http2).then(|| for_calls.stop_accepting.clone());
            routes.clone().oneshot(request).map_ok(move |mut response| {
                if stop_accepting.is_some_and(|token| token.is_cancelled()) {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response.map(|body| TrackedBody { body, _call: call, _work: work })
            })
        });
        // HTTP/2 can announce a close at any time without losing a request (GOAWAY). HTTP/1.1 can do so only in a
        // reply, so an HTTP/1.1 connection stays open until its next reply or until `stop`.
        let told_to_close = async {
            shutdown.stop_accepting.cancelled().await;
            shutdown.stop.run_until_cancelled(speaks_http2.notified()).await;
        };
        let http = http(idle_timeout);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        let spent = async {
            if over_limit.is_some() {
                sleep(OVER_LIMIT_TIMEOUT).await;
            } else {
                calls.idle(idle_timeout).await;
            }
        };
        tokio::select! {
            biased;
            ended = &mut connection => return ended,
            () = told_to_close => {}
            () = spent => {}
        }
        connection.as_mut().graceful_shutdown();
        // During a drain, streams may go on until it ends, which can be later than the time-out below.
        if over_limit.is_none()
            && shutdown.stop_accepting.is_cancelled()
            && let Some(ended) = shutdown.stop.run_until_cancelled(&mut connection).await
        {
            return ended;
        }
        timeout(if over_limit.is_some() { OVER_LIMIT_TIMEOUT } else { CLOSE_TIMEOUT }, connection).await?
    }
}

fn http(idle_timeout: Duration) -> Builder<TokioExecutor> {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    http.http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .max_concurrent_streams(MAX_STREAMS)
        // By default h2 closes the connection, with all its streams, after a few calls are canceled before the
        // server accepts them.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        // Higher than the gateway's own limit, because the gateway's refusal explains more than h2's.
        .max_header_list_size(4 * HEADER_SIZE as u32)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_SIZE);
    http
}

/// How many calls are open, and when the last one ended. hyper has no time-out for an idle HTTP/2 connection, nor
/// for one that has not yet sent enough bytes to show its protocol.
#[derive(Clone, Default)]
struct OpenCalls(Arc<Mutex<(usize, Option<Instant>)>>);

struct CallGuard(OpenCalls);

impl OpenCalls {
    fn begin(&self) -> CallGuard {
        self.0.lock().0 += 1;
        CallGuard(self.clone())
    }

    async fn idle(&self, idle_timeout: Duration) {
        let first_due = Instant::now() + FIRST_CALL_TIMEOUT.min(idle_timeout);
        loop {
            let now = Instant::now();
            let due = match *self.0.lock() {
                (0, None) => first_due,
                (0, Some(last_end)) => last_end + idle_timeout,
                _ => now + idle_timeout,
            };
            if due <= now {
                return;
            }
            sleep_until(due).await;
        }
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        let mut calls = self.0.0.lock();
        *calls = (calls.0 - 1, Some(Instant::now()));
    }
}

/// A response body that counts as an open call until it is dropped.
struct TrackedBody {
    body: Body,
    _call: CallGuard,
    _work: Option<TaskTrackerToken>,
}

impl HttpBody for TrackedBody {
    type Data = bytes::Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Self::Data>, Self::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use axum::response::Response;
    use futures_util::stream;
    use http_body_util::BodyExt;
    use tokio::io::{AsyncWriteExt, DuplexStream};
    use tokio::task::JoinHandle;

    use super::*;

    const IDLE: Duration = Duration::from_secs(620);
    const HOUR: Duration = Duration::from_secs(3600);

    /// A connection whose replies end after an hour, and a task that gives the time that it lasted.
    fn connect() -> (DuplexStream, JoinHandle<Duration>) {
        let routes = tower::service_fn(async |_| {
            let late = stream::once(async {
                sleep(HOUR).await;
                Ok::<_, Infallible>("done")
            });
            Ok(Response::new(Body::from_stream(late)))
        });
        let peer = Peer { address: [127, 0, 0, 1].into(), certified: None };
        let connection = ClientConnection {
            routes,
            peer,
            over_limit: None,
            idle_timeout: IDLE,
            shutdown: ListenerShutdown::new(CancellationToken::new()),
        };
        let ((client, server), start) = (tokio::io::duplex(1 << 16), Instant::now());
        let lasted = async move {
            _ = connection.serve(server).await;
            start.elapsed()
        };
        (client, tokio::spawn(lasted))
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_that_never_gets_past_its_head_is_given_up() {
        for opening in ["P", "PRI * HTTP", "POST / HTTP/1.1\r\nhost:"] {
            let (mut client, lasted) = connect();
            client.write_all(opening.as_bytes()).await.unwrap();
            assert!((FIRST_CALL_TIMEOUT..=IDLE).contains(&lasted.await.unwrap()), "{opening}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_http2_connection_outlasts_its_streams_and_closes_when_idle() {
        let (client, lasted) = connect();
        let (mut calls, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(client)).await.unwrap();
        tokio::spawn(connection);
        for _ in 0..2 {
            let request = Request::get("http://localhost/").body(Body::empty()).unwrap();
            let reply = calls.send_request(request).await.unwrap().collect().await.unwrap();
            assert_eq!(reply.to_bytes(), "done");
        }
        assert_eq!(lasted.await.unwrap().as_secs(), (2 * HOUR + IDLE).as_secs());
    }
}
