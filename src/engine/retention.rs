//! Erases tasks: idle ones when their time is up, and any that the operator names.

use std::time::Duration;

use super::Engine;
use super::clock::millis;
use crate::protocol::Result;
use crate::store::Selection;

/// Tasks erased in one write. Requests share that write, so it is kept small.
const STEP: usize = 200;

/// The bounds on how often idle tasks are looked for: a tenth of the shortest retention otherwise.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Engine {
    /// Erases the selected tasks, stops their runners and ends their streams. Returns how many there were.
    pub(crate) async fn erase(&self, selection: Selection) -> Result<usize> {
        let mut count = 0;
        loop {
            let erased = self.store().erase(selection.clone(), STEP).await?;
            if erased.is_empty() {
                return Ok(count);
            }
            count += erased.len();
            erased.into_iter().for_each(|task| self.forget(task));
            tokio::task::yield_now().await;
        }
    }

    pub(super) async fn expire_forever(&self) {
        loop {
            // A failure has been logged, and the next round tries again.
            let _ = self.expire().await;
            let settings = self.settings();
            let own = settings.agents.iter().filter_map(|hosted| hosted.policy.retention);
            let pause =
                (own.fold(settings.retention, Duration::min) / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            drop(settings);
            tokio::time::sleep(pause).await;
        }
    }

    /// Agents that have left the settings are covered too, by the general retention.
    async fn expire(&self) -> Result<()> {
        for agent in self.store().agents().await? {
            let own = self.hosted(&agent).ok().and_then(|hosted| hosted.policy.retention);
            let before = self.now() - millis(own.unwrap_or(self.settings().retention));
            self.erase(Selection::Idle { agent, before }).await?;
        }
        Ok(())
    }
}
