//! Usage, and the counters of quotas.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;
use uuid::Uuid;

use super::Node;
use super::columns::Columns;
use super::connection::Params;
use crate::store::counts::{FORGOTTEN_AT_ONCE, USAGE_DAYS, first_key};
use crate::store::{
    Consumer, Counter, Counts, Day, Result, Totals, UsageColumn, UsageRow, UsageSum, integer,
};

/// Rows are written in key order, so that two nodes cannot deadlock.
const ADD: &str = "INSERT INTO usage AS u SELECT *, $1::uuid FROM unnest(
    $2::uuid[], $3::int8[], $4::bytea[], $5::bytea[], $6::bytea[], $7::bytea[],
    $8::int8[], $9::int8[], $10::int8[], $11::int8[], $12::int8[], $13::int8[], $14::int8[], $15::int8[], $16::int8[])
    ORDER BY 1 ON CONFLICT (key) DO UPDATE SET
    messages = u.messages + excluded.messages, completed = u.completed + excluded.completed,
    failed = u.failed + excluded.failed, canceled = u.canceled + excluded.canceled,
    rejected = u.rejected + excluded.rejected, interrupted = u.interrupted + excluded.interrupted,
    millis = u.millis + excluded.millis, bytes_in = u.bytes_in + excluded.bytes_in,
    bytes_out = u.bytes_out + excluded.bytes_out, batch = excluded.batch
    WHERE u.batch <> excluded.batch";

/// A sum of `int8` is a `numeric`, which takes so much memory for each caller that the sums go to disk. A `float8` is
/// exact up to 2^53.
const SUM: &str = "SELECT CASE WHEN $3 THEN day ELSE 0 END, agent, name,
    sum(messages::float8)::int8, sum(completed::float8)::int8, sum(failed::float8)::int8, sum(canceled::float8)::int8,
    sum(rejected::float8)::int8, sum(interrupted::float8)::int8, sum(millis::float8)::int8,
    sum(bytes_in::float8)::int8, sum(bytes_out::float8)::int8
    FROM usage,
        LATERAL (SELECT CASE $4::int2 WHEN 0 THEN agent WHEN 1 THEN caller WHEN 2 THEN for_user ELSE groups END AS name) n
    WHERE key >= $1 AND key < $2 AND ($5::bytea[] IS NULL OR name = ANY ($5)) GROUP BY 1, 2, 3";

const FORGET: &str = "WITH
    old_usage AS (DELETE FROM usage WHERE key IN (SELECT key FROM usage WHERE key < $1 LIMIT $3) RETURNING 1),
    old_counters AS (
        DELETE FROM counters WHERE (ends, id) IN (SELECT ends, id FROM counters WHERE ends < $2 LIMIT $3) RETURNING 1)
    SELECT EXISTS (SELECT FROM old_usage) OR EXISTS (SELECT FROM old_counters)";

#[async_trait]
impl Counts for Node {
    async fn add_usage(&self, batch: Uuid, rows: Vec<UsageRow>) -> Result<()> {
        let (keys, days): (Vec<_>, Vec<_>) = rows.iter().map(|row| (row.key(), row.day)).unzip();
        let names: [fn(&Consumer) -> &str; 4] =
            [|it| &it.owner.agent, |it| &it.owner.caller, |it| &it.user, |it| &it.groups];
        let names = names.map(|name| Vec::from_iter(rows.iter().map(|row| name(&row.consumer).as_bytes())));
        let column = |index| Vec::from_iter(rows.iter().map(|row| row.totals.0[index]));
        let totals: Vec<_> = (0..Totals::default().0.len()).map(column).collect();
        let mut params: Vec<&(dyn ToSql + Sync)> = vec![&batch, &keys, &days];
        params.extend(names.iter().map(|column| column as &(dyn ToSql + Sync)));
        params.extend(totals.iter().map(|column| column as &(dyn ToSql + Sync)));
        self.pool.query(ADD, &params).await.map(drop)
    }

    async fn usage(
        &self,
        days: RangeInclusive<Day>,
        by: UsageColumn,
        is_daily: bool,
        only: Option<Vec<String>>,
    ) -> Result<Vec<UsageSum>> {
        let sum = |row: &Row| {
            let totals = Totals::read(3, |index| row.try_get(index))?;
            Ok(UsageSum { day: row.value()?, agent: row.text("agent")?, name: row.text("name")?, totals })
        };
        let only = only.as_ref().map(|names| Vec::from_iter(names.iter().map(String::as_bytes)));
        let params: &Params =
            &[&first_key(*days.start()), &first_key(days.end() + 1), &is_daily, &(by as i16), &only];
        self.pool.all(SUM, params, sum).await
    }

    async fn usage_rows(&self, after: Uuid, limit: usize) -> Result<Vec<UsageRow>> {
        let read = |row: &Row| {
            let consumer =
                Consumer { owner: row.owner()?, user: row.text("for_user")?, groups: row.text("groups")? };
            Ok(UsageRow {
                day: row.try_get("day")?,
                consumer,
                totals: Totals::read(6, |index| row.try_get(index))?,
            })
        };
        self.pool
            .all("SELECT * FROM usage WHERE key > $1 ORDER BY key LIMIT $2", &[&after, &integer(limit)], read)
            .await
    }

    async fn take(&self, Counter { id, ends, account }: Counter, wanted: i64, limit: i64) -> Result<i64> {
        let sql = "SELECT take_from_counter($1, $2, $3, $4, $5)";
        Ok(self
            .pool
            .one(sql, &[&ends, &id, &wanted, &limit, &account.as_bytes()], Row::value)
            .await?
            .unwrap_or(0))
    }

    async fn counters(&self) -> Result<Vec<(Counter, i64)>> {
        let read = |row: &Row| {
            Ok((
                Counter { ends: row.value()?, id: row.try_get("id")?, account: row.text("account")? },
                row.try_get("used")?,
            ))
        };
        self.pool.all("SELECT * FROM counters ORDER BY ends, id", &[], read).await
    }

    async fn forget_old(&self, today: Day) -> Result<bool> {
        Ok(self
            .pool
            .one(FORGET, &[&first_key(today - USAGE_DAYS), &today, &FORGOTTEN_AT_ONCE], Row::value)
            .await?
            == Some(true))
    }
}
