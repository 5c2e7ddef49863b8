//! What a store counts beside tasks, and keeps after they are gone: each day's usage, and what quotas have given out.

use std::collections::HashMap;
use std::ops::{AddAssign, RangeInclusive};
use std::sync::Arc;

use async_trait::async_trait;
use uuid::Uuid;

use super::Result;
use crate::task::{Millis, Owner};

/// Days since 1970, in UTC.
pub(crate) type Day = i64;

pub(crate) const DAY: Millis = 24 * 3600 * 1000;

#[async_trait]
pub(crate) trait Counts: Send + Sync {
    /// Adds to these rows, which are distinct. A row that this `batch` was the last to add to is left as it is, so a
    /// call whose outcome is unknown can be repeated.
    async fn add_usage(&self, batch: Uuid, rows: Vec<UsageRow>) -> Result<()>;

    /// One for each agent and each value of `by`, and for each day too if `is_daily`. In any order.
    async fn usage(
        &self,
        days: RangeInclusive<Day>,
        by: UsageColumn,
        is_daily: bool,
    ) -> Result<Vec<UsageSum>>;

    /// For a copy of a store: by [key](UsageRow::key).
    async fn usage_rows(&self, after: Uuid, limit: usize) -> Result<Vec<UsageRow>>;

    /// Raises a counter by `wanted`, but not past `limit`, and gives by how much. A negative number gives back.
    async fn take(&self, counter: Counter, wanted: i64, limit: i64) -> Result<i64>;

    /// For a copy of a store.
    async fn counters(&self) -> Result<Vec<(Counter, i64)>>;

    /// Removes some of the usage that is too old, and of the counters whose period is over. Returns whether it found any.
    async fn forget_old(&self, today: Day) -> Result<bool>;
}

/// How long usage is kept. A year can so be compared with the one before.
pub(super) const USAGE_DAYS: Day = 800;

/// How many rows of each table one call of [`Counts::forget_old`] removes.
pub(super) const FORGOTTEN_AT_ONCE: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Counter {
    /// A digest of what it counts.
    pub id: Uuid,
    /// The first day that is not in its period.
    pub ends: Day,
}

/// Whom some usage is counted for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Consumer {
    pub owner: Owner,
    pub user: Arc<str>,
    /// Those of the caller and of the user, as a JSON list.
    pub groups: Arc<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UsageRow {
    pub day: Day,
    pub consumer: Consumer,
    pub totals: Totals,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UsageColumn {
    Agent,
    Caller,
    User,
    Groups,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UsageSum {
    /// Zero if it is for all the days.
    pub day: Day,
    pub agent: String,
    /// The value of the column.
    pub name: String,
    pub totals: Totals,
}

/// Makes [`UsageSum`]s of rows that come one at a time.
#[derive(Default)]
pub(super) struct UsageAdder(HashMap<(Day, String, String), Totals>);

impl UsageAdder {
    pub(super) fn add(&mut self, day: Day, agent: &str, name: &str, totals: Totals) {
        *self.0.entry((day, agent.to_owned(), name.to_owned())).or_default() += totals;
    }

    pub(super) fn into_sums(self) -> Vec<UsageSum> {
        self.0.into_iter().map(|((day, agent, name), totals)| UsageSum { day, agent, name, totals }).collect()
    }
}

/// The order is that of the stores' columns.
#[derive(Clone, Copy)]
pub(crate) enum Total {
    Messages,
    Completed,
    Failed,
    Canceled,
    Rejected,
    Interrupted,
    Millis,
    BytesIn,
    BytesOut,
}

/// By [`Total`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Totals(pub(super) [i64; Total::BytesOut as usize + 1]);

impl Totals {
    pub(crate) fn get(&self, total: Total) -> i64 {
        self.0[total as usize]
    }

    pub(crate) fn add(&mut self, total: Total, amount: i64) {
        self.0[total as usize] += amount;
    }

    /// Reads them from consecutive columns.
    pub(super) fn read<E>(first: usize, column: impl Fn(usize) -> Result<i64, E>) -> Result<Self, E> {
        let mut totals = Self::default();
        for (index, total) in totals.0.iter_mut().enumerate() {
            *total = column(first + index)?;
        }
        Ok(totals)
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(total, amount)| *total += amount);
    }
}

impl UsageRow {
    /// It begins with the day, so a range of days is a range of keys. The rest is a digest, since names can be long.
    pub(super) fn key(&self) -> Uuid {
        let Consumer { owner, user, groups } = &self.consumer;
        let digest = owner.uuid_for("usage", format!("{user}\n{groups}").as_bytes());
        Uuid::from_u128(first_key(self.day).as_u128() | digest.as_u128() >> 32)
    }
}

/// No row of that day or a later one has a lower key.
pub(super) fn first_key(day: Day) -> Uuid {
    Uuid::from_u128((day.clamp(0, u32::MAX.into()) as u128) << 96)
}

/// What [`Counts::take`] gives of a counter that stands at `used`.
pub(super) fn granted(used: i64, wanted: i64, limit: i64) -> i64 {
    wanted.min((limit - used).max(0)).max(-used)
}
