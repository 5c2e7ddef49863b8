//! Dead letters.

use async_trait::async_trait;
use tokio_postgres::Row;

use super::Node;
use super::columns::{Columns, to_json};
use super::connection::Params;
use crate::store::{Backlog, DeadLetter, DeadLetters, LetterFilter, LetterGroup, LetterId, Result, integer};
use crate::task::{Failure, Millis, TaskId};

/// A query over the letters that pass the filter in its first five parameters.
macro_rules! filtered {
    ($columns:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM dead_letters WHERE agent = coalesce($1, agent) AND caller = coalesce($2, caller)
                AND kind = coalesce($3, kind) AND at >= $4 AND at < $5 ",
            $rest
        )
    };
}

#[async_trait]
impl DeadLetters for Node {
    async fn page(&self, filter: LetterFilter, below: LetterId, limit: usize) -> Result<Vec<DeadLetter>> {
        let sql = filtered!("*", "AND id < $6 ORDER BY id DESC LIMIT $7");
        self.letters(sql, &filter, &[&below, &integer(limit)]).await?.iter().map(letter).collect()
    }

    async fn groups(&self, filter: LetterFilter, span: Millis) -> Result<Vec<LetterGroup>> {
        let sql = filtered!("at / $6 * $6, agent, kind, count(*)", "GROUP BY 1, 2, 3");
        let group = |row: &Row| {
            let count = row.try_get::<_, i64>("count")?.unsigned_abs();
            Ok(LetterGroup { start: row.value()?, agent: row.text("agent")?, kind: row.json("kind")?, count })
        };
        let rows = self.letters(sql, &filter, &[&span]).await?;
        let mut groups = rows.iter().map(group).collect::<Result<Vec<_>>>()?;
        groups.sort_by(|a, b| (a.start, &a.agent, a.kind).cmp(&(b.start, &b.agent, b.kind)));
        Ok(groups)
    }

    async fn letter(&self, id: LetterId) -> Result<Option<DeadLetter>> {
        self.pool.one("SELECT * FROM dead_letters WHERE id = $1", &[&id], letter).await
    }

    async fn exists_for(&self, task: TaskId) -> Result<bool> {
        let sql = "SELECT FROM dead_letters WHERE task = $1 AND webhook IS NULL";
        Ok(!self.pool.query(sql, &[&task.0]).await?.is_empty())
    }

    async fn remove(&self, id: LetterId, backlog: Backlog) -> Result<bool> {
        let (sql, deliver) = ("SELECT remove_letter($1, $2, $3)", backlog == Backlog::Deliver);
        let Some(woken) = self.pool.one(sql, &[&self.id, &id, &deliver], Row::value).await? else {
            return Ok(false);
        };
        if let Some(receiver) = woken {
            self.wakeups.add(receiver);
        }
        Ok(true)
    }

    async fn import(&self, DeadLetter { id, at, task, owner, failure, webhook }: DeadLetter) -> Result<()> {
        let sql = "WITH added AS (INSERT INTO dead_letters OVERRIDING SYSTEM VALUE VALUES ($1, $2, $3, $4, $5, $6, $7, $8))
            SELECT setval('dead_letters_id_seq', greatest($1, (SELECT last_value FROM dead_letters_id_seq)))";
        let [agent, caller, reason] = [&*owner.agent, &owner.caller, &failure.reason].map(str::as_bytes);
        let (kind, webhook) = (to_json(&failure.kind), webhook.as_deref().map(str::as_bytes));
        self.pool.query(sql, &[&id, &at, &task.0, &agent, &caller, &kind, &reason, &webhook]).await.map(drop)
    }
}

impl Node {
    async fn letters(&self, sql: &'static str, filter: &LetterFilter, more: &Params<'_>) -> Result<Vec<Row>> {
        let [agent, caller] = [&filter.agent, &filter.caller].map(|name| name.as_deref().map(str::as_bytes));
        let (kind, (since, until)) = (filter.kind.as_ref().map(to_json), filter.period());
        let params: &Params = &[&agent, &caller, &kind, &since, &until];
        self.pool.query(sql, &[params, more].concat()).await
    }
}

fn letter(row: &Row) -> Result<DeadLetter> {
    let is_webhook = row.try_get::<_, Option<&[u8]>>("webhook")?.is_some();
    Ok(DeadLetter {
        id: row.try_get("id")?,
        at: row.try_get("at")?,
        task: row.task("task")?,
        owner: row.owner()?,
        failure: Failure { kind: row.json("kind")?, reason: row.text("reason")? },
        webhook: is_webhook.then(|| row.text("webhook")).transpose()?,
    })
}
