//! What was said in one task: its result, its files and its log. Reading these never calls the agent.

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH};
use serde::Serialize;

use super::Admin;
use super::guard::Permit;
use super::query::{Id, Query};
use super::reply::{self, Problem};
use crate::budget::Room;
use crate::files::{Download, name_files, named_file, omit_large_files};
use crate::protocol::{Error, Message, Task, json};
use crate::store::{Detail, Head, StoredLog};
use crate::task::{Event, FIRST_MESSAGE, Fold, Position};

/// One page of a log ends after this many events, or after the event with which it passes this many bytes.
const PAGE_EVENTS: usize = 5000;
const PAGE_BYTES: usize = 4 << 20;

#[derive(Serialize)]
struct TaskResult {
    position: Position,
    task: Task,
    /// The agent's answer, if that was a message and not a task.
    reply: Option<Message>,
    /// What the latest message was answered with, if that was an error.
    error: Option<ErrorText>,
}

#[derive(Serialize)]
struct ErrorText {
    message: String,
}

#[derive(Serialize)]
struct Entry {
    position: Position,
    event: Event,
}

pub(super) async fn result(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
) -> Result<Response, Problem> {
    let head = admin.head(&permit, &id).await?;
    let (mut log, mut fold) = (admin.stored_log(&head, 0), Fold::default());
    let (mut reply, mut error) = (None, None);
    while fold.position() < head.position {
        let event = log.next().await?.ok_or_else(Error::task_not_found)?;
        fold.apply(&event);
        log.kept = fold.size().memory;
        match event {
            Event::Received(_) => error = None,
            Event::Replied { received: FIRST_MESSAGE, message, .. } => reply = Some(*message),
            Event::Refused { error: cause, .. } | Event::Errored { error: cause, .. } => {
                error = Some(ErrorText { message: cause.message });
            }
            _ => {}
        }
    }
    let mut task = fold.into_task(usize::MAX);
    if let Some(reply) = &mut reply {
        // They would only repeat it.
        task.artifacts.clear();
        name_files(reply, head.id, false);
    }
    name_files(&mut task, head.id, admin.engine.policy(&head.owner.agent).join_chunks);
    let mut body = Vec::new();
    json::write(&mut body, &TaskResult { position: head.position, task, reply, error });
    Ok(reply::typed("application/json", body))
}

/// An agent or a caller chose its type and its bytes, so it is served as plain bytes, which no browser runs.
pub(super) async fn file(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Path((id, name)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let head = admin.head(&permit, &id).await?;
    let missing = || Problem::not_found("the task has no such file now; read its result again");
    let id = named_file(head.id, head.position, &name).ok_or_else(missing)?;
    let file = Download::find(admin.engine.storage(), id, admin.room()).await?.ok_or_else(missing)?;
    let size = file.size();
    let mut bytes = file.into_bytes(0..size);
    // Read before the status is sent, so that a bucket that is away gives an error and not an empty file.
    let first = bytes.next().await.transpose()?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(bytes));
    let headers = [(CONTENT_LENGTH, size.to_string()), (CONTENT_DISPOSITION, "attachment".to_owned())];
    Ok((headers, reply::typed("application/octet-stream", body)).into_response())
}

pub(super) async fn events(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
    mut query: Query,
) -> Result<Response, Problem> {
    let after: Option<Position> = query.take("after")?;
    query.finish()?;
    let head = admin.head(&permit, &id).await?;
    let events = match after {
        None => admin.engine.log(&head)?,
        Some(after) => stream::iter(admin.page_of_log(&head, after).await?).map(Ok).boxed(),
    };
    let mut position = after.unwrap_or(0);
    Ok(reply::lines(events.map_ok(move |event| {
        position += 1;
        let event = if let Event::Linked(link) = event { Event::Linked(link.redacted()) } else { event };
        Entry { position, event }
    })))
}

impl Admin {
    async fn page_of_log(&self, head: &Head, after: Position) -> Result<Vec<Event>, Problem> {
        let (mut log, mut events) = (self.stored_log(head, after.min(head.position)), Vec::new());
        while log.position() < head.position && events.len() < PAGE_EVENTS && log.kept < PAGE_BYTES {
            let mut event = log.next().await?.ok_or_else(Error::task_not_found)?;
            log.kept += event.size().memory;
            event.parts_mut().into_iter().for_each(|parts| omit_large_files(parts));
            events.push(event);
        }
        Ok(events)
    }

    fn stored_log(&self, head: &Head, after: Position) -> StoredLog {
        StoredLog::new(self.engine.storage(), head.id, after, Detail::Whole, self.room())
    }

    fn room(&self) -> Room {
        self.engine.storage().budget.room(&Default::default())
    }
}
