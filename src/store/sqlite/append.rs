//! Adding to a task's log.

use rusqlite::Result;

use super::fields::IndexedFields;
use super::index::TaskRow;
use super::space::Purpose;
use super::sql::Sql;
use super::transaction::WriteTransaction;
use super::unindexed::TaskAtLogEnd;
use super::{log, queries};
use crate::store::{self, Append, Increment, RetryKey, StoreError, integer};
use crate::task::{Lineage, Position, TaskId};

/// A new row of the table `appends`.
struct Addition<'a> {
    task: TaskId,
    position: Position,
    bytes: &'a [u8],
    replaces_after: Option<Position>,
    retry_key: Option<RetryKey>,
    fields: IndexedFields,
    lineage: Option<&'a Lineage>,
}

impl WriteTransaction<'_> {
    pub(super) fn append(&mut self, append: &Append) -> Result<store::Result<()>> {
        let (head, after) = (&append.head, append.after());
        self.settle_task(head.id)?;
        let at_log_end = self.at_log_end(head.id)?;
        if at_log_end.end.position != after {
            return Ok(Err(StoreError::Fenced));
        }
        if let Some(claim) = append.claim {
            let holder = match self.unindexed.keys.get(&claim.key) {
                Some(&holder) => Some(holder),
                None => queries::claimed(self.db, claim.key)?,
            };
            if let Err(claimed) = claim.check(holder) {
                return Ok(Err(claimed));
            }
        }
        if let Some(refusal) = self.tree_refusal(append)? {
            return Ok(Err(StoreError::Tree(refusal)));
        }
        if !self.has_objects(&append.files)? {
            return Ok(Err(StoreError::ObjectGone));
        }
        let purpose = if after == 0 { Purpose::NewWork } else { Purpose::RunningTask };
        if let Err(full) = self.space.spend(append.row.bytes.len(), purpose) {
            return Ok(Err(full));
        }

        let addition = Addition {
            task: head.id,
            position: head.position,
            bytes: &append.row.bytes,
            replaces_after: append.row.replaces_after,
            retry_key: append.claim.map(|claim| claim.key),
            fields: IndexedFields::new(self.classes.id_for(self.db, head)?, head),
            lineage: head.lineage.as_deref().filter(|_| after == 0),
        };
        self.add(&at_log_end, addition)?;
        self.add_to_tree(append)?;
        if let Some(summary) = &append.row.summary {
            self.db.run("INSERT OR REPLACE INTO summaries VALUES (?, ?)", (head.id, summary))?;
        }
        append.files.iter().try_for_each(|file| self.attach(head.id, file))?;

        let notifies = (at_log_end.hooked || append.webhook.is_some()) && append.notifies();
        if notifies || append.webhook.is_some() || append.failure.is_some() {
            self.catch_up()?;
        }
        if let Some(webhook) = &append.webhook {
            self.put_webhook(head.id, webhook, after)?;
        }
        if notifies {
            self.mark_due(head.id)?;
        }
        for task in append.replaced_letters() {
            self.db.run("DELETE FROM dead_letters WHERE task = ? AND webhook IS NULL", [task])?;
        }
        if let Some(failure) = &append.failure {
            self.add_letter(head.id, append.failed_at(), failure, None)?;
        }
        Ok(Ok(()))
    }

    /// Writes an increment as a row of its log. The caller has checked that it begins where the log ends.
    pub(super) fn append_increment(&mut self, Increment { task, events, updated }: &Increment) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let at_log_end = self.at_log_end(*task)?;
        let mut fields = at_log_end.fields.as_deref().ok_or(rusqlite::Error::QueryReturnedNoRows)?.clone();
        fields.updated = updated.unwrap_or(fields.updated);
        let (task, position, bytes) = (*task, events.end, &events.to_row());
        self.add(
            &at_log_end,
            Addition { task, position, bytes, replaces_after: None, retry_key: None, fields, lineage: None },
        )
    }

    /// The task's state after its last append, without its tail. It is the default if there is no such task.
    pub(super) fn at_log_end(&self, task: TaskId) -> Result<TaskAtLogEnd> {
        if let Some(at_log_end) = self.unindexed.log_ends.get(&task) {
            return Ok(at_log_end.clone());
        }
        let end = log::end(self.db, task)?;
        let row = if end.last.is_some() { TaskRow::find(self.db, task)? } else { None };
        Ok(TaskAtLogEnd {
            end,
            hooked: row.as_ref().is_some_and(|row| row.hooked),
            fields: row.map(|row| row.fields.into()),
        })
    }

    fn add(&mut self, at_log_end: &TaskAtLogEnd, addition: Addition) -> Result<()> {
        let Addition { task, position, bytes, replaces_after, retry_key, fields, lineage } = addition;
        self.stale.note_append(task, &fields.context, retry_key);
        let (id, mut previous) = (self.unindexed.newest + 1, at_log_end.end.last);
        if let Some(kept) = replaces_after {
            // Update the segments now and not at the next indexing, or a read that has just begun could be led to a
            // removed append.
            let mut segments = log::Segments::default();
            previous = log::cut_back(self.db, task, previous, kept)?;
            previous.inspect(|previous| segments.add(kept, *previous));
            segments.add(position, id);
            segments.save(self.db, task)?;
        }
        // Write the fields even if they are unchanged, since a removed append may have been the one that changed
        // them.
        let moved =
            (at_log_end.fields.as_deref() != Some(&fields) || replaces_after.is_some()).then_some(&fields);
        let turn = retry_key.map(|_| integer(at_log_end.end.position + 1));
        let row = (id, task, previous, integer(position), retry_key, turn, moved, bytes, lineage);
        self.db.run("INSERT INTO appends VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)", row)?;

        let end = log::LogEnd { position, last: Some(id) };
        self.unindexed.newest = id;
        self.unindexed
            .log_ends
            .insert(task, TaskAtLogEnd { end, fields: Some(fields.into()), hooked: at_log_end.hooked });
        self.unindexed.keys.extend(retry_key.map(|key| (key, task)));
        Ok(())
    }
}
