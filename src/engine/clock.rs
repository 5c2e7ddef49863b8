//! Wall-clock time that never steps back, and that tests can pause along with tokio's.

use std::time::Duration;

use tokio::time::Instant;

use crate::task::Millis;

#[derive(Clone)]
pub(super) struct Clock {
    started: Instant,
    started_at: Millis,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self { started: Instant::now(), started_at: jiff::Timestamp::now().as_millisecond() }
    }

    pub(super) fn now(&self) -> Millis {
        self.started_at + millis(self.started.elapsed())
    }

    pub(super) fn instant(&self, time: Millis) -> Instant {
        self.started + Duration::from_millis((time - self.started_at).max(0).unsigned_abs())
    }
}

/// Capped at a century, so that sums cannot overflow.
pub(super) fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(100 * 365 * 24 * 3_600_000) as Millis
}
