//! Cases that need direct access to the store. The rest are in `tests/gateway/`.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use http::{HeaderMap, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::*;
use crate::protocol::{Dialect, TaskState};
use crate::store::contract::*;
use crate::store::memory::Memory;
use crate::store::{self, Append, Head, Storage, Store, Webhook, WebhookCursor};
use crate::task::Event;

/// A notification's event id, and a channel for the status to answer it with.
type Call = (u64, oneshot::Sender<StatusCode>);

struct Stage {
    store: Arc<dyn Store>,
    url: String,
    calls: mpsc::UnboundedReceiver<Call>,
    _receiver: AbortOnDropHandle<std::io::Result<()>>,
}

impl Stage {
    async fn new() -> Self {
        async fn receive(State(calls): State<mpsc::UnboundedSender<Call>>, headers: HeaderMap) -> StatusCode {
            let (answer, answered) = oneshot::channel();
            calls.send((headers["a2a-event-id"].to_str().unwrap().parse().unwrap(), answer)).unwrap();
            answered.await.unwrap_or(StatusCode::OK)
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sink, calls) = mpsc::unbounded_channel();
        let serve = axum::serve(listener, axum::Router::new().fallback(receive).with_state(sink));
        let _receiver = AbortOnDropHandle::new(tokio::spawn(serve.into_future()));
        Self { store: Arc::new(Memory::new()), url, calls, _receiver }
    }

    fn deliver(&self, allow: &[&str], stop: CancellationToken) -> AbortOnDropHandle<()> {
        let allow = allow.iter().map(|text| text.to_string().try_into().unwrap()).collect();
        AbortOnDropHandle::new(tokio::spawn(run(
            Storage::new(self.store.clone(), Default::default()),
            Box::new(|_| Arc::default()),
            Arc::default(),
            Settings { allow, ..Settings::default() },
            stop,
        )))
    }

    async fn task(&self, events: &[Event]) -> Head {
        let (mut head, webhook) = (ended_task(1), Some(Box::new(webhook("w", &self.url))));
        self.store.append(Append { webhook, ..next(&mut head, events) }).await.unwrap();
        head
    }

    async fn call(&mut self) -> Call {
        tokio::time::timeout(Duration::from_secs(60), self.calls.recv()).await.unwrap().unwrap()
    }

    async fn drained(&self) {
        let drained = async {
            while !self.store.outbox().receivers().await.unwrap().is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), drained).await.unwrap();
    }
}

#[tokio::test]
async fn a_webhook_that_is_deleted_in_a_burst_gets_nothing_more() {
    let mut stage = Stage::new().await;
    let stop = CancellationToken::new();
    let delivery = stage.deliver(&["127.0.0.1"], stop.clone());
    let deleted = stage.task(&[chunk("a"), chunk("b")]).await;
    let in_flight = stage.call().await;
    stage.store.delete_webhook(deleted.id, "w").await.unwrap();
    drop(in_flight);

    stage.task(&[Event::Undelivered, Event::Undelivered, chunk("c")]).await;
    assert_eq!(stage.call().await.0, 3);
    stage.drained().await;
    stop.cancel();
    delivery.await.unwrap();
    assert!(stage.calls.is_empty());
}

#[tokio::test]
async fn stopping_saves_progress_and_repeats_only_what_was_unanswered() {
    let mut stage = Stage::new().await;
    stage.task(&[chunk("a"), chunk("b"), chunk("c")]).await;
    let stop = CancellationToken::new();
    let delivery = stage.deliver(&["127.0.0.1"], stop.clone());
    assert_eq!(stage.call().await.0, 1);
    let _unanswered = stage.call().await;
    stop.cancel();
    delivery.await.unwrap();

    let _delivery = stage.deliver(&["127.0.0.1"], CancellationToken::new());
    for position in [2, 3] {
        assert_eq!(stage.call().await.0, position);
    }
}

#[tokio::test]
async fn more_webhooks_than_the_window_are_all_served_once() {
    let mut stage = Stage::new().await;
    let _delivery = stage.deliver(&["127.0.0.1"], CancellationToken::new());
    for _ in 0..100 {
        stage.task(&[chunk("a")]).await;
    }
    for _ in 0..100 {
        stage.call().await;
    }
    stage.drained().await;
    assert!(stage.calls.is_empty());
}

#[tokio::test]
async fn a_stored_webhook_is_checked_again_when_it_is_dialled() {
    let stage = Stage::new().await;
    stage.task(&[chunk("a")]).await;
    let _delivery = stage.deliver(&[], CancellationToken::new());
    stage.drained().await;
    assert!(letters(&*stage.store).await[0].failure.reason.contains("[push] allow"));
    assert!(stage.calls.is_empty());
}

