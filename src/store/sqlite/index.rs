//! Brings the tables that find tasks up to date with `appends`, from which all of them follow.
//!
//! A statement with triggers says `OR FAIL`. Otherwise SQLite would copy each page that it changes, to be able to undo
//! that statement alone, and here any error undoes the whole transaction.

use std::collections::BTreeMap;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Result, ToSql, params};

use super::committer::Batch;
use super::log::{self, AppendId};
use super::shelves::{ShelfId, count_in_context};
use super::sql::{Sql, value};
use crate::store::rows::cbor;
use crate::store::{Head, RetryKey, TreePath};
use crate::task::{Lineage, Link, MessageIds, Millis, Session, TaskId};

pub(super) const OTHER_IN_CONTEXT: &str = "SELECT id FROM tasks WHERE context = ? LIMIT 1";

/// What a task is found by.
#[derive(Clone, PartialEq)]
pub(super) struct Place {
    pub shelf: ShelfId,
    pub updated: Millis,
    pub context: String,
    link: Link,
    queued: Option<Millis>,
    renewed: Millis,
    pub delegation_closed: bool,
    message_ids: MessageIds,
}

impl Place {
    pub(super) fn new(shelf: ShelfId, head: &Head) -> Self {
        let Head { updated, queued_since: queued, renewed, delegation_closed, .. } = *head;
        let (context, link, message_ids) =
            (head.context_id.clone(), head.link.clone(), head.message_ids.clone());
        Self { shelf, updated, context, link, queued, renewed, delegation_closed, message_ids }
    }
}

impl ToSql for Place {
    fn to_sql(&self, column: Assign) -> Result<()> {
        let Self { shelf, updated, context, link, queued, renewed, delegation_closed, message_ids } = self;
        let Link { task_id, context_id, endpoint, session } = link;
        let fields = (
            shelf,
            updated,
            context,
            task_id,
            context_id,
            endpoint,
            queued,
            renewed,
            session,
            delegation_closed,
            message_ids.as_column(),
        );
        cbor::encode(&fields, 256).to_sql(column)
    }
}

impl FromSql for Place {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let bytes = value.as_blob()?;
        // Format 1 wrote only the first six.
        let first_six = |_| {
            cbor::decode(bytes).map(|(a, b, c, d, e, f)| {
                (a, b, c, d, e, f, None, 0, Session::default(), false, String::new())
            })
        };
        let (
            shelf,
            updated,
            context,
            task_id,
            context_id,
            endpoint,
            queued,
            renewed,
            session,
            delegation_closed,
            message_ids,
        ) = cbor::decode(bytes).or_else(first_six).map_err(FromSqlError::other)?;
        let link = Link { task_id, context_id, endpoint, session };
        let message_ids = MessageIds::from(&*message_ids);
        Ok(Self { shelf, updated, context, link, queued, renewed, delegation_closed, message_ids })
    }
}

/// What the writer needs to know of an indexed task.
pub(super) struct TaskRow {
    pub place: Place,
    pub counted: bool,
    pub hooked: bool,
}

impl TaskRow {
    pub(super) fn find(db: &Connection, task: TaskId) -> Result<Option<Self>> {
        let find = "SELECT shelf, updated, context, agent_task, agent_context, endpoint, session,
            queued, renewed, delegation_closed, counted, hooked, message_ids FROM tasks WHERE id = ?";
        db.one(find, [task], |row| {
            let session = Session::from_column(row.get::<_, Option<String>>(6)?.as_deref());
            let place = Place {
                shelf: row.get(0)?,
                updated: row.get(1)?,
                context: row.get(2)?,
                link: Link { task_id: row.get(3)?, context_id: row.get(4)?, endpoint: row.get(5)?, session },
                queued: row.get(7)?,
                renewed: row.get(8)?,
                delegation_closed: row.get(9)?,
                message_ids: row.get_ref(12)?.as_str()?.into(),
            };
            Ok(Self { place, counted: row.get(10)?, hooked: row.get(11)? })
        })
    }
}

/// What the backlog has done to one task.
#[derive(Default)]
struct Change {
    is_new: bool,
    lineage: Option<Lineage>,
    place: Option<Place>,
    stretches: log::Stretches,
}

