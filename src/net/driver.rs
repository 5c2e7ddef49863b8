//! Lets the reader of an HTTP/1 response drive its connection, in place of the connection's own task.
//!
//! hyper's pooled client gives each connection a task, which hands the body to its reader one chunk at a time. So
//! every token takes three turns of the scheduler, and a gateway that has fallen behind cannot catch up in bulk.
//!
//! Here that task and the reader share the connection's future. The reader has it only from finding that its body has
//! nothing yet until it gets the next frame. In that time the response is unfinished, so no other request can need the
//! connection. At all other times the connection's own task is woken as usual.

use std::future::poll_fn;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// The most polls of the connection before the reader yields. Without a limit this could spin, because a future
/// that has used up tokio's cooperative budget may wake itself immediately each time.
const POLLS_AT_ONCE: usize = 4;

tokio::task_local! {
    static CURRENT: Weak<Driver>;
}

/// Spawns hyper's background futures, which include its connections, each inside a [`Driver`].
#[derive(Clone)]
pub(super) struct Executor;

/// Links a socket to the [`Driver`] of its connection. hyper copies it into the extensions of each response.
#[derive(Clone, Default)]
pub(super) struct DriverLink(Arc<OnceLock<Weak<Driver>>>);

/// Lets the reader of one response poll that response's connection.
pub(super) struct DriverAccess {
    driver: Arc<Driver>,
    is_driving: bool,
}

/// One connection's future, shared between its own tokio task and the reader of its current response.
struct Driver {
    /// `None` once the connection has ended. This lock is held to poll it, and to change who polls it.
    future: Mutex<Option<BoxFuture<'static, ()>>>,
    router: Arc<WakeRouter>,
    /// `router` as a waker. The future is never polled with any other waker.
    waker: Waker,
}

/// Passes each wake-up of the connection to whoever polls it at the moment.
struct WakeRouter(Mutex<WakeState>);

struct WakeState {
    /// The future has been woken since its last poll began.
    is_due: bool,
    own_task: Option<Waker>,
    poller: Poller,
}

enum Poller {
    OwnTask,
    ReaderIsPolling,
    ReaderIsWaiting(Waker),
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        let router =
            Arc::new(WakeRouter(WakeState { is_due: true, own_task: None, poller: Poller::OwnTask }.into()));
        let (future, waker) = (Mutex::new(Some(Box::pin(future) as _)), router.clone().into());
        let driver = Arc::new(Driver { future, router, waker });
        tokio::spawn(
            CURRENT.scope(Arc::downgrade(&driver), poll_fn(move |context| driver.poll_on_own_task(context))),
        );
    }
}

impl DriverLink {
    /// Call this whenever the socket is read. The first read of an HTTP/1 connection happens on the connection's
    /// own task, which is how the link finds its driver.
    pub(super) fn note_read(&self) {
        self.0.get_or_init(|| CURRENT.try_with(Weak::clone).unwrap_or_default());
    }

    pub(super) fn access(&self) -> Option<DriverAccess> {
        Some(DriverAccess { driver: self.0.get()?.upgrade()?, is_driving: false })
    }
}

impl Driver {
    fn poll_on_own_task(&self, context: &Context) -> Poll<()> {
        let (mut future, mut state) = (self.future.lock(), self.router.0.lock());
        state.own_task = Some(context.waker().clone());
        let is_due = matches!(state.poller, Poller::OwnTask) && std::mem::take(&mut state.is_due);
        drop(state);
        if is_due {
            self.poll(&mut future);
        }
        if future.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }

    fn poll(&self, future: &mut Option<BoxFuture<'static, ()>>) {
        future.take_if(|future| future.as_mut().poll(&mut Context::from_waker(&self.waker)).is_ready());
    }
}

