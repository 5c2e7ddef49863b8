//! How a status that the gateway sets tells a client what became of its message.

use serde::{Deserialize, Serialize};

use crate::protocol::{Error, ErrorKind, MessageOutcome, Part, Struct, TaskState, TaskStatus};

/// The metadata of the status's message.
#[derive(Serialize, Deserialize)]
struct Metadata {
    outcome: MessageOutcome,
}

pub(crate) fn outcome_metadata(outcome: MessageOutcome) -> Struct {
    Struct::new(&Metadata { outcome }).expect("it is a small object")
}

/// The reason, if the gateway and not the agent has failed the task.
pub(crate) fn failure_in(status: &TaskStatus) -> Option<Error> {
    let message = status.message.as_ref().filter(|_| status.state() == TaskState::Failed)?;
    let Metadata { outcome } = serde_json::from_str(message.metadata.as_ref()?.as_str()).ok()?;
    let reason: String = message.parts.iter().filter_map(Part::as_text).collect();
    Some(Error { outcome: Some(outcome), ..Error::new(ErrorKind::Internal, reason) })
}
