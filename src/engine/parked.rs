//! Keeps the records of long conversations between their turns, so that a turn need not read all before it.
//!
//! Nothing depends on this: what is not here, or is out of date, is read from the store.

use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use crate::store::Head;
use crate::task::{Fold, Position, TaskId, TaskRecord};

/// A log of fewer events is read in less time than a turn takes anyway.
const LONG_LOG: Position = 16;

/// In the tasks' sizes. A record takes about twice that.
const CAPACITY: u64 = 16 << 20;

pub(super) struct ParkedTaskCache(Mutex<Cache<TaskId, Arc<TaskRecord>, ByWeight>>);

struct ByWeight;

impl Weighter<TaskId, Arc<TaskRecord>> for ByWeight {
    fn weight(&self, _: &TaskId, record: &Arc<TaskRecord>) -> u64 {
        record.size().memory as u64
    }
}

impl Default for ParkedTaskCache {
    fn default() -> Self {
        Self(Mutex::new(Cache::with_weighter(CAPACITY, ByWeight)))
    }
}

impl ParkedTaskCache {
    /// All of the record's log must be stored.
    pub(super) fn keep(&self, record: TaskRecord) {
        if record.position() >= LONG_LOG && record.state().is_interrupted() {
            self.0.lock().insert(record.id, record.into());
        }
    }

    /// The record of the log that ends at `head`.
    pub(super) fn take(&self, head: &Head) -> Option<TaskRecord> {
        let (_, record) = self.0.lock().remove(&head.id)?;
        Arc::into_inner(record).filter(|record| record.position() == head.position)
    }

    /// The task as of `head`.
    pub(super) fn task(&self, head: &Head) -> Option<Fold> {
        let record = self.0.lock().get(&head.id).cloned()?;
        (record.position() == head.position).then(|| record.task.clone())
    }

    pub(super) fn remove(&self, task: TaskId) {
        self.0.lock().remove(&task);
    }
}
