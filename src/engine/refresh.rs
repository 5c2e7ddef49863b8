//! An agent may end a task that waits for input, as when a person approves it elsewhere. Nothing follows such a
//! task, so the agent is asked only while a client is interested in it.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::unfold;
use http::HeaderMap;
use tokio::time::timeout;

use super::command::{Requester, TaskRequest};
use super::handle::Engine;
use super::stream::TaskStream;
use crate::net::Backoff;
use crate::protocol::{Result, TaskState};
use crate::store::Head;
use crate::task::{TaskId, elapsed};

/// How long a client's read waits for the agent's.
const REFRESH_WAIT: Duration = Duration::from_secs(1);

/// A status this young is not checked, since it has only just come from the agent.
const FRESH_FOR: Duration = Duration::from_millis(500);

/// Between the reads for a subscriber.
const PAUSES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(10) };

impl Engine {
    /// The task's head once the agent has been asked about it, if it waits and nothing follows it.
    pub(super) async fn refreshed(&self, head: Head, headers: &HeaderMap) -> Result<Head> {
        let is_unwatched = head.state.is_interrupted() && !head.active && !head.link.task_id.is_empty();
        if !is_unwatched || elapsed(head.updated, self.now()) < FRESH_FOR {
            return Ok(head);
        }
        let refresh = self.request(&head, TaskRequest::Refresh, Requester::local(headers.clone()));
        // Failing that, the client gets the task as it is stored.
        let _ = timeout(REFRESH_WAIT, refresh).await;
        Ok(self.store().head(head.id).await?.unwrap_or(head))
    }

    /// A subscriber's stream, which has the task refreshed now and then while it waits.
    pub(super) fn refreshing(&self, items: TaskStream, task: TaskId, headers: HeaderMap) -> TaskStream {
        let next = move |(engine, headers, mut items, is_waiting): (Self, HeaderMap, TaskStream, bool)| async move {
            let mut reads = 0;
            let item = loop {
                reads += 1;
                let pause =
                    if is_waiting { PAUSES.delay(reads, fastrand::f64()) } else { break items.next().await };
                if let Ok(item) = timeout(pause, items.next()).await {
                    break item;
                }
                if let Ok(Some(head)) = engine.store().head(task).await {
                    let _ = engine.refreshed(head, &headers).await;
                }
            }?;
            let state = item.as_ref().ok().and_then(|item| item.update.state());
            Some((item, (engine, headers, items, state.map_or(is_waiting, TaskState::is_interrupted))))
        };
        unfold((self.clone(), headers, items, false), next).boxed()
    }
}
