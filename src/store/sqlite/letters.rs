//! Dead letters.

use async_trait::async_trait;
use rusqlite::{Result, Row};

use super::Sqlite;
use super::sql::{Sql, pair};
use super::transaction::WriteTransaction;
use crate::store::{self, Backlog, DeadLetter, DeadLetters, LetterFilter, LetterGroup, LetterId, integer};
use crate::task::{Failure, Millis, Owner, TaskId};

const LETTER_COLUMNS: &str = "id, at, task, agent, caller, kind, reason, webhook";

const FILTER: &str =
    "(?1 IS NULL OR agent = ?1) AND (?2 IS NULL OR caller = ?2) AND (?3 IS NULL OR kind = ?3)
    AND at >= ?4 AND at < ?5";

#[async_trait]
impl DeadLetters for Sqlite {
    async fn page(
        &self,
        filter: LetterFilter,
        below: LetterId,
        limit: usize,
    ) -> store::Result<Vec<DeadLetter>> {
        let sql = format!(
            "SELECT {LETTER_COLUMNS} FROM dead_letters NOT INDEXED WHERE {FILTER} AND id < ?6 ORDER BY id DESC LIMIT ?7"
        );
        let (since, until) = filter.period();
        let params = (filter.agent, filter.caller, filter.kind, since, until, below, integer(limit));
        self.readers.read(move |db| db.all(&sql, params, letter)).await
    }

    async fn groups(&self, filter: LetterFilter, span: Millis) -> store::Result<Vec<LetterGroup>> {
        let sql = format!(
            "SELECT at / ?6 * ?6, agent, kind, count(*) FROM dead_letters WHERE {FILTER} GROUP BY 1, 2, 3"
        );
        let (since, until) = filter.period();
        let params = (filter.agent, filter.caller, filter.kind, since, until, span);
        let mut rows: Vec<(_, _, _, u32)> =
            self.readers.read(move |db| db.all(&sql, params, |row| row.try_into())).await?;
        rows.sort();
        let group = |(start, agent, kind, count)| LetterGroup { start, agent, kind, count: u64::from(count) };
        Ok(rows.into_iter().map(group).collect())
    }

    async fn letter(&self, id: LetterId) -> store::Result<Option<DeadLetter>> {
        let sql = format!("SELECT {LETTER_COLUMNS} FROM dead_letters WHERE id = ?");
        self.readers.read(move |db| db.one(&sql, [id], letter)).await
    }

    async fn exists_for(&self, task: TaskId) -> store::Result<bool> {
        let sql = "SELECT 1 FROM dead_letters WHERE task = ? AND webhook IS NULL";
        Ok(self.readers.read(move |db| db.one(sql, [task], |_| Ok(()))).await?.is_some())
    }

    async fn remove(&self, id: LetterId, backlog: Backlog) -> store::Result<bool> {
        self.writer.write(move |batch| batch.remove_letter(id, backlog)).await
    }

    async fn import(&self, letter: DeadLetter) -> store::Result<()> {
        let DeadLetter { id, at, task, owner, failure, webhook } = letter;
        let row = (id, at, task, owner.agent, owner.caller, failure.kind, failure.reason, webhook);
        let sql = "INSERT INTO dead_letters VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.writer.submit(0, move |batch| batch.db.run(sql, row.clone()).map(drop)).await
    }
}

impl WriteTransaction<'_> {
    pub(super) fn add_letter(
        &self,
        task: TaskId,
        at: Millis,
        failure: &Failure,
        webhook: Option<&str>,
    ) -> Result<()> {
        let add = "INSERT INTO dead_letters (at, task, agent, caller, kind, reason, webhook)
            SELECT ?, t.id, agent, caller, ?, ?, ? FROM tasks t CROSS JOIN shelves s ON s.id = t.shelf WHERE t.id = ?";
        self.db.run(add, (at, failure.kind, &failure.reason, webhook, task)).map(drop)
    }

    fn remove_letter(&mut self, id: LetterId, backlog: Backlog) -> Result<bool> {
        let remove = "DELETE FROM dead_letters WHERE id = ? RETURNING task, webhook";
        let removed = self.db.all(remove, [id], pair::<TaskId, Option<String>>)?;
        if let [(task, Some(webhook))] = &removed[..] {
            self.revive(*task, webhook, backlog)?;
        }
        Ok(!removed.is_empty())
    }
}

fn letter(row: &Row) -> Result<DeadLetter> {
    let (id, at, task, agent, caller, kind, reason, webhook) = row.try_into()?;
    Ok(DeadLetter {
        id,
        at,
        task,
        owner: Owner { agent, caller },
        failure: Failure { kind, reason },
        webhook,
    })
}
