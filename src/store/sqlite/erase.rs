//! Removing tasks with all that belongs to them.

use std::collections::BTreeSet;

use rusqlite::Result;

use super::classes::count_in_context;
use super::index::TaskRow;
use super::log::AppendId;
use super::sql::{Sql, pair, value};
use super::transaction::WriteTransaction;
use super::{log, queries};
use crate::store::{Head, RetryKey, Selection, integer};
use crate::task::TaskId;

/// About how many bytes one write removes. All other writes wait for it, and the write-ahead log grows by as much.
pub(super) const ERASED_SIZE: usize = 1 << 20;

/// What removing a row costs beside its content.
const ROW_COST: usize = 256;

pub(super) const OF_CALLER: &str = "SELECT id FROM tasks WHERE user = ?1
    UNION ALL SELECT t.id FROM shelves s CROSS JOIN tasks t ON t.shelf = s.id WHERE s.caller = ?1 LIMIT ?2";

pub(super) const IDLE: &str = "SELECT t.id FROM shelves s CROSS JOIN tasks t ON t.shelf = s.id
    WHERE s.agent = ?1 AND NOT s.active AND t.updated < ?2 AND t.renewed < ?2
        AND NOT EXISTS (SELECT 1 FROM webhooks w WHERE w.task = t.id AND w.due IS NOT NULL)
        AND NOT EXISTS (SELECT 1 FROM dead_letters d WHERE d.task = t.id AND d.at >= ?2)
    LIMIT ?3";

impl WriteTransaction<'_> {
    pub(super) fn erase(&mut self, selection: &Selection, limit: usize) -> Result<Vec<Head>> {
        let most = integer(limit);
        let selected = match selection {
            Selection::Task(id) => self.descendants_first([*id].into_iter().take(limit).collect(), limit),
            Selection::Caller(caller) => {
                self.descendants_first(self.db.all(OF_CALLER, (caller, most), value)?, limit)
            }
            Selection::Idle { agent, before } => self.db.all(IDLE, (agent, before, most), value),
        }?;
        // The journal may hold tokens of these tasks, which must be erased too. It never holds those of an expired
        // task.
        if !selected.is_empty() && selection.is_on_request() {
            self.empty_journal()?;
            self.catch_up()?;
        }
        let (mut tasks, mut classes, mut allowance) = (Vec::new(), BTreeSet::new(), ERASED_SIZE);
        for task in selected {
            if allowance > 0
                && let Some(row) = TaskRow::find(self.db, task)?
                && let Some(head) = queries::head(self.db, task)?
            {
                self.remove_content(task, log::end(self.db, task)?.last, &mut allowance)?;
                self.remove(task, &row)?;
                self.remove_from_tree(&head)?;
                if selection.is_on_request() && head.is_unfinished() {
                    self.db.run("INSERT OR IGNORE INTO erased_unfinished VALUES (?)", [task])?;
                }
                classes.insert(row.fields.class);
                tasks.push(head);
            }
        }
        if !classes.is_empty() {
            self.classes.drop_empty(self.db, classes)?;
        }
        Ok(tasks)
    }

    /// Returns whether there was anything to do.
    pub(super) fn finish_erasing(&mut self) -> Result<bool> {
        let Some((task, last)) = self.db.one("SELECT task, last FROM erased LIMIT 1", [], pair)? else {
            return Ok(false);
        };
        self.db.run("DELETE FROM erased WHERE task = ?", [task])?;
        self.remove_content(task, last, &mut { ERASED_SIZE }).map(|()| true)
    }

    /// Removes the log from `last` backwards, and then the files. What exceeds `allowance` is recorded in `erased`
    /// for later.
    fn remove_content(&self, task: TaskId, mut last: Option<AppendId>, allowance: &mut usize) -> Result<()> {
        let link = "SELECT previous, retry_key, length(outline) + coalesce(length(artifacts), 0) FROM appends WHERE id = ?";
        while let Some(id) = last.filter(|_| *allowance > 0) {
            let row = self.db.one(link, [id], |row| row.try_into())?;
            let (previous, key, size): (_, Option<RetryKey>, u32) = row.unwrap_or_default();
            self.db.run("DELETE FROM appends WHERE id = ?", [id])?;
            if key.is_some() {
                // A key that a later attempt took over is that attempt's to erase.
                self.db.run("DELETE FROM retry_keys WHERE key = ? AND task = ?", (key, task))?;
            }
            (last, *allowance) = (previous, allowance.saturating_sub(ROW_COST + size as usize));
        }
        *allowance = allowance.saturating_sub(ROW_COST * self.detach(task, allowance.div_ceil(ROW_COST))?);
        if *allowance == 0 {
            self.db.run("INSERT INTO erased VALUES (?, ?)", (task, last))?;
        }
        Ok(())
    }

    fn remove(&mut self, task: TaskId, row: &TaskRow) -> Result<()> {
        self.db.run("DELETE FROM stretches WHERE task = ?", [task])?;
        self.db.run("DELETE FROM summaries WHERE task = ?", [task])?;
        self.db.run("DELETE FROM dead_letters WHERE task = ?", [task])?;
        if row.hooked {
            self.db.run("DELETE FROM webhooks WHERE task = ?", [task])?;
        }
        if row.counted {
            count_in_context(self.db, &row.fields.context, row.fields.class, -1)?;
        }
        self.classes.count(row.fields.class, -1);
        self.db.run("DELETE FROM tasks WHERE id = ?", [task]).map(drop)
    }
}