#[tokio::test]
async fn a_name_is_judged_by_the_address_that_it_resolves_to() {
    let mut stage = Stage::new().await;
    let notification = || notification::Notification { position: 1, media_type: "text/plain", body: vec![] };
    let to = webhook("w", &stage.url.replace("127.0.0.1", "localhost"));
    let guard = |allow: &str| {
        WebhookGuard::new(&Settings {
            allow: vec![allow.to_owned().try_into().unwrap()],
            ..Settings::default()
        })
    };
    let refused = guard("other.internal").addresses.around(Default::default()).look_up("localhost").await;
    assert!(refused.unwrap_err().downcast::<crate::net::PrivateAddress>().is_ok());

    let client = post::WebhookClient::new(guard("localhost"), store::Vault::default(), Default::default());
    let (posted, ()) = tokio::join!(client.post(&to, notification()), async { drop(stage.call().await) });
    assert!(posted.is_ok());
}

#[tokio::test]
async fn a_legacy_webhook_gets_the_whole_task_as_of_each_position() {
    let (store, mut head) = (Memory::new(), new_task());
    let (working, completed) = (status(TaskState::Working), status(TaskState::Completed));
    let events = [Event::Received(Arc::default()), working, chunk("a"), chunk("b"), chunk("c"), completed];
    store.append(next(&mut head, events)).await.unwrap();
    let format =
        crate::protocol::NotificationFormat { dialect: Dialect::V01, task_alias: Some("theirs".into()) };
    let webhook = Webhook { format, ..webhook("w", "") };
    let cursor = WebhookCursor { task: head.id, webhook, delivered: 2, failures: 0 };

    let storage = Storage::new(Arc::new(store), Default::default());
    let files = crate::files::Presenter {
        storage,
        task: head.id,
        policy: Arc::default(),
        base_url: None,
        inline_files: None,
        reservation: Default::default(),
    };
    let mut notifications = notification::Notifications::new(&cursor, head, files);
    for (position, state) in [(5, "working"), (6, "completed")] {
        let notification = notifications.next().await.unwrap().unwrap();
        let task: serde_json::Value = serde_json::from_slice(&notification.body).unwrap();
        assert_eq!((notification.position, &task["status"]["state"]), (position, &state.into()));
        assert_eq!((&task["id"], &task["artifacts"][0]["parts"][2]["text"]), (&"theirs".into(), &"c".into()));
    }
    assert!(notifications.next().await.unwrap().is_none());
}

#[tokio::test]
async fn a_proxy_is_asked_only_for_addresses_that_the_guard_has_checked() {
    use futures_util::FutureExt;
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    use crate::net::{Connector, Proxy, Resolver, Tls};

    // This proxy refuses every tunnel, so none of these addresses is ever dialled.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = Proxy::new(&listener.local_addr().unwrap().to_string(), &[]).unwrap();
    let (asked, mut requests) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let mut lines = BufReader::new(stream).lines();
            asked.send(lines.next_line().await.unwrap().unwrap()).unwrap();
            while lines.next_line().await.unwrap().is_some_and(|line| !line.is_empty()) {}
            lines.get_mut().write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").await.unwrap();
        }
    });
    let names = Resolver::new(|name| {
        let found =
            if name == "mixed.example" { vec!["10.0.0.1:0", "203.0.113.7:0"] } else { vec!["10.0.0.1:0"] };
        futures_util::future::ok(found.iter().map(|it| it.parse().unwrap()).collect()).boxed()
    });
    let allow = vec!["named.example".to_owned().try_into().unwrap()];
    let guard = WebhookGuard::new(&Settings { allow, ..Settings::default() });
    let connector = Connector::with_resolver(guard.addresses.around(names), Tls::system(), proxy);
    for (url, target) in [
        ("https://private.example", None),
        ("https://mixed.example", Some("203.0.113.7:443")),
        ("http://named.example", Some("named.example:80")),
    ] {
        let error = tower::ServiceExt::oneshot(connector.clone(), url.parse().unwrap()).await.err().unwrap();
        let is_private =
            crate::net::causes(&*error).any(<dyn std::error::Error>::is::<crate::net::PrivateAddress>);
        assert_eq!(is_private, target.is_none(), "{url}: {error}");
        assert_eq!(requests.try_recv().ok(), target.map(|target| format!("CONNECT {target} HTTP/1.1")));
    }
}
