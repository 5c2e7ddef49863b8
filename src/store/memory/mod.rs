//! A store that forgets everything when the process ends, and its oldest tasks when it is full.

mod counts;
mod index;
mod letters;
mod objects;
mod registry;
mod tables;
mod tasks;
#[cfg(test)]
mod tests;
mod trees;
mod webhooks;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::outbox::Wakeups;
use super::{CursorId, DeadLetter, DocumentKind, Head, LetterId, ObjectId, RetryKey, Row};
use crate::protocol::FileDigest;
use crate::task::{Millis, TaskId};

/// In bytes.
const MEMORY_CAPACITY: usize = 256 << 20;

pub(crate) struct Memory {
    state: Mutex<MemoryState>,
    wakeups: Arc<Wakeups>,
}

#[derive(Default)]
struct MemoryState {
    capacity: usize,
    weight: usize,
    tasks: HashMap<TaskId, Box<StoredTask>>,
    index: index::Index,
    trees: tables::TreeTable,
    retry_keys: HashMap<RetryKey, TaskId>,
    documents: HashMap<(DocumentKind, String), Vec<u8>>,
    entries: tables::EntryTable,
    counts: tables::CountTables,
    objects: tables::ObjectTable,
    hooks: HashMap<CursorId, tables::StoredWebhook>,
    /// The webhooks that are due, by receiver.
    queues: BTreeMap<String, BTreeSet<(Millis, CursorId)>>,
    letters: BTreeMap<LetterId, DeadLetter>,
    last_cursor: CursorId,
    last_letter: LetterId,
    wakeups: Arc<Wakeups>,
}

struct StoredTask {
    head: Head,
    log: Vec<Row>,
    summary: Option<Vec<u8>>,
    files: HashMap<FileDigest, ObjectId>,
    weight: usize,
    retry_keys: Vec<RetryKey>,
    hooks: BTreeMap<String, CursorId>,
    letters: Vec<LetterId>,
}

impl Memory {
    pub(crate) fn new() -> Self {
        Self::with_capacity(MEMORY_CAPACITY)
    }

    fn with_capacity(capacity: usize) -> Self {
        let state = MemoryState { capacity, ..MemoryState::default() };
        Self { wakeups: state.wakeups.clone(), state: Mutex::new(state) }
    }
}
