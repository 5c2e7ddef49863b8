//! A cancel is a stored wish, passed to the agent as soon as its task is known. CANCELED is recorded only when
//! it is true.

use super::turns::Stage;
use super::{Action, Backoff, Machine};
use crate::agents::AgentError;
use crate::engine::clock::millis;
use crate::protocol::{Error, ErrorKind, Result, Struct, Task, TaskState, TaskStatus};
use crate::task::{Event, Millis, Position};

/// How long a client waits for the agent, before it gets the task as it is.
const PATIENCE: Millis = 10_000;

/// The bounds on the pause before an agent that was away is asked again.
const FIRST_PAUSE: Millis = 200;
const LONGEST_PAUSE: Millis = 10_000;

#[derive(Default)]
pub(super) struct Canceling {
    is_calling: bool,
    /// Whether the agent has been asked if it has tasks at all.
    has_asked: bool,
    retry_at: Option<Millis>,
    backoff: Backoff,
    /// When the agent was first found to be away.
    away_since: Option<Millis>,
    /// Clients are waiting, until then at most.
    answer_by: Option<Millis>,
    /// Their answer, to be given once the log is stored this far.
    answer: Option<(Position, Result<()>)>,
}

impl Canceling {
    pub(super) fn due(&self) -> Option<Millis> {
        self.retry_at.into_iter().chain(self.answer_by).min()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.answer_by.is_none() && self.answer.is_none()
    }
}

impl Machine {
    /// An [`Action::AnswerCancel`] follows.
    pub(in crate::engine) fn cancel(&mut self, metadata: Option<Struct>, now: Millis) {
        self.canceling.answer_by.get_or_insert(now + PATIENCE);
        self.canceling.retry_at = None;
        if self.ledger.cancel.is_none() && !self.ledger.state().is_terminal() {
            // A task at its size limit can still be canceled, but takes no more content.
            self.record(Event::CancelRequested { metadata: metadata.filter(|_| self.check_size().is_ok()) });
        }
    }

    pub(super) fn plan_cancel(&mut self, stored: Position) {
        self.canceling.retry_at.take_if(|at| self.now >= *at);
        let is_free = !self.canceling.is_calling
            && self.canceling.retry_at.is_none()
            && !(self.is_dormant() && self.ledger.is_linked());
        if let Some(metadata) =
            self.ledger.cancel.clone().filter(|_| is_free && !self.ledger.state().is_terminal())
        {
            self.pass_on(metadata);
        }
        if self.ledger.state().is_terminal() || self.canceling.answer_by.is_some_and(|by| self.now >= by) {
            self.answer(Ok(()));
        }
        if let Some((_, answer)) = self.canceling.answer.take_if(|(position, _)| stored >= *position) {
            self.actions.push_back(Action::AnswerCancel(answer));
        }
    }

    pub(super) fn on_canceled(&mut self, outcome: Result<Task, AgentError>) {
        self.canceling.is_calling = false;
        if let Err(error @ (AgentError::Undelivered { .. } | AgentError::Broken(_))) = &outcome
            && self.now
                < *self.canceling.away_since.get_or_insert(self.now) + millis(self.hosted.policy.timeout)
        {
            let pause = self.canceling.backoff.next(FIRST_PAUSE, LONGEST_PAUSE);
            self.canceling.retry_at = Some(self.now + pause);
            let promise = "the cancel is stored, and will reach the agent when it is back";
            let message = format!("{promise}: {}", error.cause().for_callers());
            return self.answer(Err(Error::new(ErrorKind::Unavailable, message)));
        }
        self.canceling.away_since = None;
        self.record(Event::CancelAnswered);
        let answer = match outcome {
            Ok(task) if task.state().is_terminal() => {
                self.relay_snapshot(task);
                // It may be held for a follow-up in flight. The client is answered when the task has ended.
                return;
            }
            Ok(_) => {
                self.keep_an_eye();
                Ok(())
            }
            // Only reading the task can establish that the agent forgot it.
            Err(AgentError::Refused(error)) if error.kind != ErrorKind::Internal => Err(Error::new(
                ErrorKind::TaskNotCancelable,
                format!("the agent did not cancel the task: {error}"),
            )),
            Err(error) => Err(error.into_error()),
        };
        self.check_once();
        self.answer(answer);
    }

    fn pass_on(&mut self, metadata: Option<Struct>) {
        if self.ledger.is_linked() {
            self.canceling.is_calling = true;
            self.actions.push_back(Action::Cancel(self.ledger.link.task_id.clone(), metadata, self.call()));
            return;
        }
        let first = self.ledger.turns.next().filter(|next| next.position == 1);
        if !first.is_some_and(|first| first.stage == Stage::Dispatched && self.delivery.is_sending()) {
            self.finish(TaskStatus::new(TaskState::Canceled));
        } else if !std::mem::replace(&mut self.canceling.has_asked, true) {
            self.actions.push_back(Action::AskForTask(self.call()));
        }
    }

    pub(super) fn on_asked_for_task(&mut self, may_open_one: bool) {
        if !may_open_one && !self.ledger.is_linked() {
            self.finish(TaskStatus::new(TaskState::Canceled));
        }
    }

    fn answer(&mut self, answer: Result<()>) {
        if self.canceling.answer_by.take().is_some() {
            self.canceling.answer = Some((self.ledger.position(), answer));
        }
    }
}
