//! One task, whoever owns it: its state, and two ways to end it.

use axum::Extension;
use axum::extract::State;
use serde_json::{Value, json};

use super::Admin;
use super::guard::Permit;
use super::query::Id;
use super::reply::{Json, Problem, Reply};
use crate::engine::Caller;
use crate::protocol::{CancelTaskRequest, Error, TaskState, Timestamp};
use crate::store::Head;
use crate::task::TaskId;
use crate::telemetry::Attempt;

pub(super) async fn get(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
) -> Reply {
    let head = admin.head(&permit, &id).await?;
    let attempts = admin.engine.telemetry().webhook_attempts(head.id);
    // A webhook's path, query and credentials are its owner's secrets.
    let webhooks = admin.engine.store().webhooks(head.id).await?.into_iter().map(|webhook| {
        let own = attempts.iter().filter(|attempt| attempt.webhook == webhook.config.id);
        let attempts: Value = own.map(show_attempt).collect();
        json!({"id": webhook.config.id, "receiver": webhook.receiver(), "attempts": attempts})
    });
    let mut shown = show(&head, admin.engine.waiting_for(&head, true).await.as_deref());
    shown["webhooks"] = webhooks.collect();
    Ok(Json(shown))
}

pub(super) async fn end(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
) -> Reply {
    let state = match id.rsplit_once(':') {
        Some((id, "cancel")) => cancel(&admin, admin.head(&permit, id).await?).await?,
        Some((id, "fail")) => fail(&admin, &permit, admin.head(&permit, id).await?).await?,
        _ => return Err(Problem::not_found("a POST must end in `:cancel` or `:fail`")),
    };
    Ok(Json(json!({"state": state.as_str_name()})))
}

async fn cancel(admin: &Admin, head: Head) -> Result<TaskState, Problem> {
    let request = CancelTaskRequest { id: head.id.to_string(), ..Default::default() };
    let task = admin.engine.cancel_task(&Caller::new(head.owner), request).await?;
    tracing::info!(task = %head.id, "canceled on the operator's request");
    Ok(task.state())
}

async fn fail(admin: &Admin, permit: &Permit, head: Head) -> Result<TaskState, Problem> {
    admin.engine.force_failure(&head, "an operator ended the task".to_owned()).await?;
    tracing::info!(task = %head.id, "failed on the operator's request");
    // It may have ended by itself a moment earlier.
    Ok(admin.head(permit, &head.id.to_string()).await?.state)
}

impl Admin {
    pub(super) async fn head(&self, permit: &Permit, id: &str) -> Result<Head, Problem> {
        let task = TaskId::parse(id).ok_or_else(Error::task_not_found)?;
        let head = self.engine.store().head(task).await?.ok_or_else(Error::task_not_found)?;
        permit.check_task(task, &head.owner, || Error::task_not_found().into()).map(|()| head)
    }
}

pub(super) fn show(head: &Head, waiting_for: Option<&str>) -> Value {
    json!({
        "id": head.id,
        "contextId": head.context_id,
        "messageIds": Vec::from_iter(head.message_ids.iter()),
        "listed": head.listed,
        "agent": head.owner.agent,
        "caller": head.owner.caller,
        "user": head.user(),
        "parent": head.parent(),
        "root": head.root(),
        "depth": head.depth(),
        "state": head.state.as_str_name(),
        "waitingFor": waiting_for,
        "created": Timestamp::from_millis(head.id.time()),
        "updated": Timestamp::from_millis(head.updated),
        "events": head.position,
        "atAgent": head.link.redacted(),
    })
}

fn show_attempt(Attempt { at, position, outcome, reason, .. }: &Attempt) -> Value {
    json!({"time": Timestamp::from_millis(*at), "position": position, "outcome": outcome.name(), "reason": reason})
}
