//! The quotas of the settings, with how much of each is used.

use std::collections::BTreeSet;

use axum::extract::State;
use serde_json::{Value, json};

use super::Admin;
use super::query::Query;
use super::reply::{Json, Reply};
use crate::quota::{QuotaUse, first_day_of_month};
use crate::store::{DAY, UsageColumn};

/// How many callers are shown for a quota that counts each apart.
const SHOWN_ACCOUNTS: usize = 100;

pub(super) async fn list(State(Admin { engine, .. }): State<Admin>, mut query: Query) -> Reply {
    let text = query.take::<String>("q")?.unwrap_or_default().trim().to_lowercase();
    query.finish()?;
    let (store, now, rules) = (&**engine.store(), engine.now(), engine.settings().quotas.clone());

    // A counter is stored under a digest of its caller's name, so the names come from the month's usage.
    let mut callers = BTreeSet::new();
    if rules.counts_messages_of_each_caller() {
        _ = engine.usage.write(store, now).await;
        let month = first_day_of_month(now)..=now.div_euclid(DAY);
        let sums = |column| store.counts().usage(month.clone(), column, false);
        let (of_callers, of_users) = tokio::try_join!(sums(UsageColumn::Caller), sums(UsageColumn::User))?;
        callers.extend(of_callers.into_iter().chain(of_users).map(|sum| sum.name));
        callers.retain(|name| name.to_lowercase().contains(&text));
    }
    let show = |QuotaUse { settings, accounts }| {
        json!({
            "for": settings.callers.to_string(),
            "each": settings.each,
            "messagesPerDay": settings.messages_per_day,
            "messagesPerMonth": settings.messages_per_month,
            "requestsPerSecond": settings.requests_per_second,
            "openTasks": settings.open_tasks,
            "accounts": accounts[..accounts.len().min(SHOWN_ACCOUNTS)],
            "totalAccounts": accounts.len(),
        })
    };
    let uses = engine.quotas.messages.uses(store, &rules, &callers, now).await?;
    Ok(Json(json!({"quotas": uses.into_iter().map(show).collect::<Value>()})))
}
