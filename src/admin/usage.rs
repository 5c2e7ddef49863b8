//! What callers have used.

use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_DISPOSITION;
use http::{HeaderMap, header::ACCEPT};
use serde_json::json;

use super::Admin;
use super::guard::Permit;
use super::query::{Query, time};
use super::reply::{self, Json, Problem};
use crate::store::{DAY, UsageColumn};
use crate::usage::{Breakdown, UsageReport};

pub(super) async fn get(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    mut query: Query,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (by, is_daily) = (query.take("by")?.unwrap_or(Breakdown::CALLER), query.take("daily")? == Some(true));
    let (since, until) = (query.read("since", time)?.unwrap_or(0), query.read("until", time)?);
    let agent: Option<String> = query.take("agent")?;
    let (text, top) = (query.take::<String>("q")?, query.number("top", 1..=u32::MAX)?);
    let only = query.read("names", |list| {
        serde_json::from_str::<Vec<String>>(list).map_err(|_| r#"must be a JSON list such as ["ann", "bob"]"#)
    })?;
    let is_csv = query.read("format", |name| match name {
        "csv" | "json" => Ok(name == "csv"),
        _ => Err("must be json or csv"),
    })?;
    query.finish()?;
    agent.iter().try_for_each(|agent| permit.check_agent(agent))?;

    let (engine, store) = (&admin.engine, &**admin.engine.store());
    // A store that takes no writes can still be read.
    _ = engine.usage.write(store, engine.now()).await;
    let days = since.div_euclid(DAY)..=until.map_or(u32::MAX.into(), |until| (until - 1).div_euclid(DAY));
    // Callers and users can be very many, so the store leaves out the others. It knows groups only as lists.
    let in_store = only.clone().filter(|_| matches!(by.column, UsageColumn::Caller | UsageColumn::User));
    let mut sums = store.counts().usage(days, by.column, is_daily, in_store).await?;
    sums.retain(|sum| permit.covers(&sum.agent) && agent.as_ref().is_none_or(|agent| *agent == sum.agent));
    let mut report = UsageReport::new(by, is_daily, sums.into_iter());
    if let Some(text) = text.map(|text| text.trim().to_lowercase()) {
        report.keep_names(|name| name.to_lowercase().contains(&text));
    }
    only.inspect(|only| report.keep_names(|name| only.iter().any(|wanted| wanted == name)));
    let names = report.names();
    top.inspect(|top| report.keep_top(*top as usize));
    if !is_csv
        .unwrap_or_else(|| headers.get(ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/csv")))
    {
        return Ok(Json(json!({"usage": report.json(), "totalSize": names})).into_response());
    }
    let name = [(CONTENT_DISPOSITION, r#"attachment; filename="usage.csv""#)];
    Ok((name, reply::typed("text/csv; charset=utf-8", report.csv())).into_response())
}
