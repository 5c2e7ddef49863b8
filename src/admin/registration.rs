//! Registering, changing and removing an agent.

use axum::Extension;
use axum::extract::State;
use http::header::IF_MATCH;
use http::{HeaderMap, StatusCode};
use serde_json::json;

use super::body::JsonBody;
use super::guard::Permit;
use super::query::{Id, Query};
use super::reply::{Json, Problem, Reply};
use super::{Admin, to_the_end};
use crate::config::Table;
use crate::registry::{AgentChange, EarlierTasks, Refusal, Terms};
use crate::store::Version;

/// Settings that are read have this member, so that an edit of them cannot replace a later one.
pub(super) const VERSION: &str = "version";

pub(super) async fn put(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(name): Id,
    mut query: Query,
    headers: HeaderMap,
    JsonBody(mut settings): JsonBody<Table>,
) -> Reply {
    permit.check_agent(&name)?;
    let earlier_tasks = query.read("earlierTasks", |text| match text {
        "keep" => Ok(EarlierTasks::Keep),
        "erase" => Ok(EarlierTasks::Erase),
        _ => Err("must be `keep` or `erase`"),
    })?;
    query.finish()?;
    let not_a_version = || Problem::invalid(VERSION, "must be the number that came with the settings");
    let in_body = settings.remove(VERSION).map(|it| it.as_i64().ok_or_else(not_a_version)).transpose()?;
    let expected = if_match(&headers)?.or(in_body);
    let terms = Terms { expected, earlier_tasks, operator: permit.operator.clone() };
    let mut shown = json!({"name": name});
    let change = to_the_end(async move { admin.registry.put_agent(&name, &settings, terms).await });
    let AgentChange { version, replaced, cleared_secrets } = change.await??;
    (shown["version"], shown["replacedVersion"]) = (version.into(), replaced.into());
    shown["clearedSecrets"] = cleared_secrets.into();
    Ok(Json(shown))
}

pub(super) async fn remove(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(name): Id,
    query: Query,
    headers: HeaderMap,
) -> Reply {
    permit.check_agent(&name)?;
    query.finish()?;
    let (expected, shown) = (if_match(&headers)?, json!({"removed": name}));
    to_the_end(async move { admin.registry.remove_agent(&name, expected).await }).await??;
    Ok(Json(shown))
}

fn if_match(headers: &HeaderMap) -> Result<Option<Version>, Problem> {
    let read =
        |tag: &http::HeaderValue| tag.to_str().ok()?.trim_start_matches("W/").trim_matches('"').parse().ok();
    let tag = headers.get(IF_MATCH).filter(|tag| *tag != "*");
    tag.map(|tag| read(tag).ok_or_else(|| Problem::invalid("If-Match", "must be the agent's ETag")))
        .transpose()
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Engine(error) => return error.into(),
            Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
            Refusal::Forbidden(_) => StatusCode::FORBIDDEN,
            Refusal::NotFound(_) => StatusCode::NOT_FOUND,
            Refusal::Conflict(_) => StatusCode::CONFLICT,
            Refusal::Outdated(_) => StatusCode::PRECONDITION_FAILED,
            Refusal::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refusal.to_string())
    }
}
