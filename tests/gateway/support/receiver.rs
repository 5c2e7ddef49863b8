//! A webhook receiver that the test answers by hand.

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{immediately, patiently, serve, state, text, with};

/// Settings that let webhooks reach a [`Receiver`]. More `[push]` keys may follow.
pub const ALLOW_LOOPBACK: &str = "[push]\nallow = ['127.0.0.1']\n";

pub struct Receiver {
    pub url: String,
    notifications: mpsc::UnboundedReceiver<Notification>,
}

/// It is answered with 200 when it is dropped.
pub struct Notification {
    pub id: u64,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
    answer: oneshot::Sender<Response>,
}

impl Receiver {
    pub async fn start() -> Self {
        let (sink, notifications) = mpsc::unbounded_channel();
        let receive = async move |uri: Uri, headers: HeaderMap, body: String| {
            let id = headers["a2a-event-id"].to_str().unwrap().parse().unwrap();
            let (body, (answer, answered)) = (serde_json::from_str(&body).unwrap(), oneshot::channel());
            _ = sink.send(Notification { id, uri, headers, body, answer });
            answered.await.unwrap_or_else(|_| StatusCode::OK.into_response())
        };
        Self { url: serve(|_| axum::Router::new().fallback(receive)).await, notifications }
    }

    pub async fn next(&mut self) -> Notification {
        patiently(self.notifications.recv()).await.unwrap()
    }

    /// Takes notifications up to one with that state, and gives their ids and bodies.
    pub async fn until(&mut self, wanted: &str) -> (Vec<u64>, Vec<Value>) {
        let (mut ids, mut bodies) = (Vec::new(), Vec::new());
        while bodies.last().is_none_or(|body| !state(body).eq_ignore_ascii_case(wanted)) {
            let Notification { id, body, .. } = self.next().await;
            ids.push(id);
            bodies.push(body);
        }
        (ids, bodies)
    }

    pub fn is_quiet(&self) -> bool {
        self.notifications.is_empty()
    }
}

impl Notification {
    /// Answers, and gives the id.
    pub fn answer(self, response: impl IntoResponse) -> u64 {
        _ = self.answer.send(response.into_response());
        self.id
    }
}

/// The params of a send that does not wait, with a webhook.
pub fn notifying(url: &str, words: &str) -> Value {
    with(
        immediately(text(words)),
        "configuration.taskPushNotificationConfig",
        json!({"id": "hook", "url": url}),
    )
}
