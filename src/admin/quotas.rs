//! The quotas of the settings, with how much of each is used.

use axum::extract::State;
use serde_json::{Value, json};

use super::Admin;
use super::query::Query;
use super::reply::{Json, Reply};
use crate::quota::QuotaUse;

/// How many callers are shown for a quota that counts each apart.
const SHOWN_ACCOUNTS: usize = 100;

pub(super) async fn list(State(Admin { engine, .. }): State<Admin>, mut query: Query) -> Reply {
    let text = query.take::<String>("q")?.unwrap_or_default().trim().to_lowercase();
    query.finish()?;
    let (store, now, rules) = (&**engine.store(), engine.now(), engine.settings().quotas.clone());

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
    let is_wanted = |caller: &str| caller.to_lowercase().contains(&text);
    let uses = engine.quotas.messages.uses(store, &rules, is_wanted, now).await?;
    Ok(Json(json!({"quotas": uses.into_iter().map(show).collect::<Value>()})))
}
