//! Counts messages against the quotas for a day or a month.
//!
//! The store has the counts. A node takes a small *lot* of messages from one at a time, so that most messages cost no
//! write. So a quota is never exceeded, and what other nodes hold, or a crashed one held, is all that it can fall short.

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

/// The lots of all nodes together are at most this part of a quota.
const LOTS_IN_A_QUOTA: i64 = 200;
const LARGEST_LOT: i64 = 1000;

/// How long a node believes that a quota is used up. Another may give some back.
const EMPTY_FOR: Duration = Duration::from_secs(1);

/// How long a node keeps a lot that nobody uses.
const IDLE_FOR: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct MessageCounts(Mutex<HashMap<Key, Lot>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    account: Arc<str>,
    pub period: Period,
    ends: Day,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Period {
    Day,
    Month,
}

struct Lot {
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
                .for_each(|(_, key, _)| self.with_lot(&key, |lot| lot.left += 1));
            return Err(refusal);
        }
        Ok(())
    }

    /// For a message that was charged, on any node, and has turned out to be a retry or to have had no effect.
    pub(crate) fn refund(&self, accounts: &[Account], at: Millis) {
        limits(accounts, at).for_each(|(_, key, _)| self.with_lot(&key, |lot| lot.left += 1));
    }

    /// Gives back the lots that are idle, and what refunds have added to the others.
    pub(crate) async fn give_back_surplus(&self, store: &dyn Store) {
        let mut surplus = Vec::new();
        self.0.lock().retain(|key, lot| {
            let is_idle = lot.last_use.elapsed() > IDLE_FOR;
            let kept = if is_idle { 0 } else { lot.left.min(lot.size - 1).max(0) };
            surplus.extend((lot.left > kept).then(|| (key.counter(), lot.left - kept)));
            lot.left = kept;
            !is_idle
        });
        give_back(store, surplus).await;
    }

    pub(crate) async fn give_back_all(&self, store: &dyn Store) {
        let all = self
            .0
            .lock()
            .drain()
            .filter(|(_, lot)| lot.left > 0)
            .map(|(key, lot)| (key.counter(), lot.left))
            .collect();
        give_back(store, all).await;
    }

    /// What this node has taken from a counter and not used yet.
    pub(super) fn unused(&self, key: &Key) -> i64 {
        self.0.lock().get(key).map_or(0, |lot| lot.left)
    }

    async fn take_one(&self, store: &dyn Store, key: Key, limit: i64) -> Result<bool> {
        let filling = match self.with_lot(&key, |lot| lot.take_one().ok_or_else(|| lot.filling.clone())) {
            Ok(is_taken) => return Ok(is_taken),
            Err(filling) => filling,
        };
        let _filling = filling.lock().await;
        if let Some(is_taken) = self.with_lot(&key, Lot::take_one) {
            return Ok(is_taken);
        }
        let size = (limit / LOTS_IN_A_QUOTA / store.nodes() as i64).clamp(1, LARGEST_LOT);
        let granted = store.counts().take(key.counter(), size, limit).await?;
        Ok(self.with_lot(&key, |lot| {
            (lot.left, lot.size) = (lot.left + granted, size);
            lot.empty_until = (granted == 0).then(|| Instant::now() + EMPTY_FOR);
            lot.take_one() == Some(true)
        }))
    }

    fn with_lot<T>(&self, key: &Key, work: impl FnOnce(&mut Lot) -> T) -> T {
        let (mut lots, now) = (self.0.lock(), Instant::now());
        let new = || Lot { left: 0, size: 1, last_use: now, empty_until: None, filling: Arc::default() };
        let lot = lots.entry(key.clone()).or_insert_with(new);
        lot.last_use = now;
        work(lot)
    }
}

impl Lot {
    /// `None` if only the store can tell.
    fn take_one(&mut self) -> Option<bool> {
        if self.left > 0 {
            self.left -= 1;
            return Some(true);
        }
        self.empty_until.filter(|until| self.last_use < *until).map(|_| false)
    }
}

impl Key {
    pub(super) fn counter(&self) -> Counter {
        let digest =
            blake3::Hasher::new().update(&[self.period as u8]).update(self.account.as_bytes()).finalize();
        Counter { id: Uuid::from_bytes(std::array::from_fn(|at| digest.as_bytes()[at])), ends: self.ends }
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

/// Stands for the counts that a message is charged to. `None` if there are none.
pub(crate) fn digest_of_counts(accounts: &[Account]) -> Option<u64> {
    let digests = limits(accounts, 0).map(|(_, key, _)| key.counter().id.as_u64_pair().0);
    digests.reduce(u64::wrapping_add)
}

pub(super) fn limits(accounts: &[Account], at: Millis) -> impl Iterator<Item = (&Account, Key, i64)> {
    accounts.iter().flat_map(move |account| {
        let settings = &account.quota.settings;
        let limits = [(Period::Day, settings.messages_per_day), (Period::Month, settings.messages_per_month)];
        limits.into_iter().filter_map(move |(period, limit)| {
            let limit = limit?.into();
            Some((account, Key { account: account.name.clone(), period, ends: period.end(at) }, limit))
        })
    })
}

/// It is not tried again, since a call that failed may have gone through, and a quota must not grow.
async fn give_back(store: &dyn Store, amounts: Vec<(Counter, i64)>) {
    for some in amounts.chunks(32) {
        join_all(some.iter().map(|&(counter, amount)| store.counts().take(counter, -amount, 0))).await;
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
