//! The writer's open transaction. Each file adds the methods for its own tables.

use rusqlite::Connection;

use super::classes::TaskClasses;
use super::space::Space;
use super::stale::{Stale, TailChange, TailTopics};
use super::unindexed::Unindexed;
use crate::store::journal::{self, EntryId};

/// The open transaction. A write that is refused has changed nothing yet, so no savepoints are needed.
pub(super) struct WriteTransaction<'a> {
    pub db: &'a Connection,
    pub classes: &'a mut TaskClasses,
    pub unindexed: &'a mut Unindexed,
    pub journal: &'a mut Journal,
    pub entry: Option<NewEntry>,
    pub stale: &'a Stale,
    /// Applied to `stale` after the commit.
    pub tail_changes: Vec<TailChange>,
    pub space: &'a mut Space,
    /// Whether it has indexed the backlog. If so, it indexes again before the commit, so that no topic stays stale.
    pub has_caught_up: bool,
    /// Receivers to wake after the commit.
    pub woken: Vec<String>,
    pub empties_log: bool,
}

pub(super) type Journal = journal::Journal<TailTopics>;

/// The entry that the open transaction will write.
pub(super) struct NewEntry {
    pub id: EntryId,
    pub content: Vec<u8>,
}
