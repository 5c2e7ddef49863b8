//! Erases tasks: idle ones when their time is up, and any that the operator names.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::handle::Engine;
use crate::agents::{Call, guard};
use crate::protocol::Result;
use crate::store::{Head, Selection};
use crate::task::time_before;

/// Tasks erased in one write. Requests share that write, so it is kept small.
const ERASE_BATCH: usize = 200;

/// The bounds on how often idle tasks are looked for: a tenth of the shortest retention otherwise.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Calls in flight that tell agents of their erased tasks.
const CANCELS_AT_ONCE: usize = 8;

impl Engine {
    /// Erases the selected tasks, stops their runners and ends their streams. Returns how many there were.
    pub(crate) async fn erase(&self, selection: Selection) -> Result<usize> {
        let mut count = 0;
        loop {
            let erased = self.store().erase(selection.clone(), ERASE_BATCH).await?;
            if erased.is_empty() {
                return Ok(count);
            }
            count += erased.len();
            erased.iter().for_each(|head| self.note_erased(head.id));
            self.cancel_waiting_tasks(erased);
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

    /// Tells agents, once, that nobody will answer these tasks' questions. An active task's runner does so itself.
    fn cancel_waiting_tasks(&self, mut erased: Vec<Head>) {
        erased.retain(|head| head.state.is_interrupted() && !head.active && !head.link.task_id.is_empty());
        if erased.is_empty() {
            return;
        }
        let engine = self.clone();
        self.runners.spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            let cancel = async |Head { id, owner, link, .. }| {
                // Without its caller's forwarded headers, the call would be made under another identity.
                let hosted =
                    engine.hosted(&owner.agent).ok().filter(|it| it.policy.forward_headers.is_empty());
                let Some(hosted) =
                    hosted.filter(|it| link.endpoint.is_empty() || it.agent.is_at(&link.endpoint))
                else {
                    return;
                };
                let call = Call { caller: owner.caller, endpoint: link.endpoint, ..Call::default() };
                let is_canceled = guard::limited(hosted.agent.cancel(link.task_id, None, call)).await.is_ok();
                tracing::debug!(task = %id, is_canceled, "told the agent of an erased task");
            };
            stream::iter(erased).for_each_concurrent(CANCELS_AT_ONCE, cancel).await;
        }));
    }

    /// Agents that have left the settings are covered too, by the general retention.
    async fn expire(&self) -> Result<()> {
        for agent in self.store().agents().await? {
            let own = self.hosted(&agent).ok().and_then(|hosted| hosted.policy.retention);
            let before = time_before(self.now(), own.unwrap_or(self.settings().retention));
            self.erase(Selection::Idle { agent, before }).await?;
        }
        Ok(())
    }
}
