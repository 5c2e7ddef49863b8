//! Messages that the operator sends from the console.

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::response::Response;
use futures_util::TryStreamExt;
use http::StatusCode;
use serde_json::json;

use super::Admin;
use super::guard::Permit;
use super::query::Id;
use super::reply::{self, Json, Problem, Reply};
use crate::engine::{Caller, StoredIn};
use crate::protocol::limits::MESSAGE_SIZE;
use crate::protocol::{Error, Request, SendMessageRequest, StreamResponse, json};
use crate::task::{Owner, TaskId};

/// The owner of the playground's tasks, so that they never show among a client's.
const CALLER: &str = "(console)";

/// Answers once the message is stored, so that the console holds no connection while the agent works.
pub(super) async fn send(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(agent): Id,
    body: Body,
) -> Reply {
    // Without authentication all clients are the nameless caller. As that one, the operator can go on from a terminal.
    let name = if admin.access.rules().authenticates() { CALLER } else { "" };
    let (caller, mut request) = admin.read_message(&permit, &agent, name, body).await?;
    let configuration = request.configuration.get_or_insert_default();
    (configuration.return_immediately, configuration.history_length) = (true, Some(0));
    let answer = admin.engine.send(&caller, request).await;
    let stored_in = note_task(&permit, &caller);
    answer?;
    let head = admin.head(&permit, &stored_in.ok_or_else(Error::task_not_found)?.to_string()).await?;
    Ok(Json(json!({"taskId": head.id, "contextId": head.context_id})))
}

pub(super) async fn stream(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(agent): Id,
    body: Body,
) -> Result<Response, Problem> {
    let (caller, request) = admin.read_message(&permit, &agent, CALLER, body).await?;
    let answer = admin.engine.send_streaming(&caller, request).await;
    note_task(&permit, &caller);
    Ok(reply::lines(answer?.value.map_ok(|item| StreamResponse::from(item.update))))
}

impl Admin {
    /// Gives the request as the filters have left it.
    async fn read_message(
        &self,
        permit: &Permit,
        agent: &str,
        caller: &str,
        body: Body,
    ) -> Result<(Caller, SendMessageRequest), Problem> {
        permit.check_agent(agent)?;
        let agent = self.engine.hosted(agent)?.name.clone();
        let body = to_bytes(body, MESSAGE_SIZE).await.map_err(|_| {
            let problem = format!("the message was cut short, or is over {} MiB", MESSAGE_SIZE >> 20);
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, problem)
        })?;
        let mut request = Request::SendMessage(json::read(json::text(&body)?)?);
        let mut caller = Caller::new(Owner { agent, caller: caller.into() });
        caller.stored_in = Some(StoredIn::default());
        self.service.filter(&mut caller, &mut request).await?;
        let Request::SendMessage(request) = request else { unreachable!("a filter keeps the operation") };
        Ok((caller, request))
    }
}

/// Puts the task that has the message, if any has, in the audit line.
fn note_task(permit: &Permit, caller: &Caller) -> Option<TaskId> {
    let task = caller.stored_in.as_ref().and_then(|stored_in| stored_in.get().copied());
    permit.note_task(task, &caller.owner);
    task
}
