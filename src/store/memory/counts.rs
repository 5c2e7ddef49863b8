//! Usage, and the counters of quotas.

use std::ops::Bound::{Excluded, Unbounded};
use std::ops::RangeInclusive;

use async_trait::async_trait;
use uuid::Uuid;

use super::Memory;
use super::tables::CountTables;
use crate::store::counts::{USAGE_DAYS, UsageAdder, granted};
use crate::store::{Counter, Counts, Day, Result, UsageColumn, UsageRow, UsageSum};

#[async_trait]
impl Counts for Memory {
    async fn add_usage(&self, batch: Uuid, rows: Vec<UsageRow>) -> Result<()> {
        let usage = &mut self.state.lock().counts.usage;
        for row in rows {
            let totals = row.totals;
            let (stored, last_batch) = usage.entry(row.key()).or_insert((row, batch));
            if std::mem::replace(last_batch, batch) != batch {
                stored.totals += totals;
            }
        }
        Ok(())
    }

    async fn usage(
        &self,
        days: RangeInclusive<Day>,
        by: UsageColumn,
        is_daily: bool,
        only: Option<Vec<String>>,
    ) -> Result<Vec<UsageSum>> {
        let (state, mut sums) = (self.state.lock(), UsageAdder::default());
        for (UsageRow { day, consumer, totals }, _) in
            state.counts.usage.values().filter(|(row, _)| days.contains(&row.day))
        {
            let name = match by {
                UsageColumn::Agent => &consumer.owner.agent,
                UsageColumn::Caller => &consumer.owner.caller,
                UsageColumn::User => &consumer.user,
                UsageColumn::Groups => &consumer.groups,
            };
            if only.as_ref().is_none_or(|only| only.iter().any(|wanted| **wanted == **name)) {
                sums.add(if is_daily { *day } else { 0 }, &consumer.owner.agent, name, *totals);
            }
        }
        Ok(sums.into_sums())
    }

    async fn usage_rows(&self, after: Uuid, limit: usize) -> Result<Vec<UsageRow>> {
        let usage = &self.state.lock().counts.usage;
        Ok(usage.range((Excluded(after), Unbounded)).take(limit).map(|(_, (row, _))| row.clone()).collect())
    }

    async fn take(&self, counter: Counter, wanted: i64, limit: i64) -> Result<i64> {
        let counters = &mut self.state.lock().counts.counters;
        let used = counters.entry(counter).or_default();
        let granted = granted(*used, wanted, limit);
        *used += granted;
        Ok(granted)
    }

    async fn counters(&self) -> Result<Vec<(Counter, i64)>> {
        Ok(self.state.lock().counts.counters.clone().into_iter().collect())
    }

    async fn forget_old(&self, today: Day) -> Result<bool> {
        let CountTables { usage, counters } = &mut self.state.lock().counts;
        let before = usage.len() + counters.len();
        usage.retain(|_, (row, _)| row.day >= today - USAGE_DAYS);
        counters.retain(|counter, _| counter.ends >= today);
        Ok(usage.len() + counters.len() < before)
    }
}
