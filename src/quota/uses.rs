//! How much of each quota is used, for operators.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::messages::{MessageCounts, Period, limits};
use super::rules::{Account, Quota, QuotaRules, QuotaSettings};
use crate::store::{Counter, Result, Store};
use crate::task::Millis;

pub(crate) struct QuotaUse<'a> {
    pub settings: &'a QuotaSettings,
    /// The fullest first.
    pub accounts: Vec<AccountUse>,
}

/// A count is `None` if the quota has no limit for that period.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AccountUse {
    /// `None` if the quota's callers share it.
    caller: Option<String>,
    today: Option<i64>,
    this_month: Option<i64>,
    /// The share of the limit that is nearest to being used up.
    #[serde(skip)]
    fullness: f64,
}

impl MessageCounts {
    /// A quota that counts each caller apart has an account for each caller that has used some of it and `is_wanted`.
    ///
    /// The allotments that other nodes hold count as used.
    pub(crate) async fn uses<'a>(
        &self,
        store: &dyn Store,
        rules: &'a QuotaRules,
        is_wanted: impl Fn(&str) -> bool,
        now: Millis,
    ) -> Result<Vec<QuotaUse<'a>>> {
        let counters: HashMap<_, _> = store.counts().counters().await?.into_iter().collect();
        let use_of_quota = |quota: &'a Arc<Quota>| {
            let of = |caller: Option<&str>| AccountUse {
                caller: caller.map(str::to_owned),
                ..self.use_of(Account::new(quota, caller.unwrap_or_default()), &counters, now)
            };
            let mut accounts = vec![of(None)];
            if quota.settings.each {
                let callers = counters.keys().filter_map(|counter| quota.caller_of(&counter.account));
                let callers: BTreeSet<_> = callers.filter(|caller| is_wanted(caller)).collect();
                accounts = callers.into_iter().map(Some).map(of).filter(|it| it.fullness > 0.0).collect();
            }
            accounts.sort_by(|a, b| b.fullness.total_cmp(&a.fullness));
            QuotaUse { settings: &quota.settings, accounts }
        };
        Ok(rules.0.iter().map(use_of_quota).collect())
    }

    fn use_of(&self, account: Account, counters: &HashMap<Counter, i64>, now: Millis) -> AccountUse {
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
