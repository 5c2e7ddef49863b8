//! Tells a waiting client what its task is doing. MCP has no partial results, so only statuses are passed on.

use std::convert::Infallible;
use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{RoleServer, service::RequestContext};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::bindings::bridge::Bridge;
use crate::protocol::{Part, TaskState, TaskStatus, Update, text};

/// The longest gap between notifications. Clients restart their time-out at each one.
const MAX_PROGRESS_GAP: Duration = Duration::from_secs(3);

/// The shortest gap between notifications. Of the statuses within it, only the last is passed on.
const MIN_PROGRESS_GAP: Duration = Duration::from_millis(40);

const TASK_POLL_INTERVAL: Duration = Duration::from_secs(1);

const STATUS_LENGTH: usize = 1000;

pub(super) struct ProgressReporter<'a> {
    request: &'a RequestContext<RoleServer>,
    /// Progress is reported only to a client that sends a token.
    token: Option<ProgressToken>,
    latest: Mutex<Option<String>>,
    has_changed: Notify,
    has_reported: AtomicBool,
}

impl<'a> ProgressReporter<'a> {
    pub(super) fn new(request: &'a RequestContext<RoleServer>) -> Self {
        Self {
            request,
            token: request.meta.get_progress_token(),
            latest: Mutex::default(),
            has_changed: Notify::new(),
            has_reported: AtomicBool::new(false),
        }
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.token.is_some()
    }

    pub(super) fn has_reported(&self) -> bool {
        self.has_reported.load(Relaxed)
    }

    /// Notes the task's statuses, and returns when its turn has ended or it can no longer be read.
    pub(super) async fn follow(&self, bridge: &Bridge, agent: &str, task: &str) {
        // Fall back to polling if the stream fails, as it does for a caller at its limit of streams.
        while !self.listen(bridge, agent, task).await
            && bridge.get(agent, task).await.is_ok_and(|task| !task.state().ends_turn())
            && !bridge.service.leaving.is_cancelled()
        {
            sleep(TASK_POLL_INTERVAL).await;
        }
    }

    /// Reads statuses from a subscription, and returns whether it saw the turn end.
    async fn listen(&self, bridge: &Bridge, agent: &str, task: &str) -> bool {
        let Ok(mut items) = bridge.subscribe(agent, task).await else { return false };
        while let Some(Ok(item)) = items.next().await {
            if item.update.state().is_some_and(TaskState::ends_turn) {
                return true;
            }
            let status = match &item.update {
                Update::Task(task) => &task.status,
                Update::StatusUpdate(event) => &event.status,
                Update::Message(_) | Update::ArtifactUpdate(_) => continue,
            };
            if let Some(words) = status.as_ref().and_then(status_text) {
                *self.latest.lock() = Some(words);
                self.has_changed.notify_one();
            }
        }
        false
    }

    pub(super) async fn report_forever(&self) -> Infallible {
        if let Some(token) = &self.token {
            for count in 1.. {
                _ = timeout(MAX_PROGRESS_GAP, self.has_changed.notified()).await;
                let message = self.latest.lock().clone().unwrap_or_else(|| "Working".to_owned());
                let progress =
                    ProgressNotificationParam::new(token.clone(), f64::from(count)).with_message(message);
                self.has_reported.store(true, Relaxed);
                if self.request.peer.notify_progress(progress).await.is_err() {
                    break;
                }
                sleep(MIN_PROGRESS_GAP).await;
            }
        }
        pending().await
    }
}

/// The status's text, at a length that suits one line.
pub(super) fn status_text(status: &TaskStatus) -> Option<String> {
    let words: String = status.message.as_ref()?.parts.iter().filter_map(Part::as_text).collect();
    (!words.is_empty()).then(|| text::shortened(&words, STATUS_LENGTH))
}
