//! Reading, replaying and discarding dead letters.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use http::StatusCode;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::value::{Error as ValueError, StrDeserializer};
use serde_json::{Value, json};

use super::guard::Permit;
use super::query::{Id, Query, time};
use super::reply::{Json, Problem, Reply};
use super::{Admin, to_the_end};
use crate::engine::{Replay, ReplayError};
use crate::protocol::{MessageOutcome, Timestamp};
use crate::store::{Backlog, DeadLetter, DeadLetters, LetterFilter, LetterGroup, LetterId};
use crate::task::{FailureKind, Millis};

const PAGE_SIZE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

/// Seconds that one group spans.
const INTERVAL: u32 = 3600;

pub(super) async fn list(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    mut query: Query,
) -> Reply {
    let size = query.number("pageSize", 1..=LARGEST_PAGE)?.unwrap_or(PAGE_SIZE) as usize;
    let below = query.read("pageToken", |token| token.parse().map_err(|_| "is not from an earlier page"))?;
    let mut letters = Vec::new();
    for filter in admin.letter_filters(&permit, query).await? {
        letters.extend(admin.letters().page(filter, below.unwrap_or(LetterId::MAX), size + 1).await?);
        letters.sort_unstable_by_key(|letter| Reverse(letter.id));
        letters.truncate(size + 1);
    }
    let next_page = if letters.len() > size { letters[size - 1].id.to_string() } else { String::new() };
    letters.truncate(size);
    Ok(Json(
        json!({"deadLetters": letters.iter().map(|it| show(&permit, it)).collect::<Value>(), "nextPageToken": next_page}),
    ))
}

pub(super) async fn groups(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    mut query: Query,
) -> Reply {
    let interval = query.number("intervalSeconds", 1..=u32::MAX)?.unwrap_or(INTERVAL);
    let mut groups = Vec::new();
    for filter in admin.letter_filters(&permit, query).await? {
        groups.extend(admin.letters().groups(filter, Millis::from(interval) * 1000).await?);
    }
    groups.sort_by(|a, b| (a.start, &a.agent).cmp(&(b.start, &b.agent)));
    let show = |LetterGroup { start, agent, kind, count }| json!({"start": Timestamp::from_millis(start), "agent": agent, "kind": kind, "count": count});
    Ok(Json(json!({"groups": groups.into_iter().map(show).collect::<Value>(), "intervalSeconds": interval})))
}

pub(super) async fn get(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
) -> Reply {
    let letter = admin.letter(&permit, &id).await?;
    let (mut shown, (context, first_task)) =
        (show(&permit, &letter), admin.engine.replay_order(letter.task).await?);
    (shown["contextId"], shown["firstTaskId"]) = (context.into(), json!(first_task));
    Ok(Json(shown))
}

/// The letter goes only once the agent has accepted the message, so a failure before that loses nothing.
pub(super) async fn replay(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
) -> Reply {
    to_the_end(async move {
        let id =
            id.strip_suffix(":replay").ok_or_else(|| Problem::not_found("a POST must end in `:replay`"))?;
        let (letter, _in_use) = admin.take_letter(&permit, id).await?;
        let Replay { task, is_accepted } = match letter.webhook {
            Some(_) => Replay { task: letter.task, is_accepted: true },
            None => admin.engine.replay(letter.task).await?,
        };
        if is_accepted {
            admin.letters().remove(letter.id, Backlog::Deliver).await?;
        }
        tracing::info!(letter = letter.id, %task, is_accepted, "replayed a dead letter");
        Ok(Json(json!({"taskId": task, "accepted": is_accepted})))
    })
    .await?
}

pub(super) async fn discard(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
) -> Reply {
    let (letter, _in_use) = admin.take_letter(&permit, &id).await?;
    admin.letters().remove(letter.id, Backlog::Skip).await?;
    tracing::info!(letter = letter.id, task = %letter.task, "discarded a dead letter");
    Ok(Json(json!({})))
}

impl From<ReplayError> for Problem {
    fn from(error: ReplayError) -> Self {
        let reason = match error {
            ReplayError::NotRepeatable(reason) => format!("it cannot be replayed: {reason}"),
            ReplayError::Failed(error) => match error.outcome {
                Some(MessageOutcome::Refused) => {
                    format!("the replay was refused, and the letter stays: {error}")
                }
                Some(MessageOutcome::Unknown) => format!("the replay failed too, and may have run: {error}"),
                Some(MessageOutcome::NotDelivered) | None => return error.into(),
            },
        };
        Self::new(StatusCode::CONFLICT, reason)
    }
}

/// The letters that are being replayed or discarded on this node, so that a double click acts once.
#[derive(Clone, Default)]
pub(super) struct LettersInUse(Arc<Mutex<HashSet<LetterId>>>);

/// Keeps one letter among those in use, until it is dropped.
struct LetterInUse(LettersInUse, LetterId);

impl Drop for LetterInUse {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

impl Admin {
    fn letters(&self) -> &dyn DeadLetters {
        self.engine.store().dead_letters()
    }

    async fn letter(&self, permit: &Permit, id: &str) -> Result<DeadLetter, Problem> {
        let letter = self
            .letters()
            .letter(id.parse().map_err(|_| no_such_letter())?)
            .await?
            .ok_or_else(no_such_letter)?;
        permit.check_task(letter.task, &letter.owner, no_such_letter).map(|()| letter)
    }

    /// One for all agents, or one for each that the permit covers.
    async fn letter_filters(&self, permit: &Permit, query: Query) -> Result<Vec<LetterFilter>, Problem> {
        let filter = filter(query)?;
        let agents = self.agents_to_search(permit, filter.agent.clone()).await?;
        Ok(agents.into_iter().map(|agent| LetterFilter { agent, ..filter.clone() }).collect())
    }

    async fn take_letter(&self, permit: &Permit, id: &str) -> Result<(DeadLetter, LetterInUse), Problem> {
        let number = id.parse().map_err(|_| no_such_letter())?;
        if !self.letters_in_use.0.lock().insert(number) {
            return Err(Problem::not_found("another request is replaying or discarding that dead letter"));
        }
        let in_use = LetterInUse(self.letters_in_use.clone(), number);
        Ok((self.letter(permit, id).await?, in_use))
    }
}

fn no_such_letter() -> Problem {
    Problem::not_found("no such dead letter; it may have been replayed, discarded or erased")
}

/// Takes all that is left of the query.
fn filter(mut query: Query) -> Result<LetterFilter, Problem> {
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

/// The reason may quote the agent, and so the message.
fn show(permit: &Permit, letter: &DeadLetter) -> Value {
    let mut shown = json!({
        "id": letter.id.to_string(),
        "time": Timestamp::from_millis(letter.at),
        "agent": letter.owner.agent,
        "caller": letter.owner.caller,
        "taskId": letter.task,
        "kind": letter.failure.kind,
        "reason": permit.reads_content_of(letter.task, &letter.owner.agent).then_some(&letter.failure.reason),
    });
    if let Some(webhook) = &letter.webhook {
        shown["webhookId"] = webhook.as_str().into();
    }
    shown
}
