//! An answer that opens with a message is that one message, or else a task.
//!
//! Microsoft's agent-framework and Agno stream one message in many pieces.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use crate::agents::{AgentError, Updates};
use crate::protocol::{Message, Part, TaskState, TaskStatus, TaskStatusUpdateEvent, Update, limits};

/// How long a stream that stays open after a whole message may take to show that more of it follows.
const NEXT_PIECE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn first_update(mut updates: Updates) -> Result<(Update, Option<Updates>), AgentError> {
    let silent = || AgentError::Broken("the agent closed the connection without an answer".into());
    let mut message = match updates.next().await.ok_or_else(silent)?? {
        Update::Message(message) => message,
        first => return Ok((first, Some(updates))),
    };
    let mut added_size = 0;
    loop {
        let may_be_whole = added_size == 0 && !message.parts.is_empty();
        let limit = if may_be_whole { NEXT_PIECE_TIMEOUT } else { Duration::MAX };
        let Ok(Some(item)) = timeout(limit, updates.next()).await else { break };
        match item {
            Ok(Update::Message(piece)) => {
                added_size += size_of::<Part>() + prost::Message::encoded_len(&piece);
                if added_size > limits::MESSAGE_SIZE {
                    let reason = format!(
                        "the agent's message is over the limit of {} MiB",
                        limits::MESSAGE_SIZE >> 20
                    );
                    return Err(AgentError::Invalid(reason.into()));
                }
                message.parts.extend(piece.parts);
                message.metadata = piece.metadata.or(message.metadata);
            }
            Ok(update) => {
                let first = as_first_status(message, &update);
                return Ok((first, Some(stream::iter([Ok(update)]).chain(updates).boxed())));
            }
            // One whole message is a whole answer, however the connection then ends.
            Err(AgentError::Broken(_)) if may_be_whole => break,
            Err(error @ (AgentError::Invalid(_) | AgentError::Failed(_))) => return Err(error),
            // The agent has begun to answer, so no error can mean that it did nothing.
            Err(error) => return Err(AgentError::Broken(error.cause())),
        }
    }
    Ok((Update::Message(message), None))
}

/// A message that comes ahead of a task is that task's first progress report.
fn as_first_status(message: Message, next: &Update) -> Update {
    let (task_id, context_id) = next.ids();
    let message = Some(message).filter(|message| !message.parts.is_empty());
    Update::StatusUpdate(TaskStatusUpdateEvent {
        task_id: task_id.to_owned(),
        context_id: context_id.to_owned(),
        status: Some(TaskStatus { message, ..TaskStatus::new(TaskState::Working) }),
        metadata: None,
    })
}
