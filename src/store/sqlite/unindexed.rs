//! The backlog: appends that are on disk but not yet in the indexes.
//!
//! An append is durable once its row is. The tables that find it are brought up to date for many
//! appends at once, so a commit writes few pages and a short task is indexed once. A read that would miss
//! something waits for that first.

use std::collections::HashMap;
use std::sync::Arc;

use super::fields::IndexedFields;
use super::log::{AppendId, LogEnd};
use crate::store::RetryKey;
use crate::task::TaskId;

/// The most appends in the backlog. It bounds how long indexing delays the next commit, and the work after a crash.
const MAX_BACKLOG: AppendId = 1024;

/// What the writer must know about the unindexed appends to validate the next one.
#[derive(Default)]
pub(super) struct Unindexed {
    /// The newest append that is indexed. `None` until that is read, and after a failed commit.
    pub after: Option<AppendId>,
    pub newest: AppendId,
    pub log_ends: HashMap<TaskId, TaskAtLogEnd>,
    pub keys: HashMap<RetryKey, TaskId>,
}

/// A task as its last append left it.
#[derive(Clone, Default)]
pub(super) struct TaskAtLogEnd {
    pub end: LogEnd,
    pub fields: Option<Arc<IndexedFields>>,
    pub hooked: bool,
}

impl Unindexed {
    pub(super) fn is_empty(&self) -> bool {
        self.after == Some(self.newest)
    }

    pub(super) fn is_full(&self) -> bool {
        self.after.is_some_and(|indexed| self.newest - indexed >= MAX_BACKLOG)
    }
}
