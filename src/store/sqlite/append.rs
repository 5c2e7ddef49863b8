//! Adding to a task's log.

use rusqlite::Result;

use super::committer::Batch;
use super::index::{Place, TaskRow};
use super::space::Purpose;
use super::sql::Sql;
use super::unindexed::Tip;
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
    place: Place,
    lineage: Option<&'a Lineage>,
}

impl Batch<'_> {
    pub(super) fn append(&mut self, append: &Append) -> Result<store::Result<()>> {
        let (head, after) = (&append.head, append.after());
        self.settle_task(head.id)?;
        let tip = self.tip(head.id)?;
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
            place: Place::new(self.shelves.id_for(self.db, head)?, head),
            lineage: head.lineage.as_deref().filter(|_| after == 0),
        };
        self.add(&tip, addition)?;
        self.add_to_tree(append)?;
        if let Some(summary) = &append.row.summary {
            self.db.run("INSERT OR REPLACE INTO summaries VALUES (?, ?)", (head.id, summary))?;
        }
        append.files.iter().try_for_each(|file| self.attach(head.id, file))?;

        let notifies = (tip.hooked || append.webhook.is_some()) && append.notifies();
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
        let tip = self.tip(*task)?;
        let mut place = tip.place.as_deref().ok_or(rusqlite::Error::QueryReturnedNoRows)?.clone();
        place.updated = updated.unwrap_or(place.updated);
        let (task, position, bytes) = (*task, events.end, &events.to_row());
        self.add(
            &tip,
            Addition { task, position, bytes, replaces_after: None, retry_key: None, place, lineage: None },
        )
    }

    /// The task's state after its last append, without its tail. It is the default if there is no such task.
    pub(super) fn tip(&self, task: TaskId) -> Result<Tip> {
        if let Some(tip) = self.unindexed.tips.get(&task) {
            return Ok(tip.clone());
        }
        let end = log::end(self.db, task)?;
        let row = if end.last.is_some() { TaskRow::find(self.db, task)? } else { None };
        Ok(Tip {
            end,
            hooked: row.as_ref().is_some_and(|row| row.hooked),
            place: row.map(|row| row.place.into()),
        })
    }

    fn add(&mut self, tip: &Tip, addition: Addition) -> Result<()> {
        let Addition { task, position, bytes, replaces_after, retry_key, place, lineage } = addition;
        self.stale.note_append(task, &place.context, retry_key);
        let (id, mut previous) = (self.unindexed.newest + 1, tip.end.last);
        if let Some(kept) = replaces_after {
            // Update the segments now and not at the next indexing, or a read that has just begun could be led to a
            // removed append.
            let mut stretches = log::Stretches::default();
            previous = log::cut_back(self.db, task, previous, kept)?;
            previous.inspect(|previous| stretches.add(kept, *previous));
            stretches.add(position, id);
            stretches.save(self.db, task)?;
        }
        // Write the fields even if they are unchanged, since a removed append may have been the one that changed
        // them.
        let moved = (tip.place.as_deref() != Some(&place) || replaces_after.is_some()).then_some(&place);
        let turn = retry_key.map(|_| integer(tip.end.position + 1));
        let row = (id, task, previous, integer(position), retry_key, turn, moved, bytes, lineage);
        self.db.run("INSERT INTO appends VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)", row)?;

        let end = log::End { position, last: Some(id) };
        self.unindexed.newest = id;
        self.unindexed.tips.insert(task, Tip { end, place: Some(place.into()), hooked: tip.hooked });
        self.unindexed.keys.extend(retry_key.map(|key| (key, task)));
        Ok(())
    }
}
