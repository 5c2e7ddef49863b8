//! Trees of delegated tasks.

use async_trait::async_trait;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Result, ToSql};

use super::sql::{Sql, pair, value};
use super::stale::Topic;
use super::transaction::WriteTransaction;
use super::{Sqlite, queries};
use crate::store::rows::cbor;
use crate::store::{
    self, Append, Cascade, Head, Page, TreePath, TreeRefusal, Trees, UserQuery, integer, newest,
};
use crate::task::{Lineage, Millis, TaskId};

pub(super) const BELOW: &str = "SELECT id FROM tasks WHERE path >= ? AND path < ? LIMIT ?";

const OF_USER: &str = "SELECT updated, id FROM (
        SELECT t.updated, t.id, t.context, s.agent, s.caller, s.state
        FROM shelves s CROSS JOIN tasks t ON t.shelf = s.id WHERE s.caller = ?1 AND t.path IS NULL
        UNION ALL
        SELECT t.updated, t.id, t.context, s.agent, s.caller, s.state
        FROM tasks t INDEXED BY tasks_by_user CROSS JOIN shelves s ON s.id = t.shelf WHERE t.user = ?1)
    WHERE caller = coalesce(?2, caller) AND context = coalesce(?3, context)
        AND agent = coalesce(?4, agent) AND state = coalesce(?5, state)";

const ADD_CASCADE: &str = "INSERT OR IGNORE INTO cascades VALUES (?, ?)";

#[async_trait]
impl Trees for Sqlite {
    async fn descendants(&self, path: &TreePath) -> store::Result<Vec<Head>> {
        let path = path.clone();
        let find = move |db: &Connection| {
            let mut ids = below(db, &path, usize::MAX)?;
            ids.sort_unstable();
            queries::heads(db, ids)
        };
        self.find(self.stale.check([Topic::AllHeads]), find).await
    }

    async fn of_user(
        &self,
        UserQuery { user, caller, context_id, search }: UserQuery,
    ) -> store::Result<Page> {
        let find = move |db: &Connection| {
            let filter = (user, caller, context_id, search.agent, search.state.map(i32::from));
            let mut keys = db.all(OF_USER, filter, pair::<Millis, TaskId>)?;
            let total = keys.len() as u64;
            keys.retain(|key| *key < search.below);
            Ok(Page { heads: queries::heads(db, newest(keys, search.limit))?, total })
        };
        self.find(self.stale.check([Topic::AllHeads]), find).await
    }

    async fn was_erased_unfinished(&self, task: TaskId) -> store::Result<bool> {
        let sql = "SELECT 1 FROM erased_unfinished WHERE task = ?";
        Ok(self.readers.read(move |db| db.one(sql, [task], |_| Ok(()))).await?.is_some())
    }

    async fn cascades(&self) -> store::Result<Vec<Cascade>> {
        let read = |row: &rusqlite::Row| {
            Ok(Cascade { path: TreePath(row.get(0)?), position: row.get::<_, i64>(1)?.unsigned_abs() })
        };
        self.readers.read(move |db| db.all("SELECT path, position FROM cascades", [], read)).await
    }

    async fn end_cascade(&self, cascade: &Cascade) -> store::Result<()> {
        let (sql, cascade) = ("DELETE FROM cascades WHERE path = ? AND position = ?", cascade.clone());
        self.writer.submit(0, move |batch| run_with(batch.db, sql, &cascade)).await
    }

    async fn import_cascade(&self, cascade: &Cascade) -> store::Result<()> {
        let cascade = cascade.clone();
        self.writer.submit(0, move |batch| run_with(batch.db, ADD_CASCADE, &cascade)).await
    }
}

impl WriteTransaction<'_> {
    pub(super) fn tree_refusal(
        &self,
        Append { head, tree_limit, .. }: &Append,
    ) -> Result<Option<TreeRefusal>> {
        let Some((lineage, limit)) = head.as_child().zip(*tree_limit) else { return Ok(None) };
        for ancestor in lineage.ancestors.iter().rev() {
            match self.at_log_end(ancestor.task)?.fields {
                Some(fields) if fields.delegation_closed => return Ok(Some(TreeRefusal::Closed)),
                None if lineage.parent() == Some(ancestor.task) => return Ok(Some(TreeRefusal::ParentGone)),
                _ => {}
            }
        }
        Ok((self.tree_size(head)? >= integer(limit)).then_some(TreeRefusal::Full))
    }

    pub(super) fn add_to_tree(&mut self, append: &Append) -> Result<()> {
        let head = &append.head;
        if append.after() == 0 && head.parent().is_some() {
            let count = "INSERT INTO trees VALUES (?, 1) ON CONFLICT DO UPDATE SET tasks = tasks + 1";
            self.db.run(count, [head.root()])?;
        }
        if append.cascades && self.tree_size(head)? > 0 {
            self.catch_up()?;
            if !below(self.db, &head.path(), 1)?.is_empty() {
                run_with(self.db, ADD_CASCADE, &Cascade::of(head))?;
            }
        }
        Ok(())
    }

    /// For a task that has just been removed.
    pub(super) fn remove_from_tree(&self, head: &Head) -> Result<()> {
        if head.parent().is_some() && below(self.db, &TreePath::to(head.root(), None), 1)?.is_empty() {
            self.db.run("DELETE FROM trees WHERE root = ?", [head.root()])?;
        }
        Ok(())
    }

    /// Up to `limit` descendants of the tasks, or the tasks themselves if they have none.
    pub(super) fn descendants_first(&self, tasks: Vec<TaskId>, limit: usize) -> Result<Vec<TaskId>> {
        let mut descendants = Vec::new();
        for &task in &tasks {
            let lineage = self.db.one("SELECT lineage FROM tasks WHERE id = ?", [task], value)?.flatten();
            descendants.extend(below(
                self.db,
                &TreePath::to(task, lineage.as_ref()),
                limit - descendants.len(),
            )?);
        }
        Ok(if descendants.is_empty() { tasks } else { descendants })
    }

    fn tree_size(&self, head: &Head) -> Result<i64> {
        Ok(self.db.one("SELECT tasks FROM trees WHERE root = ?", [head.root()], value)?.unwrap_or(0))
    }
}

fn below(db: &Connection, path: &TreePath, limit: usize) -> Result<Vec<TaskId>> {
    db.all(BELOW, (&path.0, path.range_end().0, integer(limit)), value)
}

fn run_with(db: &Connection, sql: &str, cascade: &Cascade) -> Result<()> {
    db.run(sql, (&cascade.path.0, integer(cascade.position))).map(drop)
}

impl ToSql for Lineage {
    fn to_sql(&self, column: Assign) -> Result<()> {
        cbor::encode(self, 256).to_sql(column)
    }
}

impl FromSql for Lineage {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        cbor::decode(value.as_blob()?).map_err(FromSqlError::other)
    }
}
