//! Registered keys.

use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::JsonBody;
use super::query::{Id, Query};
use super::reply::{Json, Problem, Reply};
use super::{Admin, to_the_end};
use crate::access::{Label, RegisteredKey};
use crate::protocol::{Timestamp, text};
use crate::registry::NewKey;
use crate::task::Millis;

const PAGE_SIZE: u32 = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyRequest {
    caller: Label,
    groups: Option<Vec<String>>,
    scopes: Option<Vec<String>>,
    expires: Option<String>,
}

pub(super) async fn create(State(admin): State<Admin>, JsonBody(request): JsonBody<KeyRequest>) -> Reply {
    let new = NewKey {
        caller: request.caller,
        groups: request.groups.unwrap_or_default(),
        scopes: request.scopes.unwrap_or_default(),
        expires: request.expires.map(|text| end_of_life(&text, admin.engine.now())).transpose()?,
    };
    let was_open = admin.access.rules().admits_strangers();
    let registry = admin.registry.clone();
    let (key, secret) = to_the_end(async move { registry.create_key(new).await }).await??;
    let mut shown = show(&key);
    shown["key"] = secret.into();
    shown["turnedOnAuthentication"] = (was_open && !admin.access.rules().admits_strangers()).into();
    if !admin.access.rules().admin.has_credentials() {
        shown["adminTokenFile"] = admin.made_token.get().ok().map(|kept| kept.file.to_string_lossy()).into();
    }
    Ok(Json(shown))
}

pub(super) async fn list(State(admin): State<Admin>, mut query: Query) -> Reply {
    let (caller, first) = (query.take::<String>("caller")?, query.take("pageToken")?);
    let size = query.number("pageSize", 1..=PAGE_SIZE)?.unwrap_or(PAGE_SIZE) as usize;
    query.finish()?;
    let keys = admin.registry.keys().page(first, caller.as_deref(), size + 1);
    let next = keys.get(size).map(|key| key.id().to_string()).unwrap_or_default();
    let rules = admin.access.rules();
    Ok(Json(json!({
        "keys": keys.iter().take(size).map(show).collect::<Value>(),
        "nextPageToken": next,
        "authenticates": rules.authenticates(),
        "admitsStrangers": rules.admits_strangers(),
    })))
}

pub(super) async fn revoke(State(admin): State<Admin>, Id(id): Id) -> Reply {
    // Not quoted, since it may be the key itself.
    let id = id.parse().map_err(|problem| Problem::not_found(&format!("that {problem}")))?;
    Ok(Json(show(&to_the_end(async move { admin.registry.revoke_key(id).await }).await??)))
}

fn show(key: &RegisteredKey) -> Value {
    json!({
        "id": key.id().to_string(),
        "caller": key.caller(),
        "groups": key.entitlements().groups,
        "scopes": key.entitlements().scopes,
        "created": Timestamp::from_millis(key.created),
        "expires": key.expires.map(Timestamp::from_millis),
    })
}

/// A time, or how long from `now`.
fn end_of_life(text: &str, now: Millis) -> Result<Millis, Problem> {
    let from_now = || {
        Some(Timestamp::from_millis(
            now.checked_add(text::duration(text).ok()?.as_millis().try_into().ok()?)?,
        ))
    };
    let stated = serde_json::from_value(text.into()).ok();
    let time = stated.into_iter().chain(from_now()).find(|time| time.is_valid());
    let problem = "must be a time such as 2027-06-30T00:00:00Z, or a duration such as 90d";
    time.map(Timestamp::as_millis).ok_or_else(|| Problem::invalid("expires", problem))
}
