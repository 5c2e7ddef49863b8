//! The `[[quotas]]` of the settings, and which of them a message counts against. No I/O.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::limiter::read_rate;
use crate::task::{CallerPattern, ClientMessage, Entitlements, Lineage, Owner};

#[derive(Clone, Default)]
pub(crate) struct QuotaRules(pub(super) Vec<Arc<Quota>>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `for` and a limit")]
pub(crate) struct QuotaSettings {
    /// Whose use it counts: any entry that an agent's `allow` takes.
    #[serde(rename = "for")]
    #[schemars(with = "String")]
    pub callers: CallerPattern,
    /// Whether each of those callers has the whole quota to itself.
    #[serde(default)]
    pub each: bool,
    /// Messages in a day, in UTC.
    pub messages_per_day: Option<u32>,
    /// Messages in a calendar month, in UTC.
    pub messages_per_month: Option<u32>,
    /// The steady rate of requests of any kind.
    #[serde(default, deserialize_with = "read_rate")]
    #[schemars(range(min = 1e-5, max = 1e9))]
    pub requests_per_second: Option<f64>,
    /// Tasks that are being worked on.
    pub open_tasks: Option<usize>,
}

pub(super) struct Quota {
    pub settings: QuotaSettings,
    name: Arc<str>,
}

/// What one quota counts together: all of its callers, or with `each` one of them.
pub(crate) struct Account {
    pub(super) quota: Arc<Quota>,
    /// It does not depend on the limits, so changing those keeps the counts.
    pub(super) name: Arc<str>,
}

impl Quota {
    /// The caller whose account of this quota has that name, if it is one of a quota that counts each caller apart.
    pub(super) fn caller_of<'a>(&self, account: &'a str) -> Option<&'a str> {
        account.strip_prefix(&*self.name)?.strip_prefix('\n')
    }
}

impl QuotaRules {
    pub(crate) fn add(&mut self, settings: QuotaSettings) -> Result<(), String> {
        let QuotaSettings {
            callers,
            each,
            messages_per_day,
            messages_per_month,
            requests_per_second,
            open_tasks,
        } = &settings;
        if (messages_per_day, messages_per_month, requests_per_second, open_tasks)
            == (&None, &None, &None, &None)
        {
            return Err("a quota needs `messages_per_day`, `messages_per_month`, `requests_per_second` or `open_tasks`".to_owned());
        }
        let name = if *each { format!("each of {callers}") } else { callers.to_string() };
        if self.0.iter().any(|quota| *quota.name == name) {
            return Err(format!("there is a quota for {name} already; put all of its limits in that one"));
        }
        self.0.push(Arc::new(Quota { settings, name: name.into() }));
        Ok(())
    }

    pub(crate) fn of_caller(&self, name: &str, held: &Entitlements) -> Vec<Account> {
        // Unlike in `allow`, `*` includes anonymous callers. Otherwise a caller could escape its quota by omitting
        // its key.
        let is_for_all =
            |callers: &CallerPattern| matches!(callers, CallerPattern::Prefix(it) if it.is_empty());
        let applies = |quota: &&Arc<Quota>| {
            is_for_all(&quota.settings.callers) || quota.settings.callers.admits(name, held)
        };
        self.0.iter().filter(applies).map(|quota| Account::new(quota, name)).collect()
    }

    /// The accounts of a delegated call's user that are not also its caller's.
    pub(crate) fn of_user(&self, lineage: Option<&Lineage>, of_caller: &[Account]) -> Vec<Account> {
        let Some(Lineage { user, .. }) = lineage.and_then(Lineage::as_child) else { return Vec::new() };
        let mut accounts = self.of_caller(&user.name, &user.entitlements);
        accounts.retain(|account| of_caller.iter().all(|known| known.name != account.name));
        accounts
    }

    /// `lineage` is that of the message's task.
    pub(crate) fn of_message(
        &self,
        owner: &Owner,
        message: &ClientMessage,
        lineage: Option<&Arc<Lineage>>,
    ) -> Vec<Account> {
        let mut accounts = self.of_caller(&owner.caller, message.entitlements());
        accounts.extend(self.of_user(lineage.map(|it| &**it), &accounts));
        accounts
    }
}

impl Account {
    pub(super) fn new(quota: &Arc<Quota>, caller: &str) -> Self {
        // A newline is a safe separator, since no name contains one.
        let name =
            if quota.settings.each { format!("{}\n{caller}", quota.name).into() } else { quota.name.clone() };
        Self { name, quota: quota.clone() }
    }

    pub(super) fn used_up(&self, limit: impl std::fmt::Display, what: &str) -> String {
        format!("the quota of {limit} {what} for {} is used up", self.quota.name)
    }
}
