//! Removing tasks with all that belongs to them.

use std::collections::BTreeSet;

use rusqlite::Result;

use super::committer::Batch;
use super::index::TaskRow;
use super::shelves::count_in_context;
use super::sql::{Sql, value};
use super::{log, queries};
use crate::store::{Head, Selection, integer};
use crate::task::{Position, TaskId};

/// Each append is erased by itself while all writes wait, so one erasure stops after about this many events.
const EVENTS: Position = 8192;

pub(super) const OF_CALLER: &str =
    "SELECT t.id FROM shelves s CROSS JOIN tasks t ON t.shelf = s.id WHERE s.caller = ? LIMIT ?";

pub(super) const IDLE: &str = "SELECT t.id FROM shelves s CROSS JOIN tasks t ON t.shelf = s.id
    WHERE s.agent = ?1 AND NOT s.active AND t.updated < ?2 AND t.renewed < ?2
        AND NOT EXISTS (SELECT 1 FROM webhooks w WHERE w.task = t.id AND w.due IS NOT NULL)
        AND NOT EXISTS (SELECT 1 FROM dead_letters d WHERE d.task = t.id AND d.at >= ?2)
    LIMIT ?3";

impl Batch<'_> {
    pub(super) fn erase(&mut self, selection: &Selection, limit: usize) -> Result<Vec<Head>> {
        let limit = integer(limit);
        let selected = match selection {
            Selection::Task(id) => {
                self.db.all("SELECT id FROM tasks WHERE id = ? LIMIT ?", (id, limit), value)
            }
            Selection::Caller(caller) => self.db.all(OF_CALLER, (caller, limit), value),
            Selection::Idle { agent, before } => self.db.all(IDLE, (agent, before, limit), value),
        }?;
        let (mut tasks, mut shelves, mut events) = (Vec::new(), BTreeSet::new(), 0);
        for task in selected {
            if events < EVENTS
                && let Some(row) = TaskRow::find(self.db, task)?
                && let Some(head) = queries::head(self.db, task)?
            {
                events += head.position;
                tasks.push(head);
                self.remove(task, &row)?;
                shelves.insert(row.place.shelf);
            }
        }
        if !shelves.is_empty() {
            self.shelves.tidy(self.db, shelves)?;
        }
        Ok(tasks)
    }

    fn remove(&mut self, task: TaskId, row: &TaskRow) -> Result<()> {
        for key in log::erase(self.db, task)? {
            // A key that a later attempt took over is that attempt's to erase.
            self.db.run("DELETE FROM retry_keys WHERE key = ? AND task = ?", (key, task))?;
        }
        self.db.run("DELETE FROM dead_letters WHERE task = ?", [task])?;
        if row.hooked {
            self.db.run("DELETE FROM webhooks WHERE task = ?", [task])?;
        }
        if row.counted {
            count_in_context(self.db, &row.place.context, row.place.shelf, -1)?;
        }
        self.shelves.count(row.place.shelf, -1);
        self.db.run("DELETE FROM tasks WHERE id = ?", [task]).map(drop)
    }
}
