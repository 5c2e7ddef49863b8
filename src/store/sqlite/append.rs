//! Adding to a task's log.

use rusqlite::{Connection, Result, params};

use super::shelves::{ShelfId, count_in_context};
use super::sql::{Sql, to_json, value};
use super::writer::Batch;
use crate::store::{self, Append, Attempt, Claim, Head, StoreError, integer};
use crate::task::{Millis, Position, TaskId};

/// Each task has this many keys of `appends` to itself, so its log is in one place and needs no index.
pub(super) const LOG_SPAN: i64 = 1 << 24;

pub(super) const OTHER_IN_CONTEXT: &str = "SELECT id FROM tasks WHERE context = ? LIMIT 1";

/// What the writer needs to know of a stored task.
pub(super) struct TaskRow {
    pub log: i64,
    pub position: Position,
    pub shelf: ShelfId,
    pub updated: Millis,
    pub counted: bool,
    pub hooked: bool,
}

impl TaskRow {
    pub(super) fn find(db: &Connection, task: TaskId) -> Result<Option<Self>> {
        db.one(
            "SELECT log, position, shelf, updated, counted, hooked FROM tasks WHERE id = ?",
            [task],
            |row| {
                let (log, position, shelf, updated, counted, hooked): (_, u32, _, _, _, _) =
                    row.try_into()?;
                Ok(Self { log, position: position.into(), shelf, updated, counted, hooked })
            },
        )
    }
}

/// The events as they are stored.
pub(super) fn encode(append: &Append) -> store::Result<String> {
    if integer(append.head.position) >= LOG_SPAN {
        return Err(StoreError::Unavailable(format!("a task's log holds fewer than {LOG_SPAN} events")));
    }
    Ok(to_json(&append.events)?)
}

impl Batch<'_> {
    pub(super) fn append(&mut self, append: &Append, json: &str) -> Result<store::Result<()>> {
        let (head, after) = (&append.head, append.after());
        let row = TaskRow::find(self.db, head.id)?;
        if row.as_ref().map_or(0, |row| row.position) != after {
            return Ok(Err(StoreError::Fenced));
        }
        if let Some(claim) = append.claim
            && let Err(claimed) = self.claim(claim, Attempt { task: head.id, turn: after + 1 })?
        {
            return Ok(Err(claimed));
        }
        let log = match &row {
            Some(row) => self.update_task(row, head).map(|()| row.log)?,
            None => self.insert_task(head)?,
        };
        let retry_key = append.claim.map(|claim| claim.key);
        self.db
            .run("INSERT INTO appends VALUES (?, ?, ?)", (log + integer(head.position), retry_key, json))?;
        if let Some(webhook) = &append.webhook {
            self.put_webhook(head.id, webhook, after)?;
        }
        if (append.webhook.is_some() || row.is_some_and(|row| row.hooked)) && append.notifies() {
            self.mark_due(head.id)?;
        }
        if let Some(failure) = &append.failure {
            self.add_letter(head.id, head.updated, failure, None)?;
        }
        Ok(Ok(()))
    }

    /// Changes nothing if it refuses.
    fn claim(&self, claim: Claim, attempt: Attempt) -> Result<store::Result<()>> {
        let entry = (claim.key, attempt.task, integer(attempt.turn));
        if self.db.run("INSERT OR IGNORE INTO retry_keys VALUES (?, ?, ?)", entry)? == 1 {
            return Ok(Ok(()));
        }
        let verdict = claim.check(super::queries::claimed(self.db, claim.key)?);
        if verdict.is_ok() {
            self.db.run("UPDATE retry_keys SET task = ?2, turn = ?3 WHERE key = ?1", entry)?;
        }
        Ok(verdict)
    }

    /// Returns the new task's `log`.
    fn insert_task(&mut self, head: &Head) -> Result<i64> {
        let last_log = match self.last_log {
            Some(log) => log,
            None => self.db.one("SELECT id FROM appends ORDER BY id DESC LIMIT 1", [], value)?.unwrap_or(0),
        };
        let log = *self.last_log.insert((last_log / LOG_SPAN + 1) * LOG_SPAN);
        let shelf = self.shelves.id_for(self.db, head)?;
        self.shelves.count(shelf, 1);
        let Head { id, context_id, position, updated, link, .. } = head;
        let counted = self.join_context(context_id, shelf)?;
        self.db.run(
            "INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
            (
                id,
                log,
                integer(*position),
                shelf,
                updated,
                context_id,
                &link.task_id,
                &link.context_id,
                &link.endpoint,
                counted,
            ),
        )?;
        Ok(log)
    }

    /// Counts a new task in its context if it is not the first there, and says whether it did.
    fn join_context(&self, context: &str, shelf: ShelfId) -> Result<bool> {
        let Some(other) = self.db.one(OTHER_IN_CONTEXT, [context], value::<TaskId>)? else {
            return Ok(false);
        };
        if let Some(first) = TaskRow::find(self.db, other)?.filter(|other| !other.counted) {
            self.db.run("UPDATE tasks SET counted = 1 WHERE id = ?", [other])?;
            count_in_context(self.db, context, first.shelf, 1)?;
        }
        count_in_context(self.db, context, shelf, 1)?;
        Ok(true)
    }

    fn update_task(&mut self, row: &TaskRow, head: &Head) -> Result<()> {
        let Head { id, context_id, updated, link, .. } = head;
        let (position, shelf) = (integer(head.position), self.shelves.id_for(self.db, head)?);
        if (shelf, *updated) == (row.shelf, row.updated) {
            // SQLite rewrites the index entries of every column that is set, changed or not.
            let advance =
                "UPDATE tasks SET position = ?, agent_task = ?, agent_context = ?, endpoint = ? WHERE id = ?";
            return self
                .db
                .run(advance, (position, &link.task_id, &link.context_id, &link.endpoint, id))
                .map(drop);
        }
        self.db.run(
            "UPDATE tasks SET position = ?, agent_task = ?, agent_context = ?, endpoint = ?,
                shelf = ?, updated = ? WHERE id = ?",
            params![position, link.task_id, link.context_id, link.endpoint, shelf, updated, id],
        )?;
        if shelf != row.shelf {
            for (shelf, change) in [(row.shelf, -1), (shelf, 1)] {
                self.shelves.count(shelf, change);
                if row.counted {
                    count_in_context(self.db, context_id, shelf, change)?;
                }
            }
        }
        Ok(())
    }
}
