//! The two clocks: the wall clock for what is stored and shown, and the monotonic one for timers.

use std::sync::Arc;

use tokio::time::Instant;

use crate::task::Millis;

/// Reads the wall clock. Tests replace it with one that follows tokio's paused clock.
pub(super) type WallClock = Arc<dyn Fn() -> Millis + Send + Sync>;

pub(super) fn system() -> WallClock {
    Arc::new(|| jiff::Timestamp::now().as_millisecond())
}

#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub wall: Millis,
}
