//! The backlog: appends that are on disk but not yet in the indexes.
//!
//! An append is durable once its row is. The tables that find it are brought up to date for many
//! appends at once, so a commit writes few pages and a short task is indexed once. A read that would miss
//! something waits for that first.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};

use parking_lot::Mutex;

use super::index::Place;
use super::log::{AppendId, End};
use crate::store::{Append, RetryKey};
use crate::task::TaskId;

/// Bounds how long indexing holds up the next commit, and what a start after a crash has to do.
const CAPACITY: AppendId = 1024;

/// What the writer must know of those appends to judge the next.
#[derive(Default)]
pub(super) struct Unindexed {
    /// The newest append that is indexed. `None` until that is read, and after a failed commit.
    pub after: Option<AppendId>,
    pub newest: AppendId,
    pub tips: HashMap<TaskId, Tip>,
    pub keys: HashMap<RetryKey, TaskId>,
}

/// A task as its last append left it.
#[derive(Default)]
pub(super) struct Tip {
    pub end: End,
    pub place: Option<Place>,
    pub hooked: bool,
}

impl Unindexed {
    pub(super) fn is_empty(&self) -> bool {
        self.after == Some(self.newest)
    }

    pub(super) fn is_full(&self) -> bool {
        self.after.is_some_and(|indexed| self.newest - indexed >= CAPACITY)
    }
}

/// What a read depends on.
#[derive(Clone, Copy, Hash)]
pub(super) enum Topic<'a> {
    Task(TaskId),
    Context(&'a str),
    Key(RetryKey),
    AllTasks,
}

/// The topics that the indexes are behind on, by their hashes: a collision only makes a read wait.
///
/// `None` stands for all, until the backlog that a crash may have left is indexed.
#[derive(Default)]
pub(super) struct Stale(Mutex<Option<HashSet<u64>>>);

impl Stale {
    pub(super) fn add(&self, Append { head, claim, .. }: &Append) {
        let Some(stale) = &mut *self.0.lock() else { return };
        let topics = [Topic::Task(head.id), Topic::Context(&head.context_id), Topic::AllTasks];
        for topic in topics.into_iter().chain(claim.map(|claim| Topic::Key(claim.key))) {
            stale.insert(stale.hasher().hash_one(topic));
        }
    }

    pub(super) fn includes(&self, topic: Topic) -> bool {
        self.0.lock().as_ref().is_none_or(|stale| stale.contains(&stale.hasher().hash_one(topic)))
    }

    pub(super) fn clear(&self) {
        self.0.lock().get_or_insert_default().clear();
    }
}
