//! Spaces out the notifications that carry a whole task, so that their total size grows with the time that the
//! answer takes and not with the square of its length. A change of state is never held back.

use std::time::Duration;

use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use tokio::time::Instant;

use crate::protocol::TaskState;
use crate::store::CursorId;

const BYTES_PER_SECOND: f64 = 64.0 * 1024.0;

/// How often a delayed webhook checks whether its task's state has changed.
const STATE_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// How many webhooks are tracked. One that is evicted, or lost in a restart, only gets its next notification early.
const TRACKED_WEBHOOKS: usize = 16_384;

pub(super) struct Pacing(Mutex<Cache<CursorId, (Instant, TaskState)>>);

impl Pacing {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Cache::new(TRACKED_WEBHOOKS)))
    }

    pub(super) fn note_posted(&self, webhook: CursorId, bytes: usize, state: TaskState) {
        let pause = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        self.0.lock().insert(webhook, (Instant::now() + pause, state));
    }

    /// How long to wait before looking again, for a task that is now in `state`. `None` if there is no need.
    pub(super) fn wait(&self, webhook: CursorId, state: TaskState) -> Option<Duration> {
        let &(until, posted) = self.0.lock().get(&webhook)?;
        until
            .checked_duration_since(Instant::now())
            .filter(|_| state == posted && !state.ends_turn())
            .map(|left| left.min(STATE_CHECK_INTERVAL))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_notification_waits_in_proportion_to_the_last_unless_the_state_has_changed() {
        let (pacing, webhook) = (Pacing::new(), 1);
        assert_eq!(pacing.wait(webhook, TaskState::Working), None);

        pacing.note_posted(webhook, 640 * 1024, TaskState::Working);
        tokio::time::advance(Duration::from_secs(9)).await;
        assert_eq!(pacing.wait(webhook, TaskState::Working), Some(STATE_CHECK_INTERVAL));
        assert_eq!(pacing.wait(webhook, TaskState::Completed), None);

        tokio::time::advance(Duration::from_secs(2)).await;
        assert_eq!(pacing.wait(webhook, TaskState::Working), None);
    }
}
