//! The counts that outlive tasks: each day's usage, and how much of each quota has been handed out.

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
    /// Adds to the totals of these rows, which must be distinct. A row that this `batch` was the last to change is
    /// skipped, so a call whose outcome is unknown can be retried.
    async fn add_usage(&self, batch: Uuid, rows: Vec<UsageRow>) -> Result<()>;

    /// The sums for each agent and each value of `by`, and for each day too if `is_daily`, in any order.
    /// With `only`, the other values of `by` are left out.
    async fn usage(
        &self,
        days: RangeInclusive<Day>,
        by: UsageColumn,
        is_daily: bool,
        only: Option<Vec<String>>,
    ) -> Result<Vec<UsageSum>>;

    /// A page of all rows by [key](UsageRow::key), for copying a store.
    async fn usage_rows(&self, after: Uuid, limit: usize) -> Result<Vec<UsageRow>>;

    /// Raises a counter by `wanted`, but not past `limit`, and returns the amount granted. A negative `wanted`
    /// lowers it.
    async fn take(&self, counter: Counter, wanted: i64, limit: i64) -> Result<i64>;

    /// All counters, for copying a store.
    async fn counters(&self) -> Result<Vec<(Counter, i64)>>;

    /// Removes some expired usage, and some counters whose period is over. Returns whether it found any.
    async fn forget_old(&self, today: Day) -> Result<bool>;
}

/// How many days usage is kept: enough to compare a year with the one before.
pub(super) const USAGE_DAYS: Day = 800;

/// How many rows of each table one call of [`Counts::forget_old`] removes.
pub(super) const FORGOTTEN_AT_ONCE: i64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Counter {
    /// A hash of what it counts.
    pub id: Uuid,
    /// The first day after its period.
    pub ends: Day,
    /// Whose count it is, for operators.
    pub account: Arc<str>,
}

/// The agent, caller, user and groups that some usage is counted for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Consumer {
    pub owner: Owner,
    pub user: Arc<str>,
    /// The groups of the caller and of the user, as a JSON list.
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
    /// Zero if the sum covers all the days.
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

/// The figures of a usage row, in the order of the stores' columns.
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

/// One value for each [`Total`].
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
    /// The key begins with the day, so a range of days is a range of keys. The rest is a hash, since names can be
    /// long.
    pub(super) fn key(&self) -> Uuid {
        let Consumer { owner, user, groups } = &self.consumer;
        let digest = owner.uuid_for("usage", format!("{user}\n{groups}").as_bytes());
        Uuid::from_u128(first_key(self.day).as_u128() | digest.as_u128() >> 32)
    }
}

/// The lowest possible key for that day.
pub(super) fn first_key(day: Day) -> Uuid {
    Uuid::from_u128((day.clamp(0, u32::MAX.into()) as u128) << 96)
}

/// How much [`Counts::take`] grants from a counter whose value is `used`.
pub(super) fn granted(used: i64, wanted: i64, limit: i64) -> i64 {
    wanted.min((limit - used).max(0)).max(-used)
}
