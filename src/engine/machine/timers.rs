//! The machine's timers, and every duration that it uses.

use std::time::Duration;

use tokio::time::Instant;

/// When several are due, they fire in this order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timer {
    /// The turn has reached the agent's `timeout`.
    Turn,
    /// A `returnImmediately` follow-up has waited long enough for the agent, so its client is answered.
    Acknowledge,
    /// A message has had no answer for so long that later messages of its context stop waiting for it.
    Unanswered,
    /// The stream has been silent, so the agent's task is read.
    Silence,
    /// The end of a stream, or a read that is not essential, has been waited for long enough.
    WaitLimit,
    /// The next poll.
    Poll,
    /// While this runs, the agent's task is polled even if it waits for input.
    Watch,
    /// Clients have waited long enough for a cancel, and get the task as it is.
    CancelReply,
    /// The next try of a cancel, for an agent that is away.
    CancelRetry,
}

impl Timer {
    const ALL: [Self; 9] = [
        Self::Turn,
        Self::Acknowledge,
        Self::Unanswered,
        Self::Silence,
        Self::WaitLimit,
        Self::Poll,
        Self::Watch,
        Self::CancelReply,
        Self::CancelRetry,
    ];
}

/// For [`Timer::Acknowledge`] and [`Timer::Unanswered`]. Agents and proxies that refuse a message do so sooner.
pub const ANSWER_WAIT: Duration = Duration::from_secs(1);

/// For [`Timer::Silence`]: at first, and at most.
pub const FIRST_SILENCE: Duration = Duration::from_secs(10);
pub const LONGEST_SILENCE: Duration = Duration::from_secs(120);

/// For [`Timer::WaitLimit`]: how long a stream may be silent after its final status before that is recorded. Nearly
/// all streams end at once.
pub const LATE_CONTENT_WAIT: Duration = Duration::from_millis(250);

/// For [`Timer::WaitLimit`]: how long a read may take that the task can do without.
pub const OPTIONAL_READ_TIMEOUT: Duration = Duration::from_secs(2);

/// For [`Timer::Poll`]: the shortest and longest pause while the task works, and while it waits for its client.
pub const WORKING_POLL: (Duration, Duration) = (Duration::from_millis(2), Duration::from_secs(1));
pub const WAITING_POLL: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));

/// The same while the agent is away.
pub const OUTAGE_POLL: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(3));

/// For [`Timer::Watch`].
pub const WATCH: Duration = Duration::from_secs(600);

/// For [`Timer::CancelReply`].
pub const CANCEL_WAIT: Duration = Duration::from_secs(10);

/// How long an overdue task is still polled after a restart, since its agent may have finished in time.
pub const RESTART_GRACE: Duration = Duration::from_secs(5);

/// How long reads must go on saying "not found" before a task counts as forgotten. Some agents store theirs late.
pub const TASK_NOT_FOUND_GRACE: Duration = Duration::from_secs(1);

/// How long reads must go on being refused or garbled. A proxy answers oddly while its agent restarts.
pub const UNREADABLE_GRACE: Duration = Duration::from_secs(5);

/// How long the end of a turn waits for an agent that is away, when the result may be only in the agent's task.
pub const RESULT_READ_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a task may stand still after an error in its stream, before that error is taken as its end.
pub const STREAM_ERROR_GRACE: Duration = Duration::from_secs(10);

/// How long the agent's task has to show that a follow-up with an unknown outcome arrived.
pub const IN_DOUBT_TIMEOUT: Duration = Duration::from_secs(15);

/// How long after a follow-up a status that looks like the old question is taken for the old question: without
/// and with the same timestamp.
pub const OLD_QUESTION_WAIT: Duration = Duration::from_secs(3);
pub const OLD_DATED_QUESTION_WAIT: Duration = Duration::from_secs(8);

/// The deadline of each timer that is running.
#[derive(Default)]
pub struct Timers([Option<Instant>; Timer::ALL.len()]);

impl Timers {
    pub fn set(&mut self, timer: Timer, deadline: Option<Instant>) {
        self.0[timer as usize] = deadline;
    }

    /// Returns whether it was running.
    pub fn stop(&mut self, timer: Timer) -> bool {
        self.0[timer as usize].take().is_some()
    }

    pub fn is_running(&self, timer: Timer) -> bool {
        self.0[timer as usize].is_some()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.0.iter().flatten().min().copied()
    }

    pub fn due(&self, now: Instant) -> Option<Timer> {
        Timer::ALL.into_iter().find(|&timer| self.0[timer as usize].is_some_and(|deadline| deadline <= now))
    }
}
