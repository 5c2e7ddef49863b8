//! Webhooks as their sender sees them: cursors into task logs, each either caught up or due.

use std::collections::HashSet;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Append, Result, Webhook};
use crate::task::{Event, Millis, Position, TaskId};

/// The due time of a webhook that has news and no failure behind it. It goes ahead of every retry.
pub(crate) const AT_ONCE: Millis = 0;

/// Webhooks that have something to deliver, in one queue for each receiver.
///
/// In a cluster each is leased to one node, and to the others it is as if it were gone.
#[async_trait]
pub(crate) trait Outbox: Send + Sync {
    /// Waits until webhooks have become due, and names their receivers. There is one listener.
    async fn woken(&self) -> HashSet<String>;

    /// Every receiver whose queue is not empty.
    async fn receivers(&self) -> Result<Vec<String>>;

    /// The front of a receiver's queue, with the time at which each is due.
    async fn queue(&self, receiver: &str, limit: usize) -> Result<Vec<(Millis, CursorId)>>;

    /// `None` once its webhook has been changed or deleted.
    async fn cursor(&self, id: CursorId) -> Result<Option<Cursor>>;

    /// Notes that all up to `delivered` is done, and what comes next. A cursor that is gone is left so.
    async fn advance(&self, id: CursorId, delivered: Position, next: Next) -> Result<()>;

    /// All of a task's, on any node, by the ids of their webhooks.
    async fn export(&self, task: TaskId) -> Result<Vec<(Cursor, Standing)>>;

    /// Adds one that another store has exported, to a task that is here already.
    async fn import(&self, cursor: Cursor, standing: Standing) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    CaughtUp,
    Due(Millis),
    GivenUp,
}

impl Standing {
    pub(super) fn new(due: Option<Millis>, is_given_up: bool) -> Self {
        due.map_or(if is_given_up { Self::GivenUp } else { Self::CaughtUp }, Self::Due)
    }

    pub(super) fn due(self) -> Option<Millis> {
        if let Self::Due(at) = self { Some(at) } else { None }
    }
}

/// Never used twice: a webhook that is changed gets a new one, which fences a sender of the old.
pub(crate) type CursorId = i64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cursor {
    pub task: TaskId,
    pub webhook: Webhook,
    pub delivered: Position,
    /// How often the notification after `delivered` has failed.
    pub failures: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Next {
    /// Due at this time if the log goes on, and otherwise with its next notification.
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
