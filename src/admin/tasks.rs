//! One task, whoever owns it: its standing, its log, and a way to stop it.

use axum::extract::State;
use axum::response::Response;
use futures_util::TryStreamExt;
use serde::Serialize;
use serde_json::{Value, json};

use super::Admin;
use super::query::Id;
use super::reply::{self, Json, Problem, Reply};
use crate::engine::Caller;
use crate::protocol::{CancelTaskRequest, Error, Timestamp};
use crate::store::Head;
use crate::task::{Event, Position, TaskId};
use crate::telemetry::Attempt;

pub(super) async fn get(State(admin): State<Admin>, Id(id): Id) -> Reply {
    let head = admin.head(&id).await?;
    let attempts = admin.engine.telemetry().webhook_attempts(head.id);
    // A webhook's path, query and credentials are its owner's secrets.
    let webhooks = admin.engine.store().webhooks(head.id).await?.into_iter().map(|webhook| {
        let own = attempts.iter().filter(|attempt| attempt.webhook == webhook.config.id);
        let attempts: Value = own.map(show_attempt).collect();
        json!({"id": webhook.config.id, "receiver": webhook.receiver(), "attempts": attempts})
    });
    let mut shown = show(&head);
    shown["webhooks"] = webhooks.collect();
    Ok(Json(shown))
}

#[derive(Serialize)]
struct Entry {
    position: Position,
    event: Event,
}

pub(super) async fn events(State(admin): State<Admin>, Id(id): Id) -> Result<Response, Problem> {
    let (log, mut position) = (admin.engine.log(admin.head(&id).await?.id)?, 0);
    Ok(reply::lines(log.map_ok(move |event| {
        position += 1;
        Entry { position, event }
    })))
}

pub(super) async fn cancel(State(admin): State<Admin>, Id(id): Id) -> Reply {
    let id = id.strip_suffix(":cancel").ok_or_else(|| Problem::not_found("a POST must end in `:cancel`"))?;
    let head = admin.head(id).await?;
    let request = CancelTaskRequest { id: id.to_owned(), ..Default::default() };
    let task = admin.engine.cancel_task(&Caller::new(head.owner), request).await?;
    tracing::info!(task = %head.id, "canceled on the operator's request");
    Ok(Json(json!({"state": task.state().as_str_name()})))
}

impl Admin {
    async fn head(&self, id: &str) -> Result<Head, Problem> {
        let task = TaskId::parse(id).ok_or_else(Error::task_not_found)?;
        Ok(self.engine.store().head(task).await?.ok_or_else(Error::task_not_found)?)
    }
}

pub(super) fn show(head: &Head) -> Value {
    json!({
        "id": head.id,
        "contextId": head.context_id,
        "agent": head.owner.agent,
        "caller": head.owner.caller,
        "state": head.state.as_str_name(),
        "updated": Timestamp::from_millis(head.updated),
        "events": head.position,
        "atAgent": head.link,
    })
}

fn show_attempt(Attempt { at, position, outcome, reason, .. }: &Attempt) -> Value {
    json!({"time": Timestamp::from_millis(*at), "position": position, "outcome": outcome.name(), "reason": reason})
}
