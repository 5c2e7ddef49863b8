//! Assigns tasks to classes, and counts the tasks in each class and in each shared context.
//!
//! A *class* is all tasks that have the same agent, caller, state and flags. In SQL it is called a shelf: the table
//! is `shelves`, and a task's column is `shelf`.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Connection, Result, params};

use super::sql::{Sql, value};
use crate::store::Head;
use crate::task::Owner;

pub(super) type ClassId = i64;

/// How many class ids are cached before the cache is cleared.
const CACHED_IDS: usize = 16_384;

/// The writer's view of the `shelves` table.
#[derive(Default)]
pub(super) struct TaskClasses {
    ids: HashMap<(Owner, i32, [bool; 3]), ClassId>,
    /// Changes to the counts that this transaction has yet to write. Most tasks of a batch share a few classes.
    changes: BTreeMap<ClassId, i64>,
}

impl TaskClasses {
    pub(super) fn id_for(&mut self, db: &Connection, head: &Head) -> Result<ClassId> {
        let (state, linked) = (i32::from(head.state), !head.link.context_id.is_empty());
        let key = (head.owner.clone(), state, [head.listed, head.active, linked]);
        if let Some(&id) = self.ids.get(&key) {
            return Ok(id);
        }
        let find_or_add = "INSERT INTO shelves (agent, caller, state, listed, active, linked)
            VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET tasks = tasks RETURNING id";
        let class = params![head.owner.agent, head.owner.caller, state, head.listed, head.active, linked];
        let id = db.prepare_cached(find_or_add)?.query_row(class, value)?;
        if self.ids.len() >= CACHED_IDS {
            self.ids.clear();
        }
        self.ids.insert(key, id);
        Ok(id)
    }

    pub(super) fn count(&mut self, class: ClassId, change: i64) {
        *self.changes.entry(class).or_default() += change;
    }

    pub(super) fn save_counts(&mut self, db: &Connection) -> Result<()> {
        for (class, change) in std::mem::take(&mut self.changes) {
            if change != 0 {
                db.run("UPDATE OR FAIL shelves SET tasks = tasks + ? WHERE id = ?", (change, class))?;
            }
        }
        Ok(())
    }

    /// Drops the empty classes of the owners of `classes`, so that a caller's name is erased with its last task.
    pub(super) fn drop_empty(
        &mut self,
        db: &Connection,
        classes: impl IntoIterator<Item = ClassId>,
    ) -> Result<()> {
        self.save_counts(db)?;
        self.ids.clear();
        let drop_empty = "DELETE FROM shelves
            WHERE tasks = 0 AND (agent, caller) = (SELECT agent, caller FROM shelves WHERE id = ?)";
        classes.into_iter().try_for_each(|class| db.run(drop_empty, [class]).map(drop))
    }
}

pub(super) fn count_in_context(db: &Connection, context: &str, class: ClassId, change: i64) -> Result<()> {
    let add = "INSERT INTO context_counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET tasks = tasks + ?3";
    db.run(add, (context, class, change))?;
    if change < 0 {
        db.run("DELETE FROM context_counts WHERE context = ? AND shelf = ? AND tasks = 0", (context, class))?;
    }
    Ok(())
}
