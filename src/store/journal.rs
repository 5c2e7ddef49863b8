//! Writes all the tokens of one commit as one row.
//!
//! A row in a task's log costs several index updates, and a token's row is soon replaced. So the
//! [increments](Increment) of all tasks go into a *journal*, where each commit writes one *entry*. That cut a
//! token's cost from 49 to 40 µs, and its cost in PostgreSQL from 22 to 8 µs.
//!
//! The events of a task that are only in the journal are its *tail*. *Settling* a tail writes it as a row of the
//! task's log. That happens before any other append to the task, and after a few seconds at most. The entries can
//! then be deleted.
//!
//! The writer keeps the tails in memory, so it reads the journal only after a crash or a failed commit.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Increment;
use super::rows::RecordRun;
use crate::task::{Position, TaskId};

/// How long an entry may be kept. A usual stream fills the 128 rows that the encoder merges sooner, and that append
/// settles its tail anyway.
const ENTRY_LIFETIME: Duration = Duration::from_secs(3);

const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

/// Microseconds since the gateway started, so an id gives both an entry's order and its age.
pub(super) type EntryId = i64;

pub(super) struct Journal<T = ()> {
    pub tails: HashMap<TaskId, Tail<T>>,
    started: Instant,
    last_id: EntryId,
    newest_entry: EntryId,
    /// Entries below this have been deleted.
    swept_to: EntryId,
    next_sweep: Instant,
}

pub(super) struct Tail<T = ()> {
    /// All of its increments, joined into one. It starts with no events.
    pub joined: Increment,
    /// The first entry that may hold part of it.
    pub since: EntryId,
    /// Data that the back end keeps with it.
    pub extra: T,
}

impl<T> Default for Journal<T> {
    fn default() -> Self {
        let started = Instant::now();
        Self { tails: HashMap::new(), started, last_id: 0, newest_entry: 0, swept_to: 1, next_sweep: started }
    }
}

impl<T> Journal<T> {
    /// An id that is higher than any so far.
    pub(super) fn next_id(&mut self) -> EntryId {
        self.last_id = self.id_at(Instant::now()).max(self.last_id + 1).max(self.swept_to);
        self.last_id
    }

    /// Like [`next_id`](Self::next_id), for an entry, which must later be deleted by a sweep.
    pub(super) fn new_entry(&mut self) -> EntryId {
        self.newest_entry = self.next_id();
        self.newest_entry
    }

    /// When to call [`sweep`](Self::sweep). `None` while there are no entries.
    pub(super) fn sweep_due(&self) -> Option<Instant> {
        (self.newest_entry >= self.swept_to).then_some(self.next_sweep)
    }

    /// Starts a sweep. Returns the id below which entries are to be deleted, and the tails to settle first.
    pub(super) fn sweep(&mut self) -> (EntryId, Vec<Tail<T>>) {
        let below = self.id_at(Instant::now()) - ENTRY_LIFETIME.as_micros() as EntryId;
        (below, self.tails.extract_if(|_, tail| tail.since < below).map(|(_, tail)| tail).collect())
    }

    /// Ends a sweep. `below` is the id under which no entry is left, or `None` if the sweep failed.
    pub(super) fn note_swept(&mut self, below: Option<EntryId>) {
        self.swept_to = self.swept_to.max(below.unwrap_or(0));
        self.next_sweep = Instant::now() + SWEEP_INTERVAL;
    }

    fn id_at(&self, time: Instant) -> EntryId {
        (time - self.started).as_micros() as EntryId
    }
}

impl<T> Tail<T> {
    pub(super) fn new(task: TaskId, log_end: Position, since: EntryId, extra: T) -> Self {
        Self { joined: Increment { task, events: RecordRun::empty_at(log_end), updated: None }, since, extra }
    }

    pub(super) fn is_followed_by(&self, increment: &Increment) -> bool {
        self.joined.events.end == increment.events.after
    }

    pub(super) fn add(&mut self, increment: &Increment) {
        self.joined.events.add(&increment.events);
        self.joined.updated = increment.updated.or(self.joined.updated);
    }
}
