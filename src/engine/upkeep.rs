//! Background work that leaves no open task without a runner, and no reader without news from other nodes.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use super::Engine;
use crate::store::{Cluster, Signal};
use crate::task::{Position, TaskId};

const TICK: Duration = Duration::from_millis(500);

/// Open tasks that are read back at once. Few, so that requests are not kept from the store.
const RESUMED_AT_ONCE: usize = 2;

/// How many failed first appends are remembered. Past it, such a task waits for a retry or a restart.
const DOUBTFUL: usize = 10_000;

impl Engine {
    pub(super) async fn resume_all(&self, tasks: Vec<TaskId>) {
        stream::iter(tasks).for_each_concurrent(RESUMED_AT_ONCE, |task| self.resume(task)).await;
    }

    /// A first append that was reported as failed may have gone through, leaving a task that nobody runs. While
    /// its log ends at `unsent_at`, its message has not left.
    pub(super) fn doubt_birth(&self, task: TaskId, unsent_at: Position) {
        let mut doubtful = self.0.doubtful.lock();
        if doubtful.len() < DOUBTFUL {
            doubtful.insert(task, unsent_at);
            self.0.has_doubts.notify_one();
        }
    }

    pub(super) async fn settle_doubts_forever(&self) {
        loop {
            self.0.has_doubts.notified().await;
            sleep(TICK).await;
            let tasks: Vec<_> = self.0.doubtful.lock().keys().copied().collect();
            for task in tasks {
                match self.store().head(task).await {
                    Ok(Some(_)) => self.resume(task).await,
                    Ok(None) => {}
                    Err(_) => {
                        self.0.has_doubts.notify_one();
                        break;
                    }
                }
                self.0.doubtful.lock().remove(&task);
            }
        }
    }

    pub(super) async fn adopt_forever(&self, cluster: &dyn Cluster) {
        loop {
            match cluster.adopt().await {
                Ok(tasks) if !tasks.is_empty() => self.resume_all(tasks).await,
                _ => sleep(TICK).await,
            }
        }
    }

    /// Notifications are only hints, so the ends of the logs in use are also looked up now and then.
    pub(super) async fn catch_up_forever(&self, cluster: &dyn Cluster) {
        loop {
            sleep(2 * TICK).await;
            let tasks = self.0.live.started_tasks();
            for tasks in tasks.chunks(1000) {
                let Ok(positions) = cluster.positions(tasks).await else { break };
                let positions: HashMap<_, _> = positions.into_iter().collect();
                for &task in tasks {
                    match positions.get(&task) {
                        Some(&position) => self.0.live.hint(task, position),
                        None => self.forget(task),
                    }
                }
            }
        }
    }

    pub(super) async fn hear_forever(&self, cluster: &dyn Cluster) {
        loop {
            match cluster.signal().await {
                Signal::Grown(logs) => logs.into_iter().for_each(|(task, end)| self.0.live.hint(task, end)),
                Signal::Asked { ticket, task, request } => {
                    let engine = self.clone();
                    tokio::spawn(async move {
                        if let Some(cluster) = engine.store().cluster() {
                            engine.answer_forwarded(cluster, ticket, task, &request).await;
                        }
                    });
                }
            }
        }
    }
}
