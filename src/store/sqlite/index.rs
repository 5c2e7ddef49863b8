//! Updates the index tables from `appends`, from which all of them are derived.
//!
//! Statements that fire triggers use `OR FAIL`. Otherwise SQLite would copy each page that they change, so as to
//! roll back that one statement, and here any error rolls back the whole transaction.

use std::collections::BTreeMap;

use rusqlite::{Connection, Result, params};

use super::classes::{ClassId, count_in_context};
use super::fields::IndexedFields;
use super::log::{self, AppendId};
use super::sql::{Sql, value};
use super::transaction::WriteTransaction;
use crate::store::{RetryKey, TreePath};
use crate::task::{Lineage, Link, Session, TaskId};

pub(super) const OTHER_IN_CONTEXT: &str = "SELECT id FROM tasks WHERE context = ? LIMIT 1";

/// What the writer needs to know of an indexed task.
pub(super) struct TaskRow {
    pub fields: IndexedFields,
    pub counted: bool,
    pub hooked: bool,
}

impl TaskRow {
    pub(super) fn find(db: &Connection, task: TaskId) -> Result<Option<Self>> {
        let find = "SELECT shelf, updated, context, agent_task, agent_context, endpoint, session,
            queued, renewed, delegation_closed, counted, hooked, message_ids FROM tasks WHERE id = ?";
        db.one(find, [task], |row| {
            let session = Session::from_column(row.get::<_, Option<String>>(6)?.as_deref());
            let fields = IndexedFields {
                class: row.get(0)?,
                updated: row.get(1)?,
                context: row.get(2)?,
                link: Link { task_id: row.get(3)?, context_id: row.get(4)?, endpoint: row.get(5)?, session },
                queued: row.get(7)?,
                renewed: row.get(8)?,
                delegation_closed: row.get(9)?,
                message_ids: row.get_ref(12)?.as_str()?.into(),
            };
            Ok(Self { fields, counted: row.get(10)?, hooked: row.get(11)? })
        })
    }
}

/// What the backlog has done to one task.
#[derive(Default)]
struct BacklogChange {
    is_new: bool,
    lineage: Option<Lineage>,
    fields: Option<IndexedFields>,
    segments: log::Segments,
}

impl WriteTransaction<'_> {
    /// Indexes the whole backlog. It reads the backlog from the file, so this also recovers the indexes after a
    /// crash.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        self.has_caught_up = true;
        if self.unindexed.is_empty() {
            return Ok(());
        }
        let db = self.db;
        let indexed: AppendId = db.one("SELECT up_to FROM indexed", [], value)?.unwrap_or(0);
        let (mut newest, mut changes) = (indexed, BTreeMap::<TaskId, BacklogChange>::new());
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
            change.fields = row.get::<_, Option<_>>(6)?.or(change.fields.take());
            change.lineage = row.get::<_, Option<_>>(7)?.or(change.lineage.take());
            change.segments.add(position.into(), id);
            newest = id;
        }
        for (task, BacklogChange { is_new, lineage, fields, segments }) in changes {
            segments.save(db, task)?;
            match fields {
                Some(fields) if is_new => self.insert_task(task, &fields, lineage.as_ref())?,
                Some(fields) => self.move_task(task, &fields)?,
                None => {}
            }
        }
        if newest > indexed {
            db.run("UPDATE indexed SET up_to = ?", [newest])?;
        }
        (self.unindexed.after, self.unindexed.newest) = (Some(newest), newest);
        self.unindexed.log_ends.clear();
        self.unindexed.keys.clear();
        Ok(())
    }

    fn insert_task(&mut self, id: TaskId, fields: &IndexedFields, lineage: Option<&Lineage>) -> Result<()> {
        let IndexedFields { class, updated, context, link, queued, renewed, delegation_closed, message_ids } =
            fields;
        self.classes.count(*class, 1);
        let counted = self.join_context(context, *class)?;
        let path = lineage.and_then(TreePath::above).map(|path| path.0);
        let user = lineage.filter(|_| path.is_some()).map(|lineage| &lineage.user.name);
        let task = params![
            id,
            class,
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

    /// Counts a new task in `context_counts`, unless it is the context's first. Returns whether it did.
    fn join_context(&self, context: &str, class: ClassId) -> Result<bool> {
        let Some(other) = self.db.one(OTHER_IN_CONTEXT, [context], value::<TaskId>)? else {
            return Ok(false);
        };
        if let Some(first) = TaskRow::find(self.db, other)?.filter(|other| !other.counted) {
            self.db.run("UPDATE tasks SET counted = 1 WHERE id = ?", [other])?;
            count_in_context(self.db, context, first.fields.class, 1)?;
        }
        count_in_context(self.db, context, class, 1)?;
        Ok(true)
    }

    fn move_task(&mut self, id: TaskId, fields: &IndexedFields) -> Result<()> {
        let IndexedFields { class, updated, context, link, queued, renewed, delegation_closed, message_ids } =
            fields;
        let row = TaskRow::find(self.db, id)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        self.db.run(
            "UPDATE OR FAIL tasks SET shelf = ?, updated = ?, agent_task = ?, agent_context = ?, endpoint = ?,
                queued = ?, renewed = ?, session = ?, delegation_closed = ?, message_ids = ? WHERE id = ?",
            (
                class,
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
        if *class != row.fields.class {
            for (class, change) in [(row.fields.class, -1), (*class, 1)] {
                self.classes.count(class, change);
                if row.counted {
                    count_in_context(self.db, context, class, change)?;
                }
            }
        }
        Ok(())
    }
}
