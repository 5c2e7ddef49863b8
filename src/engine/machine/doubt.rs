//! A message that may have reached the agent is never sent again. Nor does it pass for delivered without a word.

use super::Machine;
use crate::agents::Cause;
use crate::protocol::{Task, TaskStatus};
use crate::task::{Event, FailureKind, Millis, StatusChange};

const IN_DOUBT: &str = "the message may have reached the agent, so it is not sent again";

/// How long the agent's task has to show that an answer arrived.
const TIME_TO_SHOW: Millis = 15_000;

impl Machine {
    /// The next message has left, and nothing came back. Only the agent's task can tell more.
    pub(super) fn in_doubt(&mut self, cause: &Cause) {
        let reason = cause.map(|cause| format!("{IN_DOUBT}: {cause}"));
        let Some(next) = self.ledger.turns.next().filter(|_| self.ledger.is_linked()) else {
            return self.fail(FailureKind::InDoubt, reason);
        };
        let (message_id, state) = (next.turn.message.message_id.clone(), self.ledger.state());
        if !state.is_interrupted() {
            // Work that goes on either way proves nothing, and is not worth ending. So its client is told.
            self.record_own_status(TaskStatus::saying(state, reason.for_callers()));
        }
        self.accept(Vec::new());
        if state.is_interrupted() {
            self.record(Event::InDoubt { message_id });
        }
        self.lose_stream_unless_watched();
    }

    /// Whether a snapshot shows only the old question, and not the answer that is in doubt.
    pub(super) fn lacks_answer(&self, task: &Task, status: &StatusChange) -> bool {
        self.ledger.doubted.as_ref().is_some_and(|id| {
            status.mark.is_some()
                && status.mark == self.ledger.question
                && !task.history.iter().any(|message| message.message_id == *id)
        })
    }

    /// Asking again would pass for the agent's reply to an answer that it may never have seen.
    pub(super) fn wait_for_sign_of_answer(&mut self) {
        if self.ledger.doubted.is_some() && self.now >= self.ledger.working_since + TIME_TO_SHOW {
            self.fail(FailureKind::InDoubt, format!("{IN_DOUBT}: the agent's task shows no sign of it"));
        }
    }
}
