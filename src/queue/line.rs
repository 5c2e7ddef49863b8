//! Messages in the order in which they were queued. After a restart, that is not the order in which they come to wait.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::task::{Millis, TaskId};

/// When a message was queued, and its task. A task waits with one message at a time.
type LineKey = (Millis, TaskId);

#[derive(Default)]
pub(super) struct Line(Mutex<BTreeMap<LineKey, Arc<Notify>>>);

/// The message leaves the line when this is dropped.
pub(super) struct Place<'a> {
    line: &'a Line,
    key: LineKey,
    has_moved_up: Arc<Notify>,
}

impl Line {
    pub(super) fn join(&self, key: LineKey) -> Place<'_> {
        Place { line: self, key, has_moved_up: self.0.lock().entry(key).or_default().clone() }
    }
}

impl Place<'_> {
    pub(super) async fn reach_front(&self) {
        while self.line.0.lock().first_key_value().is_some_and(|(first, _)| *first < self.key) {
            self.has_moved_up.notified().await;
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut places = self.line.0.lock();
        places.remove(&self.key);
        if let Some((_, first)) = places.first_key_value() {
            first.notify_one();
        }
    }
}