impl Batch<'_> {
    /// Indexes the whole backlog. It reads it from the file, so it is also all the recovery that a crash needs.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        self.has_caught_up = true;
        if self.unindexed.is_empty() {
            return Ok(());
        }
        let db = self.db;
        let indexed: AppendId = db.one("SELECT up_to FROM indexed", [], value)?.unwrap_or(0);
        let (mut newest, mut changes) = (indexed, BTreeMap::<TaskId, Change>::new());
        let mut backlog = db.prepare_cached(
            "SELECT id, task, previous IS NULL, position, retry_key, turn, place, lineage
            FROM appends WHERE id > ? ORDER BY id",
        )?;
        let mut rows = backlog.query([indexed])?;
        while let Some(row) = rows.next()? {
            let (id, task, is_first, position): (_, _, bool, u32) =
                (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            let (key, turn): (Option<RetryKey>, Option<i64>) = (row.get(4)?, row.get(5)?);
            if key.is_some() {
                db.run("INSERT OR REPLACE INTO retry_keys VALUES (?, ?, ?)", (key, task, turn))?;
            }
            let change = changes.entry(task).or_default();
            change.is_new |= is_first;
            change.place = row.get::<_, Option<_>>(6)?.or(change.place.take());
            change.lineage = row.get::<_, Option<_>>(7)?.or(change.lineage.take());
            change.stretches.add(position.into(), id);
            newest = id;
        }
        for (task, Change { is_new, lineage, place, stretches }) in changes {
            stretches.save(db, task)?;
            match place {
                Some(place) if is_new => self.insert_task(task, &place, lineage.as_ref())?,
                Some(place) => self.move_task(task, &place)?,
                None => {}
            }
        }
        if newest > indexed {
            db.run("UPDATE indexed SET up_to = ?", [newest])?;
        }
        (self.unindexed.after, self.unindexed.newest) = (Some(newest), newest);
        self.unindexed.tips.clear();
        self.unindexed.keys.clear();
        Ok(())
    }

    fn insert_task(&mut self, id: TaskId, place: &Place, lineage: Option<&Lineage>) -> Result<()> {
        let Place { shelf, updated, context, link, queued, renewed, delegation_closed, message_ids } = place;
        self.shelves.count(*shelf, 1);
        let counted = self.join_context(context, *shelf)?;
        let path = lineage.and_then(TreePath::above).map(|path| path.0);
        let user = lineage.filter(|_| path.is_some()).map(|lineage| &lineage.user.name);
        let task = params![
            id,
            shelf,
            updated,
            context,
            &link.task_id,
            &link.context_id,
            &link.endpoint,
            counted,
            queued,
            renewed,
            link.session.to_column(),
            lineage,
            path,
            user,
            delegation_closed,
            message_ids.as_column(),
        ];
        self.db
            .run("INSERT OR FAIL INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?)", task)
            .map(drop)
    }

    /// Counts a new task in its context if it is not the first there, and says whether it did.
    fn join_context(&self, context: &str, shelf: ShelfId) -> Result<bool> {
        let Some(other) = self.db.one(OTHER_IN_CONTEXT, [context], value::<TaskId>)? else {
            return Ok(false);
        };
        if let Some(first) = TaskRow::find(self.db, other)?.filter(|other| !other.counted) {
            self.db.run("UPDATE tasks SET counted = 1 WHERE id = ?", [other])?;
            count_in_context(self.db, context, first.place.shelf, 1)?;
        }
        count_in_context(self.db, context, shelf, 1)?;
        Ok(true)
    }

    fn move_task(&mut self, id: TaskId, place: &Place) -> Result<()> {
        let Place { shelf, updated, context, link, queued, renewed, delegation_closed, message_ids } = place;
        let row = TaskRow::find(self.db, id)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        self.db.run(
            "UPDATE OR FAIL tasks SET shelf = ?, updated = ?, agent_task = ?, agent_context = ?, endpoint = ?,
                queued = ?, renewed = ?, session = ?, delegation_closed = ?, message_ids = ? WHERE id = ?",
            (
                shelf,
                updated,
                &link.task_id,
                &link.context_id,
                &link.endpoint,
                queued,
                renewed,
                link.session.to_column(),
                delegation_closed,
                message_ids.as_column(),
                id,
            ),
        )?;
        if *shelf != row.place.shelf {
            for (shelf, change) in [(row.place.shelf, -1), (*shelf, 1)] {
                self.shelves.count(shelf, change);
                if row.counted {
                    count_in_context(self.db, context, shelf, change)?;
                }
            }
        }
        Ok(())
    }
}
