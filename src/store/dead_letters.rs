//! Failed tasks and undeliverable webhooks, kept with their cause for an operator.

use async_trait::async_trait;

use super::Result;
use crate::task::{Failure, FailureKind, Millis, Owner, TaskId};

#[async_trait]
pub(crate) trait DeadLetters: Send + Sync {
    /// The newest letters whose ids are under `below`.
    async fn page(&self, filter: LetterFilter, below: LetterId, limit: usize) -> Result<Vec<DeadLetter>>;

    /// Counts the letters by time span, agent and kind, sorted in that order. Spans start at multiples of `span`.
    async fn groups(&self, filter: LetterFilter, span: Millis) -> Result<Vec<LetterGroup>>;

    async fn letter(&self, id: LetterId) -> Result<Option<DeadLetter>>;

    /// Whether the task itself, as opposed to one of its webhooks, has a letter.
    async fn exists_for(&self, task: TaskId) -> Result<bool>;

    /// Removes a letter, and returns whether it existed. Removing a webhook's letter resumes that webhook.
    async fn remove(&self, id: LetterId, backlog: Backlog) -> Result<bool>;

    /// Adds another store's letter with its original id. Its task must exist here.
    async fn import(&self, letter: DeadLetter) -> Result<()>;
}

/// Later letters have higher ids, and none is used twice.
pub(crate) type LetterId = i64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DeadLetter {
    pub id: LetterId,
    pub at: Millis,
    pub task: TaskId,
    pub owner: Owner,
    pub failure: Failure,
    /// The id of the undeliverable webhook. `None` if the task itself failed.
    pub webhook: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LetterFilter {
    pub agent: Option<String>,
    pub caller: Option<String>,
    pub kind: Option<FailureKind>,
    /// Inclusive.
    pub since: Option<Millis>,
    /// Exclusive.
    pub until: Option<Millis>,
}

impl LetterFilter {
    pub(super) fn period(&self) -> (Millis, Millis) {
        (self.since.unwrap_or(Millis::MIN), self.until.unwrap_or(Millis::MAX))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LetterGroup {
    pub start: Millis,
    pub agent: String,
    pub kind: FailureKind,
    pub count: u64,
}

/// What becomes of the notifications that a webhook missed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Backlog {
    Deliver,
    Skip,
}