impl DriverAccess {
    /// Polls the response's body with `poll_body`, and the connection too if the body has nothing yet. Only this
    /// connection feeds the body, so the body is polled with a waker that does nothing.
    pub(super) fn poll<T>(
        &mut self,
        context: &Context,
        mut poll_body: impl FnMut(&mut Context) -> Poll<T>,
    ) -> Poll<T> {
        let Driver { future, router, .. } = &*self.driver;
        let mut future = future.lock();
        for _ in 0..POLLS_AT_ONCE {
            if self.is_driving {
                router.0.lock().poller = Poller::ReaderIsPolling;
            }
            if let Poll::Ready(frame) = poll_body(&mut Context::from_waker(Waker::noop())) {
                if std::mem::take(&mut self.is_driving) {
                    // Taking a frame makes hyper ask the connection for the next one. Poll it here, or that would
                    // wake the connection's own task.
                    if std::mem::take(&mut router.0.lock().is_due) {
                        self.driver.poll(&mut future);
                    }
                    router.give_back(future.is_none());
                }
                return Poll::Ready(frame);
            }
            self.is_driving = true;
            let mut state = router.0.lock();
            if !std::mem::take(&mut state.is_due) {
                state.poller = Poller::ReaderIsWaiting(context.waker().clone());
                return Poll::Pending;
            }
            state.poller = Poller::ReaderIsPolling;
            drop(state);
            self.driver.poll(&mut future);
        }
        router.0.lock().poller = Poller::ReaderIsWaiting(context.waker().clone());
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for DriverAccess {
    fn drop(&mut self) {
        if self.is_driving {
            self.driver.router.give_back(true);
        }
    }
}

impl WakeRouter {
    fn give_back(&self, must_wake: bool) {
        let mut state = self.0.lock();
        state.poller = Poller::OwnTask;
        if must_wake || state.is_due {
            state.own_task.iter().for_each(Waker::wake_by_ref);
        }
    }
}

impl Wake for WakeRouter {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = self.0.lock();
        state.is_due = true;
        match &state.poller {
            Poller::OwnTask => state.own_task.iter().for_each(Waker::wake_by_ref),
            Poller::ReaderIsPolling => {}
            Poller::ReaderIsWaiting(reader) => reader.wake_by_ref(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use bytes::Bytes;
    use futures_util::FutureExt;
    use http::Request;
    use http_body_util::{BodyExt, Empty};
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
    use tokio::sync::mpsc;
    use tokio::time::timeout;

    use crate::net::{ClientPool, Connector, PooledBody, Tls, simulated, streaming_client};

    const CHUNKED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

    /// A pool with the server's end of its one connection, and the body of the first response on that.
    async fn connect(head: &str) -> (ClientPool<Empty<Bytes>>, BufReader<DuplexStream>, PooledBody) {
        let (accept, mut accepted) = mpsc::unbounded_channel();
        simulated::take_over(move |_| {
            let (client, server) = tokio::io::duplex(1 << 16);
            accept.send(BufReader::new(server)).expect("the first connection is used again");
            Ok(client)
        });
        let pool = ClientPool::new(&streaming_client(), Connector::new(Tls::system(), Default::default()));
        let (body, server) = tokio::join!(get(&pool), async {
            let mut server = accepted.recv().await.unwrap();
            answer(&mut server, head).await;
            server
        });
        (pool, server, body)
    }

    async fn get(pool: &ClientPool<Empty<Bytes>>) -> PooledBody {
        let response = pool.request(Request::get("http://agent/").body(Empty::new()).unwrap());
        timeout(Duration::from_secs(30), response)
            .await
            .expect("nobody drives the connection")
            .unwrap()
            .into_body()
    }

    async fn answer(server: &mut BufReader<DuplexStream>, response: &str) {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            assert!(server.read_line(&mut request).await.unwrap() > 0);
        }
        server.write_all(response.as_bytes()).await.unwrap();
    }

    /// The data that the reader gets without letting any other task run.
    fn at_once(body: &mut PooledBody) -> Vec<u8> {
        let frames = std::iter::from_fn(|| body.frame().now_or_never().flatten());
        frames.flat_map(|frame| frame.unwrap().into_data().unwrap()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_reader_that_is_behind_gets_all_that_has_come_in_one_turn() {
        let (_pool, mut server, mut body) = connect(CHUNKED).await;
        for _ in 0..2 {
            server.write_all("1\r\na\r\n".repeat(20).as_bytes()).await.unwrap();
            assert_eq!(at_once(&mut body), [b'a'; 20]);
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_reader_outside_any_task_gives_way_when_its_budget_is_spent() {
        let (_pool, mut server, mut body) = connect(CHUNKED).await;
        assert!(at_once(&mut body).is_empty());
        server.write_all(b"1\r\na\r\n0\r\n\r\n").await.unwrap();
        while tokio::task::coop::has_budget_remaining() {
            tokio::task::coop::consume_budget().await;
        }
        assert_eq!(body.collect().await.unwrap().to_bytes(), "a");
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_that_is_kept_after_its_last_data_leaves_the_connection_to_the_next_request() {
        let head = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n";
        let (pool, mut server, mut kept) = connect(head).await;
        let (frame, _) = tokio::join!(kept.frame(), server.write_all(b"ok"));
        assert_eq!(frame.unwrap().unwrap().into_data().unwrap(), "ok");
        // On the paused clock, this lasts until the pool has taken the connection back.
        tokio::time::sleep(Duration::from_millis(1)).await;

        let (mut next, ()) = tokio::join!(get(&pool), answer(&mut server, CHUNKED));
        assert!(at_once(&mut next).is_empty() && kept.frame().await.is_none());
        drop(kept);
        let (body, _) = tokio::join!(next.collect(), server.write_all(b"1\r\nb\r\n0\r\n\r\n"));
        assert_eq!(body.unwrap().to_bytes(), "b");
    }

    #[tokio::test(start_paused = true)]
    async fn a_reader_that_gives_up_closes_the_connection_and_one_that_is_cut_off_hears_of_it() {
        let (_pool, mut server, mut body) = connect(CHUNKED).await;
        assert!(at_once(&mut body).is_empty());
        drop(body);
        assert_eq!(timeout(Duration::from_secs(30), server.fill_buf()).await.unwrap().unwrap(), b"");

        let (_pool, server, mut body) = connect(CHUNKED).await;
        let (frame, ()) = tokio::join!(body.frame(), async { drop(server) });
        assert!(frame.unwrap().is_err());
    }
}
