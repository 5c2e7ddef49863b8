//! Counts messages against the quotas for a day or a month.
//!
//! The counts are in the store. A node takes a small *allotment* of messages from a count at a time, so that most
//! messages need no write. A quota is therefore never exceeded. It can fall short only by what other nodes hold, or
//! a crashed one held.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use jiff::tz::Offset;
use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

use super::rules::Account;
use crate::protocol::{Error, ErrorKind, Result};
use crate::store::{Counter, DAY, Day, Store};
use crate::task::{Millis, elapsed};

/// The allotments of all nodes together are at most the quota divided by this.
const ALLOTMENT_DIVISOR: i64 = 200;
const LARGEST_ALLOTMENT: i64 = 1000;

/// How long a node assumes that a quota is still used up. Another node may return some of it.
const EMPTY_FOR: Duration = Duration::from_secs(1);

/// How long a node keeps an unused allotment.
const IDLE_FOR: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct MessageCounts(Mutex<HashMap<CountKey, Allotment>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CountKey {
    account: Arc<str>,
    pub period: Period,
    ends: Day,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Period {
    Day,
    Month,
}

struct Allotment {
    left: i64,
    /// How many it was last filled with.
    size: i64,
    last_use: Instant,
    empty_until: Option<Instant>,
    /// Held by the one request that asks the store.
    filling: Arc<tokio::sync::Mutex<()>>,
}

impl MessageCounts {
    /// Counts a message that arrived `at` that time against all of the accounts, or against none.
    pub(crate) async fn charge(&self, store: &dyn Store, accounts: &[Account], at: Millis) -> Result<()> {
        let mut charged = 0;
        for (account, key, limit) in limits(accounts, at) {
            let what = if key.period == Period::Day { "messages a day" } else { "messages a month" };
            let retry_after = Some(elapsed(at, key.ends * DAY));
            let refusal = match self.take_one(store, key, limit).await {
                Ok(true) => {
                    charged += 1;
                    continue;
                }
                Ok(false) => {
                    Error { retry_after, ..Error::new(ErrorKind::RateLimited, account.used_up(limit, what)) }
                }
                Err(error) => error,
            };
            limits(accounts, at)
                .take(charged)
                .for_each(|(_, key, _)| self.with_allotment(&key, |allotment| allotment.left += 1));
            return Err(refusal);
        }
        Ok(())
    }

    /// Refunds a message that was charged on any node, and then turned out to be a retry or to have had no effect.
    pub(crate) fn refund(&self, accounts: &[Account], at: Millis) {
        limits(accounts, at)
            .for_each(|(_, key, _)| self.with_allotment(&key, |allotment| allotment.left += 1));
    }

    /// Returns idle allotments to the store, and whatever refunds have added to the others.
    pub(crate) async fn give_back_surplus(&self, store: &dyn Store) {
        let mut surplus = Vec::new();
        self.0.lock().retain(|key, allotment| {
            let is_idle = allotment.last_use.elapsed() > IDLE_FOR;
            let kept = if is_idle { 0 } else { allotment.left.min(allotment.size - 1).max(0) };
            surplus.extend((allotment.left > kept).then(|| (key.counter(), allotment.left - kept)));
            allotment.left = kept;
            !is_idle
        });
        give_back(store, surplus).await;
    }

    pub(crate) async fn give_back_all(&self, store: &dyn Store) {
        let all = self
            .0
            .lock()
            .drain()
            .filter(|(_, allotment)| allotment.left > 0)
            .map(|(key, allotment)| (key.counter(), allotment.left))
            .collect();
        give_back(store, all).await;
    }

    /// What this node has taken from a counter and not used yet.
    pub(super) fn unused(&self, key: &CountKey) -> i64 {
        self.0.lock().get(key).map_or(0, |allotment| allotment.left)
    }

    async fn take_one(&self, store: &dyn Store, key: CountKey, limit: i64) -> Result<bool> {
        let filling = match self
            .with_allotment(&key, |allotment| allotment.take_one().ok_or_else(|| allotment.filling.clone()))
        {
            Ok(is_taken) => return Ok(is_taken),
            Err(filling) => filling,
        };
        let _filling = filling.lock().await;
        if let Some(is_taken) = self.with_allotment(&key, Allotment::take_one) {
            return Ok(is_taken);
        }
        let size = (limit / ALLOTMENT_DIVISOR / store.nodes() as i64).clamp(1, LARGEST_ALLOTMENT);
        let granted = store.counts().take(key.counter(), size, limit).await?;
        Ok(self.with_allotment(&key, |allotment| {
            (allotment.left, allotment.size) = (allotment.left + granted, size);
            allotment.empty_until = (granted == 0).then(|| Instant::now() + EMPTY_FOR);
            allotment.take_one() == Some(true)
        }))
    }

    fn with_allotment<T>(&self, key: &CountKey, work: impl FnOnce(&mut Allotment) -> T) -> T {
        let (mut allotments, now) = (self.0.lock(), Instant::now());
        let new =
            || Allotment { left: 0, size: 1, last_use: now, empty_until: None, filling: Arc::default() };
        let allotment = allotments.entry(key.clone()).or_insert_with(new);
        allotment.last_use = now;
        work(allotment)
    }
}

impl Allotment {
    /// Whether a message could be taken. `None` if the store must be asked.
    fn take_one(&mut self) -> Option<bool> {
        if self.left > 0 {
            self.left -= 1;
            return Some(true);
        }
        self.empty_until.filter(|until| self.last_use < *until).map(|_| false)
    }
}

impl CountKey {
    pub(super) fn counter(&self) -> Counter {
        let digest =
            blake3::Hasher::new().update(&[self.period as u8]).update(self.account.as_bytes()).finalize();
        Counter {
            id: Uuid::from_bytes(std::array::from_fn(|at| digest.as_bytes()[at])),
            ends: self.ends,
            account: self.account.clone(),
        }
    }
}

impl Period {
    /// The first day after the period that has this time, in UTC.
    fn end(self, at: Millis) -> Day {
        let days_left = || {
            let date = Offset::UTC.to_datetime(Timestamp::from_millisecond(at).unwrap_or_default()).date();
            date.days_in_month() - date.day()
        };
        at.div_euclid(DAY) + 1 + if self == Self::Month { Day::from(days_left()) } else { 0 }
    }
}

/// A hash of the counters that a message is charged to. `None` if there are none.
pub(crate) fn digest_of_counts(accounts: &[Account]) -> Option<u64> {
    let digests = limits(accounts, 0).map(|(_, key, _)| key.counter().id.as_u64_pair().0);
    digests.reduce(u64::wrapping_add)
}

pub(super) fn limits(accounts: &[Account], at: Millis) -> impl Iterator<Item = (&Account, CountKey, i64)> {
    accounts.iter().flat_map(move |account| {
        let settings = &account.quota.settings;
        let limits = [(Period::Day, settings.messages_per_day), (Period::Month, settings.messages_per_month)];
        limits.into_iter().filter_map(move |(period, limit)| {
            let limit = limit?.into();
            Some((account, CountKey { account: account.name.clone(), period, ends: period.end(at) }, limit))
        })
    })
}

/// A failure is not retried, since the call may have taken effect, and returning twice would raise the quota.
async fn give_back(store: &dyn Store, amounts: Vec<(Counter, i64)>) {
    for some in amounts.chunks(32) {
        join_all(some.iter().map(|(counter, amount)| store.counts().take(counter.clone(), -amount, 0))).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quota::QuotaRules;
    use crate::store::memory::Memory;

    fn time(text: &str) -> Millis {
        text.parse::<Timestamp>().unwrap().as_millisecond()
    }

    #[tokio::test(start_paused = true)]
    async fn a_day_and_a_month_each_begin_afresh_and_a_refusal_counts_against_neither() {
        let (store, counts, mut rules) = (Memory::new(), MessageCounts::default(), QuotaRules::default());
        rules
            .add(toml::from_str("for = 'ann'\nmessages_per_day = 2\nmessages_per_month = 3").unwrap())
            .unwrap();
        let accounts = rules.of_caller("ann", &Default::default());
        let mut waits = Vec::new();
        for day in ["02-28", "02-28", "02-28", "02-29", "02-29", "02-29", "03-01", "03-01"] {
            let charged = counts.charge(&store, &accounts, time(&format!("2028-{day}T23:00Z"))).await;
            waits.push(charged.err().map(|error| error.retry_after.unwrap().as_secs() / 3600));
        }
        assert_eq!(waits, [None, None, Some(1), None, Some(1), Some(1), None, None]);
    }

    #[tokio::test(start_paused = true)]
    async fn what_one_node_has_refunded_another_can_use() {
        let (store, nodes, mut rules) =
            (Memory::new(), <[MessageCounts; 2]>::default(), QuotaRules::default());
        rules.add(toml::from_str("for = '*'\nmessages_per_day = 1").unwrap()).unwrap();
        let accounts = rules.of_caller("ann", &Default::default());
        nodes[0].charge(&store, &accounts, 0).await.unwrap();
        nodes[0].refund(&accounts, 0);
        assert!(nodes[1].charge(&store, &accounts, 0).await.is_err());
        nodes[0].give_back_surplus(&store).await;
        tokio::time::advance(EMPTY_FOR).await;
        assert!(nodes[1].charge(&store, &accounts, 0).await.is_ok());
        assert!(nodes[0].charge(&store, &accounts, 0).await.is_err());
    }
}
