//! Turns whatever an agent sends into well-formed updates, so that the state machine knows no quirks.
//!
//! Each file is one rule, and says which agents need it. No rule changes what a correct agent sends.

mod artifact_ids;
mod history_pieces;
mod message_pieces;
mod missing_fields;

use futures_util::{Stream, StreamExt, TryStreamExt};

use super::agent::Updates;
use super::error::AgentError;
use super::notes::Notes;
use crate::protocol::{Task, Update};

pub(crate) use artifact_ids::for_position as artifact_id_at;

/// The first update of an answer to a message and, unless that is a whole message, the rest.
pub(crate) async fn answer(
    updates: impl Stream<Item = Result<Update, AgentError>> + Send + 'static,
    size_limit: usize,
    notes: &Notes,
) -> Result<(Update, Option<Updates>), AgentError> {
    message_pieces::first_update(stream(updates), size_limit, notes).await
}

pub(crate) fn stream(updates: impl Stream<Item = Result<Update, AgentError>> + Send + 'static) -> Updates {
    let normalize = |mut update| {
        missing_fields::in_update(&mut update);
        if let Update::Task(task) = &mut update {
            remove_repeated_ids(task);
        }
        update
    };
    updates.map_ok(normalize).boxed()
}

pub(crate) fn task(mut task: Task) -> Task {
    missing_fields::in_task(&mut task);
    remove_repeated_ids(&mut task);
    task
}

fn remove_repeated_ids(task: &mut Task) {
    artifact_ids::make_distinct(&mut task.artifacts);
    history_pieces::join(task);
}
