//! How much of each quota is used, for operators.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::Serialize;

use super::messages::{MessageCounts, Period, limits};
use super::rules::{Account, QuotaRules, QuotaSettings};
use crate::store::{Counter, DAY, Day, Result, Store};
use crate::task::Millis;

pub(crate) struct QuotaUse<'a> {
    pub settings: &'a QuotaSettings,
    /// The fullest first.
    pub accounts: Vec<AccountUse<'a>>,
}

/// A count is `None` if the quota has no limit for that period.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AccountUse<'a> {
    /// `None` if the quota's callers share it.
    caller: Option<&'a str>,
    today: Option<i64>,
    this_month: Option<i64>,
    /// The share of the limit that is nearest to being used up.
    #[serde(skip)]
    fullness: f64,
}

impl MessageCounts {
    /// A quota that counts each caller apart has an account for those of `callers` that have used some of it.
    ///
    /// The lots that other nodes hold count as used.
    pub(crate) async fn uses<'a>(
        &self,
        store: &dyn Store,
        rules: &'a QuotaRules,
        callers: &'a BTreeSet<String>,
        now: Millis,
    ) -> Result<Vec<QuotaUse<'a>>> {
        let counters = store.counts().counters().await?.into_iter().collect();
        let mut uses = Vec::new();
        for quota in &rules.0 {
            let of = |caller: Option<&'a str>| AccountUse {
                caller,
                ..self.use_of(Account::new(quota, caller.unwrap_or_default()), &counters, now)
            };
            let mut accounts = match quota.settings.each {
                true if !quota.settings.counts_messages() => Vec::new(),
                true => callers.iter().map(|name| of(Some(name))).filter(|it| it.fullness > 0.0).collect(),
                false => vec![of(None)],
            };
            accounts.sort_by(|a, b| b.fullness.total_cmp(&a.fullness));
            uses.push(QuotaUse { settings: &quota.settings, accounts });
            // There may be many quotas and very many callers, and this thread serves clients too.
            tokio::task::yield_now().await;
        }
        Ok(uses)
    }

    fn use_of(&self, account: Account, counters: &HashMap<Counter, i64>, now: Millis) -> AccountUse<'static> {
        let mut used = AccountUse::default();
        for (_, key, limit) in limits(&[account], now) {
            let count = counters.get(&key.counter()).map_or(0, |taken| (taken - self.unused(&key)).max(0));
            match key.period {
                Period::Day => used.today = Some(count),
                Period::Month => used.this_month = Some(count),
            }
            used.fullness = used.fullness.max(count as f64 / limit.max(1) as f64);
        }
        used
    }
}

/// In UTC.
pub(crate) fn first_day_of_month(now: Millis) -> Day {
    let date = Offset::UTC.to_datetime(Timestamp::from_millisecond(now).unwrap_or_default()).date();
    now.div_euclid(DAY) + 1 - Day::from(date.day())
}
