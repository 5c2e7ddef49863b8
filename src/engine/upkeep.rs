//! Starting and stopping the engine, and the background work that leaves no open task without a runner and no
//! listener without updates from other nodes.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::OptionFuture;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::sleep;

use super::handle::Engine;
use super::live::shutting_down;
use crate::protocol::Result;
use crate::store::{Cluster, Signal};
use crate::task::TaskId;

const UPKEEP_INTERVAL: Duration = Duration::from_millis(500);

const EVICTION_CHECK_INTERVAL: Duration = Duration::from_secs(30);

/// Open tasks that are loaded at once. Few, so that requests are not kept from the store.
const RESUMED_AT_ONCE: usize = 2;

impl Engine {
    /// Re-attaches the open tasks and starts the upkeep, both in the background.
    pub(crate) async fn start(&self) -> Result<()> {
        // Made now, so that reading a file later needs no write. If the store has no room, that read tries again.
        _ = self.storage().secret().await;
        // In a cluster, open tasks are adopted instead: most have a node already.
        let open =
            if self.store().cluster().is_none() { self.store().active_tasks().await? } else { Vec::new() };
        let engine = self.clone();
        tokio::spawn(self.stages.handing_over.clone().run_until_cancelled_owned(async move {
            let adopting = OptionFuture::from(engine.store().cluster().map(|c| engine.adopt_forever(c)));
            tokio::join!(
                engine.resume_all(open).map(|()| engine.has_resumed.cancel()),
                adopting,
                engine.confirm_new_tasks_forever(),
                engine.expire_forever()
            );
        }));
        let engine = self.clone();
        tokio::spawn(self.stages.stopped.clone().run_until_cancelled_owned(async move {
            if let Some(cluster) = engine.store().cluster() {
                tokio::join!(engine.receive_signals_forever(cluster), engine.catch_up_forever(cluster));
            } else {
                engine.notice_evictions_forever().await;
            }
        }));
        Ok(())
    }

    /// Starts the time that calls and tasks get to end.
    pub(crate) fn begin_drain(&self) {
        self.stages.draining.cancel();
        let (drain_over, end) = (self.stages.drain_over.clone(), sleep(self.settings().drain));
        tokio::spawn(async move {
            drain_over.run_until_cancelled(end).await;
            drain_over.cancel();
        });
    }

    /// Lets go of each task as soon as nothing is lost by that, or else when the drain is over.
    pub(crate) fn hand_over_tasks(&self) {
        self.stages.handing_over.cancel();
        self.live.tell_runners_to_stop();
        self.runners.close();
    }

    /// After [`Self::hand_over_tasks`], returns once no task has a runner. A request may still start one.
    pub(crate) async fn runners_ended(&self) {
        self.runners.wait().await;
    }

    /// Takes no more requests, hands every task over once what it holds is stored, and ends the calls that still wait.
    pub(crate) async fn shutdown(&self) {
        self.begin_drain();
        self.live.close();
        self.hand_over_tasks();
        self.runners_ended().await;
        self.live.end_listeners();
        self.stages.stopped.cancel();
        if let Some(cluster) = self.store().cluster() {
            // If this fails, the leases lapse by themselves.
            let _ = cluster.leave().await;
        }
    }

    /// Whether new work would be taken: the gateway is not stopping, and its store takes reads and writes.
    pub(crate) async fn check_ready(&self) -> Result<()> {
        if self.stages.draining.is_cancelled() {
            return Err(shutting_down());
        }
        self.store().head(TaskId(uuid::Uuid::nil())).await?;
        Ok(self.storage().check_writes().await?)
    }

    /// Oldest first, so that a backlog keeps its order.
    async fn resume_all(&self, mut tasks: Vec<TaskId>) {
        tasks.sort_unstable();
        stream::iter(tasks).for_each_concurrent(RESUMED_AT_ONCE, |task| self.resume(task)).await;
    }

    /// A first append that was reported as failed may have gone through, and left a task that nobody runs.
    async fn confirm_new_tasks_forever(&self) {
        loop {
            self.has_unconfirmed.notified().await;
            sleep(UPKEEP_INTERVAL).await;
            let tasks: Vec<_> = self.unconfirmed.lock().keys().copied().collect();
            for task in tasks {
                match self.store().head(task).await {
                    Ok(Some(_)) => self.resume(task).await,
                    Ok(None) => _ = self.unconfirmed.lock().remove(&task),
                    Err(_) => {
                        self.has_unconfirmed.notify_one();
                        break;
                    }
                }
            }
        }
    }

    /// A full memory store drops idle tasks without a word, and their subscribers would wait for ever.
    async fn notice_evictions_forever(&self) {
        loop {
            sleep(EVICTION_CHECK_INTERVAL).await;
            for task in self.live.tasks_without_runner() {
                if let Ok(None) = self.store().head(task).await {
                    self.note_erased(task);
                }
            }
        }
    }

    async fn adopt_forever(&self, cluster: &dyn Cluster) {
        loop {
            match cluster.adopt().await {
                Ok(tasks) if !tasks.is_empty() => self.resume_all(tasks).await,
                _ => sleep(UPKEEP_INTERVAL).await,
            }
        }
    }

    /// Notifications are only hints, so the ends of the logs in use are also looked up now and then.
    async fn catch_up_forever(&self, cluster: &dyn Cluster) {
        loop {
            sleep(2 * UPKEEP_INTERVAL).await;
            let tasks = self.live.stored_tasks();
            for tasks in tasks.chunks(1000) {
                let Ok(positions) = cluster.positions(tasks).await else { break };
                let positions: HashMap<_, _> = positions.into_iter().collect();
                for &task in tasks {
                    match positions.get(&task) {
                        Some(&position) => self.live.note_log_end(task, position),
                        None => self.note_erased(task),
                    }
                }
            }
        }
    }

    async fn receive_signals_forever(&self, cluster: &dyn Cluster) {
        loop {
            match cluster.signal().await {
                Signal::Grown(logs) => {
                    logs.into_iter().for_each(|(task, end)| self.live.note_log_end(task, end));
                }
                Signal::Notice(notice) => self.storage().notices.deliver(&notice),
                Signal::Asked { ticket, task, request } => {
                    let engine = self.clone();
                    tokio::spawn(async move {
                        if let Some(cluster) = engine.store().cluster() {
                            engine.answer_other_node(cluster, ticket, task, &request).await;
                        }
                    });
                }
            }
        }
    }
}
