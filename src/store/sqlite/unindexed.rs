//! The backlog: appends that are on disk but not yet in the indexes.
//!
//! An append is durable once its row is. Under load the tables that find it are brought up to date for many
//! appends at once, so a commit writes few pages and a short task is indexed once. A read that would miss
//! something waits for that first.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;

use super::index::Place;
use super::log::{AppendId, End};
use crate::store::{Append, Attempt, RetryKey};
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
    pub keys: HashMap<RetryKey, Attempt>,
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
#[derive(Default)]
pub(super) struct Stale {
    topics: Mutex<HashSet<u64>>,
    clearings: AtomicU64,
}

impl Stale {
    pub(super) fn add(&self, Append { head, claim, .. }: &Append) {
        let topics = [Topic::Task(head.id), Topic::Context(&head.context_id), Topic::AllTasks];
        let mut stale = self.topics.lock();
        for topic in topics.into_iter().chain(claim.map(|claim| Topic::Key(claim.key))) {
            let hash = stale.hasher().hash_one(topic);
            stale.insert(hash);
        }
    }

    pub(super) fn includes(&self, topic: Topic) -> bool {
        let stale = self.topics.lock();
        stale.contains(&stale.hasher().hash_one(topic))
    }

    pub(super) fn clear(&self) {
        self.topics.lock().clear();
        self.clearings.fetch_add(1, SeqCst);
    }

    pub(super) fn clearings(&self) -> u64 {
        self.clearings.load(SeqCst)
    }
}
