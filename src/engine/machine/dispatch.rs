//! The machine's one entry point: routes an input to its handler, and then starts whatever has become possible.

use super::io::{Action, Input};
use super::phase::{Phase, Source};
use super::state::Machine;
use super::timers::{Timer, Timers};
use crate::agents::AgentError::Blocked;
use crate::engine::clock::Now;
use crate::protocol::TaskState;
use crate::task::{Event, FailureKind, StatusChange};

impl Machine {
    pub fn handle(&mut self, now: Now, input: Input) {
        if matches!(self.phase, Phase::Ended) {
            if let Input::Cancel(_) = input {
                self.actions.push_back(Action::AnswerCancel(Ok(())));
            }
            return;
        }
        self.now = now;
        let from = if self.record.position() == 0 { "new" } else { self.phase.name() };
        let cause = input.name();
        self.route(input);
        self.advance();
        let to = self.phase.name();
        if from != to {
            let (task, state) = (self.record.id, self.record.state().as_str_name());
            tracing::debug!(%task, from, to, cause, state, "the task changed phase");
        }
    }

    fn route(&mut self, input: Input) {
        match input {
            Input::Created(message, context) => {
                self.on_message(message);
                self.join_context(context);
            }
            Input::Resumed { was_never_sent } => self.on_resumed(was_never_sent),
            Input::FollowUp(message) => self.on_message(message),
            Input::Withdrawn(position, error) => self.on_withdrawn(position, error),
            Input::Cancel(metadata) => self.on_cancel_requested(metadata, false),
            Input::CancelByAncestor => self.on_cancel_requested(None, true),
            Input::CancelUndeliverable => self.on_cancel_undeliverable(),
            Input::Refresh => self.on_refresh(),
            Input::Watch => self.on_watch(),
            Input::Skipped(skipped) => self.skip(skipped),
            Input::Fail(kind, cause) => self.fail(kind, cause),
            Input::Erased => self.end(TaskState::Canceled, None),
            Input::Stored(position) => self.on_stored(position),
            Input::Timer(timer) => self.on_timer(timer),
            Input::Answered(Err(Blocked(cause))) | Input::Streamed(Some(Err(Blocked(cause)))) => {
                self.fail(FailureKind::Blocked, cause);
            }
            // A look at a task that waits for input must not end it.
            Input::Read(Err(Blocked(cause))) | Input::Subscribed(Err(Blocked(cause)))
                if self.record.has_open_turn() =>
            {
                self.fail(FailureKind::Blocked, cause);
            }
            Input::Released(result) => self.on_released(result),
            Input::Answered(result) => self.on_answered(result),
            Input::Streamed(item) => self.on_streamed(item),
            Input::Read(result) => self.on_read(result),
            Input::Subscribed(result) => self.on_subscribed(result),
            Input::Canceled(result) => self.on_canceled(result),
            Input::MayOpenTask(may_open_task) => self.on_may_open_task(may_open_task),
        }
    }

    fn on_timer(&mut self, timer: Timer) {
        self.timers.stop(timer);
        match timer {
            Timer::Turn => self.on_turn_timeout(),
            Timer::Acknowledge => self.on_acknowledge_due(),
            Timer::Unanswered => self.on_unanswered(),
            Timer::Silence => self.on_silence(),
            Timer::WaitLimit => self.on_wait_limit(),
            Timer::Poll => self.actions.push_back(Action::Read),
            // The next poll finds that it has stopped.
            Timer::Watch => {}
            Timer::CancelReply => self.actions.push_back(Action::AnswerCancel(Ok(()))),
            Timer::CancelRetry => self.call_cancel(),
        }
    }

    /// The steps that any input may have made possible.
    fn advance(&mut self) {
        if let Phase::Following { source: Source::AwaitingAnswer { status }, follow_up: None } = &self.phase {
            self.take_status(StatusChange::clone(status));
        }
        if !matches!(self.phase, Phase::Ended) {
            self.pass_on_cancel();
        }
        if matches!(self.phase, Phase::Ended) {
            self.answer_cancel(Ok(()));
            self.timers = Timers::default();
        } else {
            self.deliver_next_message();
            self.follow_if_needed();
            if self.record.stream_stays_open
                && self.phase.stream().is_none()
                && self.phase.held_status().is_none()
            {
                self.emit(Event::StreamClosed);
            }
        }
    }
}
