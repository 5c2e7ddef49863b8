//! Reading, replaying and discarding dead letters.

use axum::extract::State;
use serde::Deserialize;
use serde::de::value::{Error as ValueError, StrDeserializer};
use serde_json::{Value, json};

use super::query::{Id, Query};
use super::reply::{Json, Problem, Reply};
use super::{Admin, to_the_end};
use crate::protocol::Timestamp;
use crate::store::{Backlog, DeadLetter, DeadLetters, LetterFilter, LetterGroup, LetterId};
use crate::task::{FailureKind, Millis};

const PAGE_SIZE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

/// Seconds that one group spans.
const INTERVAL: u32 = 3600;

pub(super) async fn list(State(admin): State<Admin>, mut query: Query) -> Reply {
    let size = query.number("pageSize", 1..=LARGEST_PAGE)?.unwrap_or(PAGE_SIZE) as usize;
    let below = query.read("pageToken", |token| token.parse().map_err(|_| "is not from an earlier page"))?;
    let mut letters = admin.letters().page(filter(query)?, below.unwrap_or(LetterId::MAX), size + 1).await?;
    let next_page = if letters.len() > size { letters[size - 1].id.to_string() } else { String::new() };
    letters.truncate(size);
    Ok(Json(json!({"deadLetters": letters.iter().map(show).collect::<Value>(), "nextPageToken": next_page})))
}

pub(super) async fn groups(State(admin): State<Admin>, mut query: Query) -> Reply {
    let interval = query.number("intervalSeconds", 1..=u32::MAX)?.unwrap_or(INTERVAL);
    let groups = admin.letters().groups(filter(query)?, Millis::from(interval) * 1000).await?;
    let show = |LetterGroup { start, agent, kind, count }| json!({"start": Timestamp::from_millis(start), "agent": agent, "kind": kind, "count": count});
    Ok(Json(json!({"groups": groups.into_iter().map(show).collect::<Value>(), "intervalSeconds": interval})))
}

pub(super) async fn get(State(admin): State<Admin>, Id(id): Id) -> Reply {
    Ok(Json(show(&admin.letter(&id).await?)))
}

/// The letter goes only once its task runs again, so a failure in between loses nothing.
pub(super) async fn replay(State(admin): State<Admin>, Id(id): Id) -> Reply {
    to_the_end(async move {
        let id =
            id.strip_suffix(":replay").ok_or_else(|| Problem::not_found("a POST must end in `:replay`"))?;
        let _alone = admin.settling.lock().await;
        let letter = admin.letter(id).await?;
        let task = match letter.webhook {
            Some(_) => letter.task,
            None => admin.engine.rerun(letter.task).await?,
        };
        admin.letters().remove(letter.id, Backlog::Deliver).await?;
        tracing::info!(letter = letter.id, %task, "replayed a dead letter");
        Ok(Json(json!({"taskId": task})))
    })
    .await?
}

pub(super) async fn discard(State(admin): State<Admin>, Id(id): Id) -> Reply {
    let _alone = admin.settling.lock().await;
    let letter = admin.letter(&id).await?;
    admin.letters().remove(letter.id, Backlog::Skip).await?;
    tracing::info!(letter = letter.id, task = %letter.task, "discarded a dead letter");
    Ok(Json(json!({})))
}

impl Admin {
    fn letters(&self) -> &dyn DeadLetters {
        self.engine.store().dead_letters()
    }

    async fn letter(&self, id: &str) -> Result<DeadLetter, Problem> {
        let missing =
            || Problem::not_found("no such dead letter; it may have been replayed, discarded or erased");
        self.letters().letter(id.parse().map_err(|_| missing())?).await?.ok_or_else(missing)
    }
}

/// Takes all that is left of the query.
fn filter(mut query: Query) -> Result<LetterFilter, Problem> {
    let time = |text: &str| {
        let time = text.parse().map(jiff::Timestamp::as_millisecond);
        time.map_err(|_| "must be a time such as 2026-01-31T09:00:00Z")
    };
    let filter = LetterFilter {
        agent: query.take("agent")?,
        caller: query.take("caller")?,
        kind: query
            .read("kind", |text| FailureKind::deserialize(StrDeserializer::<ValueError>::new(text)))?,
        since: query.read("since", time)?,
        until: query.read("until", time)?,
    };
    query.finish().map(|()| filter)
}

fn show(letter: &DeadLetter) -> Value {
    let mut shown = json!({
        "id": letter.id.to_string(),
        "time": Timestamp::from_millis(letter.at),
        "agent": letter.owner.agent,
        "caller": letter.owner.caller,
        "taskId": letter.task,
        "kind": letter.failure.kind,
        "reason": letter.failure.reason,
    });
    if let Some(webhook) = &letter.webhook {
        shown["webhookId"] = webhook.as_str().into();
    }
    shown
}
