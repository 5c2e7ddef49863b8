//! Adding to a task's log.

use rusqlite::{Connection, Result};

use super::committer::Batch;
use super::index::{Place, TaskRow};
use super::sql::Sql;
use super::unindexed::Tip;
use super::{log, queries};
use crate::store::packed::Packed;
use crate::store::{self, Append, StoreError, integer};
use crate::task::TaskId;

impl Batch<'_> {
    pub(super) fn append(&mut self, append: &Append, packed: &Packed) -> Result<store::Result<()>> {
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

        self.stale.add(append);
        let (id, hooked) = (self.unindexed.newest + 1, tip.hooked);
        let place = Place::new(self.shelves.id_for(self.db, head)?, head);
        let moved = (tip.place.as_ref() != Some(&place)).then_some(&place);
        let (key, turn) = append.claim.map(|claim| (claim.key, integer(after + 1))).unzip();
        self.db.run(
            "INSERT INTO appends VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                id,
                head.id,
                tip.end.last,
                integer(head.position),
                key,
                turn,
                moved,
                &packed.outline,
                &packed.artifacts,
            ),
        )?;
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
