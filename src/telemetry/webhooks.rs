//! The latest attempts to post notifications. The store keeps only how far each webhook has come.

use std::collections::VecDeque;

use super::Telemetry;
use crate::task::{Millis, Position, TaskId};

/// Over all tasks.
const KEPT: usize = 4096;

pub(super) type Attempts = VecDeque<Attempt>;

#[derive(Clone)]
pub(crate) struct Attempt {
    pub task: TaskId,
    pub webhook: String,
    /// The event that the notification tells of.
    pub position: Position,
    pub at: Millis,
    pub outcome: AttemptOutcome,
    /// Empty if it was delivered.
    pub reason: String,
}

#[derive(Clone, Copy)]
pub(crate) enum AttemptOutcome {
    Delivered,
    /// It will be tried again.
    Failed,
    GivenUp,
}

impl AttemptOutcome {
    pub(super) const ALL: [Self; 3] = [Self::Delivered, Self::Failed, Self::GivenUp];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Delivered => "delivered",
            Self::Failed => "failed",
            Self::GivenUp => "given_up",
        }
    }
}

impl Telemetry {
    pub(crate) fn webhook_attempted(&self, attempt: Attempt) {
        self.metrics.webhook_attempts.with_label_values(&[attempt.outcome.name()]).inc();
        let mut attempts = self.attempts.lock();
        if attempts.len() == KEPT {
            attempts.pop_front();
        }
        attempts.push_back(attempt);
    }

    /// Oldest first.
    pub(crate) fn webhook_attempts(&self, task: TaskId) -> Vec<Attempt> {
        self.attempts.lock().iter().filter(|attempt| attempt.task == task).cloned().collect()
    }
}
