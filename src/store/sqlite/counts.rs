//! Usage, and the counters of quotas.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use rusqlite::{Row, ToSql};
use uuid::Uuid;

use super::Sqlite;
use super::sql::{Sql, value};
use crate::store::counts::{FORGOTTEN_AT_ONCE, USAGE_DAYS, UsageAdder, first_key, granted};
use crate::store::{
    Consumer, Counter, Counts, Day, Result, Totals, UsageColumn, UsageRow, UsageSum, integer,
};
use crate::task::Owner;

const ADD: &str =
    "INSERT INTO usage AS u VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    messages = u.messages + excluded.messages, completed = u.completed + excluded.completed,
    failed = u.failed + excluded.failed, canceled = u.canceled + excluded.canceled,
    rejected = u.rejected + excluded.rejected, interrupted = u.interrupted + excluded.interrupted,
    millis = u.millis + excluded.millis, bytes_in = u.bytes_in + excluded.bytes_in,
    bytes_out = u.bytes_out + excluded.bytes_out, batch = excluded.batch
    WHERE u.batch <> excluded.batch";

/// These are added up outside SQLite, whose `GROUP BY` would first sort them all.
const ROWS_OF_DAYS: &str =
    "SELECT day * ?3, agent, CASE ?4 WHEN 0 THEN agent WHEN 1 THEN caller WHEN 2 THEN user ELSE groups END,
    messages, completed, failed, canceled, rejected, interrupted, millis, bytes_in, bytes_out
    FROM usage WHERE key >= ?1 AND key < ?2";

#[async_trait]
impl Counts for Sqlite {
    async fn add_usage(&self, batch: Uuid, rows: Vec<UsageRow>) -> Result<()> {
        let add = move |db: &rusqlite::Connection, row: &UsageRow| {
            let (key, Consumer { owner, user, groups }) = (row.key(), &row.consumer);
            let names: [&dyn ToSql; 6] =
                [key.as_bytes(), &row.day, &&*owner.agent, &&*owner.caller, &&**user, &&**groups];
            let totals = row.totals.0.iter().map(|total| total as &dyn ToSql);
            let all: Vec<_> =
                names.into_iter().chain(totals).chain([batch.as_bytes() as &dyn ToSql]).collect();
            db.run(ADD, &all[..]).map(drop)
        };
        self.writer.submit(0, move |batch| rows.iter().try_for_each(|row| add(batch.db, row))).await
    }

    async fn usage(
        &self,
        days: RangeInclusive<Day>,
        by: UsageColumn,
        is_daily: bool,
        only: Option<Vec<String>>,
    ) -> Result<Vec<UsageSum>> {
        let [first, end] = [*days.start(), days.end() + 1].map(|day| first_key(day).into_bytes());
        let sum = move |db: &rusqlite::Connection| {
            let mut sums = UsageAdder::default();
            db.all(ROWS_OF_DAYS, (first, end, is_daily, by as i64), |row| {
                let name = row.get_ref(2)?.as_str()?;
                if only.as_ref().is_none_or(|only| only.iter().any(|wanted| wanted == name)) {
                    let totals = Totals::read(3, |index| row.get(index))?;
                    sums.add(row.get(0)?, row.get_ref(1)?.as_str()?, name, totals);
                }
                Ok(())
            })?;
            Ok(sums.into_sums())
        };
        self.readers.read(sum).await
    }

    async fn usage_rows(&self, after: Uuid, limit: usize) -> Result<Vec<UsageRow>> {
        let read = |row: &Row| {
            let name = |index| row.get::<_, String>(index).map(Into::into);
            let consumer = Consumer {
                owner: Owner { agent: name(2)?, caller: name(3)? },
                user: name(4)?,
                groups: name(5)?,
            };
            Ok(UsageRow { day: row.get(1)?, consumer, totals: Totals::read(6, |index| row.get(index))? })
        };
        let sql = "SELECT * FROM usage WHERE key > ? ORDER BY key LIMIT ?";
        self.readers.read(move |db| db.all(sql, (after.as_bytes(), integer(limit)), read)).await
    }

    async fn take(&self, Counter { id, ends, account }: Counter, wanted: i64, limit: i64) -> Result<i64> {
        let take = move |db: &rusqlite::Connection| {
            let used = db
                .one("SELECT used FROM counters WHERE ends = ? AND id = ?", (ends, id.as_bytes()), value)?
                .unwrap_or(0);
            let granted = granted(used, wanted, limit);
            if granted != 0 {
                db.run(
                    "INSERT OR REPLACE INTO counters VALUES (?, ?, ?, ?)",
                    (ends, id.as_bytes(), used + granted, &account),
                )?;
            }
            Ok(granted)
        };
        self.writer.submit(0, move |batch| take(batch.db)).await
    }

    async fn counters(&self) -> Result<Vec<(Counter, i64)>> {
        let read = |row: &Row| {
            Ok((
                Counter { ends: row.get(0)?, id: Uuid::from_bytes(row.get(1)?), account: row.get(3)? },
                row.get(2)?,
            ))
        };
        self.readers.read(move |db| db.all("SELECT * FROM counters", [], read)).await
    }

    async fn forget_old(&self, today: Day) -> Result<bool> {
        let usage = "DELETE FROM usage WHERE key IN (SELECT key FROM usage WHERE key < ? LIMIT ?)";
        let counters =
            "DELETE FROM counters WHERE (ends, id) IN (SELECT ends, id FROM counters WHERE ends < ? LIMIT ?)";
        let forget = move |db: &rusqlite::Connection| {
            Ok(db.run(usage, (first_key(today - USAGE_DAYS).as_bytes(), FORGOTTEN_AT_ONCE))?
                + db.run(counters, (today, FORGOTTEN_AT_ONCE))?
                > 0)
        };
        self.writer.submit(0, move |batch| forget(batch.db)).await
    }
}
