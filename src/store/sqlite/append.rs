//! Adding to a task's log.

use rusqlite::{Connection, Result};

use super::committer::Batch;
use super::index::{Place, TaskRow};
use super::space::Purpose;
use super::sql::Sql;
use super::unindexed::Tip;
use super::{log, queries};
use crate::store::{self, Append, StoreError, integer};
use crate::task::TaskId;

impl Batch<'_> {
    pub(super) fn append(&mut self, append: &Append) -> Result<store::Result<()>> {
        let (head, after) = (&append.head, append.after());
        let indexed;
        let tip = match self.unindexed.tips.get(&head.id) {
            Some(tip) => tip,
            None => {
                indexed = indexed_tip(self.db, head.id)?;
                &indexed
            }
        };
        if tip.end.position != after {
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
        if !self.has_objects(&append.files)? {
            return Ok(Err(StoreError::ObjectGone));
        }
        let purpose = if after == 0 { Purpose::NewWork } else { Purpose::RunningTask };
        if let Err(full) = self.space.spend(append.row.bytes.len(), purpose) {
            return Ok(Err(full));
        }

        self.stale.add(append);
        let (id, hooked) = (self.unindexed.newest + 1, tip.hooked);
        let place = Place::new(self.shelves.id_for(self.db, head)?, head);
        let mut previous = tip.end.last;
        if let Some(kept) = append.row.replaces_after {
            // Not left to the next indexing, since a read that has just begun must not be led to a removed append.
            let mut stretches = log::Stretches::default();
            previous = log::cut_back(self.db, head.id, previous, kept)?;
            previous.inspect(|previous| stretches.add(kept, *previous));
            stretches.add(head.position, id);
            stretches.save(self.db, head.id)?;
        }
        // A removed append may have moved the task.
        let has_moved = tip.place.as_ref() != Some(&place) || append.row.replaces_after.is_some();
        let (key, turn) = append.claim.map(|claim| (claim.key, integer(after + 1))).unzip();
        let (moved, bytes) = (has_moved.then_some(&place), &append.row.bytes[..]);
        let row = (id, head.id, previous, integer(head.position), key, turn, moved, bytes);
        self.db.run("INSERT INTO appends VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)?;
        if let Some(summary) = &append.row.summary {
            self.db.run("INSERT OR REPLACE INTO summaries VALUES (?, ?)", (head.id, summary))?;
        }
        append.files.iter().try_for_each(|file| self.attach(head.id, file))?;
        let end = log::End { position: head.position, last: Some(id) };
        self.unindexed.newest = id;
        self.unindexed.tips.insert(head.id, Tip { end, place: Some(place), hooked });
        self.unindexed.keys.extend(key.map(|key| (key, head.id)));

        let notifies = (hooked || append.webhook.is_some()) && append.notifies();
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
}

fn indexed_tip(db: &Connection, task: TaskId) -> Result<Tip> {
    let end = log::end(db, task)?;
    let row = if end.last.is_some() { TaskRow::find(db, task)? } else { None };
    Ok(Tip { end, hooked: row.as_ref().is_some_and(|row| row.hooked), place: row.map(|row| row.place) })
}
