//! A store that forgets everything when the process ends, and its oldest tasks when it is full.

mod counts;
mod index;
mod letters;
mod objects;
mod registry;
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
const CAPACITY: usize = 256 << 20;

pub(crate) struct Memory {
    state: Mutex<State>,
    wakeups: Arc<Wakeups>,
}

#[derive(Default)]
struct State {
    capacity: usize,
    weight: usize,
    tasks: HashMap<TaskId, Box<Stored>>,
    index: index::Index,
    trees: trees::TreeTable,
    retry_keys: HashMap<RetryKey, TaskId>,
    documents: HashMap<(DocumentKind, String), Vec<u8>>,
    entries: registry::EntryTable,
    counts: counts::CountTables,
    objects: objects::ObjectTable,
    hooks: HashMap<CursorId, webhooks::Hook>,
    /// The webhooks that are due, by receiver.
    queues: BTreeMap<String, BTreeSet<(Millis, CursorId)>>,
    letters: BTreeMap<LetterId, DeadLetter>,
    last_cursor: CursorId,
    last_letter: LetterId,
    wakeups: Arc<Wakeups>,
}

struct Stored {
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
        Self::with_capacity(CAPACITY)
    }

    fn with_capacity(capacity: usize) -> Self {
        let state = State { capacity, ..State::default() };
        Self { wakeups: state.wakeups.clone(), state: Mutex::new(state) }
    }
}
