//! The outbox for webhook delivery. Each webhook is a cursor into its task's log, and is either caught up or due.

use std::collections::HashSet;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Append, Result, Webhook};
use crate::task::{Event, Millis, Position, TaskId};

/// The due time of a webhook that has a new notification and no failure. It sorts ahead of every retry.
pub(crate) const DUE_NOW: Millis = 0;

/// The webhooks that have something to deliver, in one queue for each receiver.
///
/// In a cluster each webhook is leased to one node, and the other nodes do not see it.
#[async_trait]
pub(crate) trait Outbox: Send + Sync {
    /// Waits until webhooks have become due, and returns their receivers. Only one task may call this.
    async fn woken(&self) -> HashSet<String>;

    /// Every receiver whose queue is not empty.
    async fn receivers(&self) -> Result<Vec<String>>;

    /// The front of a receiver's queue, with the time at which each is due.
    async fn queue(&self, receiver: &str, limit: usize) -> Result<Vec<(Millis, CursorId)>>;

    /// `None` once its webhook has been changed or deleted.
    async fn cursor(&self, id: CursorId) -> Result<Option<WebhookCursor>>;

    /// Records delivery up to `delivered`, and what comes next. It does nothing if the cursor is gone.
    async fn advance(&self, id: CursorId, delivered: Position, next: Next) -> Result<()>;

    /// All of a task's cursors, whichever node holds them, sorted by webhook id.
    async fn export(&self, task: TaskId) -> Result<Vec<(WebhookCursor, CursorStatus)>>;

    /// Adds a cursor that another store has exported. Its task must exist here.
    async fn import(&self, cursor: WebhookCursor, status: CursorStatus) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CursorStatus {
    CaughtUp,
    Due(Millis),
    GivenUp,
}

impl CursorStatus {
    pub(super) fn new(due: Option<Millis>, is_given_up: bool) -> Self {
        due.map_or(if is_given_up { Self::GivenUp } else { Self::CaughtUp }, Self::Due)
    }

    pub(super) fn due(self) -> Option<Millis> {
        if let Self::Due(at) = self { Some(at) } else { None }
    }
}

/// Ids are never reused. A changed webhook gets a new one, so a delivery for the old one cannot advance it.
pub(crate) type CursorId = i64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WebhookCursor {
    pub task: TaskId,
    pub webhook: Webhook,
    pub delivered: Position,
    /// How often the notification after `delivered` has failed.
    pub failures: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Next {
    /// Due at this time if the log has more events, and otherwise at its next notification.
    Continue(Millis),
    Retry {
        at: Millis,
        failures: u32,
    },
    /// Becomes a dead letter, and gets nothing until that is replayed or discarded.
    GiveUp {
        at: Millis,
        reason: String,
    },
}

impl Webhook {
    /// The scheme, host and port of its URL. Unlike the path and the query, they hold no secret.
    pub(crate) fn receiver(&self) -> String {
        url::Url::parse(&self.config.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }
}

impl Append {
    /// Whether webhooks are told of any of the events.
    pub(super) fn notifies(&self) -> bool {
        self.events.iter().any(Event::notifies)
    }
}

/// Collects receivers for [`Outbox::woken`].
#[derive(Default)]
pub(super) struct Wakeups {
    receivers: Mutex<HashSet<String>>,
    notify: Notify,
}

impl Wakeups {
    pub(super) fn add(&self, receiver: String) {
        self.receivers.lock().insert(receiver);
        self.notify.notify_one();
    }

    pub(super) async fn take(&self) -> HashSet<String> {
        self.notify.notified().await;
        std::mem::take(&mut self.receivers.lock())
    }
}
