//! What a task is doing. Each variant owns the data that only it needs.

use std::mem;
use std::time::Duration;

use tokio::time::Instant;

use crate::agents::Cause;
use crate::task::{Position, StatusChange};

pub enum Phase {
    /// The message that starts a turn is on its way to the agent.
    Delivering(Delivery),
    /// The agent has the task. A2A lets a client send to a task that is working, so a message may be on its way too.
    Following {
        source: Source,
        follow_up: Option<Delivery>,
    },
    /// Nothing happens until a client sends or cancels.
    WaitingForInput,
    Ended,
}

/// How far the oldest unsettled message has come.
pub enum Delivery {
    /// It waits in the agent's queue.
    Queued,
    /// It is sent once the log, which now says that it may have run, is stored up to `until`.
    Storing { until: Position, references: Vec<String> },
    /// The agent has been called, and has not answered.
    Sending,
}

/// How the gateway learns what the agent's task does.
#[derive(Clone)]
pub enum Source {
    /// By the agent's stream, which may be silent for so long before the task is read.
    Streaming {
        origin: StreamOrigin,
        silence: Duration,
    },
    /// The stream is open but silent, and the task is being read.
    CheckingStream {
        origin: StreamOrigin,
        silence: Duration,
    },
    Polling(Polling),
    /// A subscription is being opened, to take the place of polling.
    Subscribing,
    /// The stream has ended the turn with `status`, which is held back while the stream is read to its end.
    Finishing {
        origin: StreamOrigin,
        status: Box<StatusChange>,
    },
    /// The same `status` is held back while the task is read for its result.
    ReadingResult {
        status: Box<StatusChange>,
        failing_since: Option<Instant>,
    },
    /// The same, where the stream had a result and the task can only add to it. This read is not repeated.
    ReadingExtras {
        status: Box<StatusChange>,
    },
    /// The task waits for its client, and is read once because a client has asked about it.
    Refreshing,
    /// The task has ended with `status`, which is held back until a follow-up in flight has its answer.
    AwaitingAnswer {
        status: Box<StatusChange>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum StreamOrigin {
    /// It is the answer to the message, so it has missed nothing.
    Answer,
    /// It may have missed what came just as it opened.
    Subscription,
}

#[derive(Clone, Default)]
pub struct Polling {
    /// A subscription was tried in this turn, and could not be used.
    pub subscription_failed: bool,
    /// A follow-up or a cancel has put the task's state in doubt.
    pub follows_a_call: bool,
    /// When reads began to fail in a way that may be permanent.
    pub failing_since: Option<Instant>,
    /// The agent's error that ended the stream, unless the task has moved on since.
    pub stream_error: Option<Cause>,
}

/// What is known of the turn's stream.
#[derive(Clone, Copy, Default)]
pub struct StreamFacts {
    /// It has brought an artifact or a message.
    pub has_content: bool,
    /// It has shown something that agents keep in another form in their tasks, such as chunks or metadata.
    pub suggests_extras: bool,
    /// It ended, or was given up, before its final status.
    pub has_gap: bool,
}

/// How far a cancel has come. It runs beside any phase but `Ended`.
#[derive(Clone, Copy, Default)]
pub enum Canceling {
    #[default]
    No,
    /// The agent has the first message, but has not yet named the task to cancel.
    AwaitingTaskId,
    /// The agent is being called, or is called again at [`Timer::CancelRetry`](super::timers::Timer::CancelRetry).
    Calling { since: Instant, failures: u32 },
}

impl Phase {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Delivering(Delivery::Queued) => "queued",
            Self::Delivering(Delivery::Storing { .. }) => "storing",
            Self::Delivering(Delivery::Sending) => "sending",
            Self::Following { source, .. } => match source {
                Source::Streaming { .. } => "streaming",
                Source::CheckingStream { .. } => "checking a silent stream",
                Source::Polling(_) => "polling",
                Source::Subscribing => "subscribing",
                Source::Finishing { .. } => "reading the stream to its end",
                Source::ReadingResult { .. } | Source::ReadingExtras { .. } => "reading the result",
                Source::Refreshing => "refreshing",
                Source::AwaitingAnswer { .. } => "awaiting the answer to a follow-up",
            },
            Self::WaitingForInput => "waiting for input",
            Self::Ended => "ended",
        }
    }

    pub fn delivery(&self) -> Option<&Delivery> {
        match self {
            Self::Delivering(delivery) => Some(delivery),
            Self::Following { follow_up, .. } => follow_up.as_ref(),
            Self::WaitingForInput | Self::Ended => None,
        }
    }

    pub fn source(&self) -> Option<&Source> {
        if let Self::Following { source, .. } = self { Some(source) } else { None }
    }

    pub fn is_sending(&self) -> bool {
        matches!(self.delivery(), Some(Delivery::Sending))
    }

    /// Where the open stream came from, if there is one.
    pub fn stream(&self) -> Option<StreamOrigin> {
        match self.source()? {
            Source::Streaming { origin, .. }
            | Source::CheckingStream { origin, .. }
            | Source::Finishing { origin, .. } => Some(*origin),
            _ => None,
        }
    }

    /// The status that ends the turn, if it has come and is being held back.
    pub fn held_status(&self) -> Option<&StatusChange> {
        match self.source()? {
            Source::Finishing { status, .. }
            | Source::ReadingResult { status, .. }
            | Source::ReadingExtras { status }
            | Source::AwaitingAnswer { status } => Some(status),
            _ => None,
        }
    }

    /// Changes how the task is followed, and leaves a message on its way as it is.
    pub fn set_source(&mut self, source: Option<Source>) {
        self.rebuild(|_, delivery| (source, delivery));
    }

    /// Changes how far the message has come, and leaves the source as it is.
    pub fn set_delivery(&mut self, delivery: Option<Delivery>) {
        self.rebuild(|source, _| (source, delivery));
    }

    fn rebuild(
        &mut self,
        change: impl FnOnce(Option<Source>, Option<Delivery>) -> (Option<Source>, Option<Delivery>),
    ) {
        let changed = match mem::replace(self, Self::Ended) {
            Self::Delivering(delivery) => change(None, Some(delivery)),
            Self::Following { source, follow_up } => change(Some(source), follow_up),
            Self::WaitingForInput => change(None, None),
            Self::Ended => return,
        };
        *self = match changed {
            (Some(source), follow_up) => Self::Following { source, follow_up },
            (None, Some(delivery)) => Self::Delivering(delivery),
            (None, None) => Self::WaitingForInput,
        };
    }
}
