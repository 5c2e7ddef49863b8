//! One delivery for one webhook: posts the notifications that it has not received yet, then saves its progress.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::notification::Notifications;
use super::post::{Miss, Retry};
use super::{STORE_PAUSE, Sender, backoff, now};
use crate::files::Presenter;
use crate::store::{Cursor, CursorId, Next, Result};
use crate::task::{Millis, Position};
use crate::telemetry::{Attempt, AttemptOutcome};

/// After this time a busy webhook saves its progress and lets others go first. A crash repeats at most the
/// notifications of one such period.
const TURN: Duration = Duration::from_secs(1);

/// How long a request in flight may take once the gateway is stopping.
const GRACE: Duration = Duration::from_secs(1);

pub(super) async fn run(sender: Arc<Sender>, ticket: Arc<Semaphore>, id: CursorId) {
    let outbox = sender.store.outbox();
    let Some(Some(cursor)) = sender.insist(|| outbox.cursor(id)).await else { return };
    let slot = sender.slots.take(&ticket, cursor.failures > 0);
    let Some(slot) = sender.shutdown.run_until_cancelled(slot).await else { return };

    let mut turn =
        Turn { sender: &sender, id, cursor: &cursor, delivered: cursor.delivered, failures: cursor.failures };
    let grace_ends = async {
        sender.shutdown.cancelled().await;
        sleep(GRACE).await;
    };
    let outcome = tokio::select! {
        outcome = turn.post_all() => outcome,
        () = grace_ends => Ok(End::Done),
    };
    drop(slot);
    let next = match outcome {
        Ok(End::Missed(miss)) => turn.after(miss),
        Ok(End::Done) => Next::Continue(now()),
        Ok(End::Paced(wait)) => Next::Continue(in_time(wait) + 1),
        Err(error) => {
            tracing::warn!(task = %cursor.task, %error, "cannot read a webhook's notifications");
            Next::Retry { at: in_time(STORE_PAUSE), failures: turn.failures }
        }
    };
    sender.insist(|| outbox.advance(id, turn.delivered, next.clone())).await;
}

enum End {
    Done,
    /// The next notification must wait this long. See [`pacing`](super::pacing).
    Paced(Duration),
    Missed(Miss),
}

struct Turn<'a> {
    sender: &'a Sender,
    id: CursorId,
    cursor: &'a Cursor,
    delivered: Position,
    failures: u32,
}

impl Turn<'_> {
    /// Posts the pending notifications in order, and stops at the first that fails.
    async fn post_all(&mut self) -> Result<End> {
        let Sender { store, storage, policy_of, poster, pacing, shutdown, .. } = self.sender;
        let Some(head) = store.head(self.cursor.task).await? else { return Ok(End::Done) };
        if let Some(wait) = pacing.wait(self.id, head.state).filter(|_| self.failures == 0) {
            return Ok(End::Paced(wait));
        }
        let files = Presenter {
            storage: storage.clone(),
            task: head.id,
            policy: policy_of(&head.owner.agent),
            base_url: self.cursor.webhook.base_url.as_deref().map(Into::into),
            inline_files: None,
            room: storage.budget.room(&head.owner.caller),
        };
        let mut notifications = Notifications::new(self.cursor, head, files);
        let mut started = None;
        while let Some(notification) = notifications.next().await? {
            let is_over =
                started.get_or_insert_with(Instant::now).elapsed() >= TURN || shutdown.is_cancelled();
            // The webhook is read again before each post, so that a deleted one gets nothing more.
            if is_over || store.outbox().cursor(self.id).await?.is_none() {
                return Ok(End::Done);
            }
            let size = notification.body.len();
            let posted = poster.post(&self.cursor.webhook, notification).await;
            self.report(notifications.position(), posted.as_ref().err());
            if let Err(miss) = posted {
                return Ok(End::Missed(miss));
            }
            if self.cursor.webhook.format.has_whole_task() {
                pacing.note_posted(self.id, size, notifications.state());
            }
            (self.delivered, self.failures) = (notifications.position(), 0);
        }
        self.delivered = notifications.position();
        Ok(End::Done)
    }

    fn report(&self, position: Position, miss: Option<&Miss>) {
        let outcome = match miss.map(|miss| self.pause_after(miss)) {
            None => AttemptOutcome::Delivered,
            Some(Some(_)) => AttemptOutcome::Failed,
            Some(None) => AttemptOutcome::GivenUp,
        };
        let (task, webhook) = (self.cursor.task, self.cursor.webhook.config.id.clone());
        let reason = miss.map(|miss| miss.reason.clone()).unwrap_or_default();
        self.sender.telemetry.webhook_attempted(Attempt {
            task,
            webhook,
            position,
            at: now(),
            outcome,
            reason,
        });
    }

    /// The minimum wait before a retry. `None` if there will be no retry.
    fn pause_after(&self, miss: &Miss) -> Option<Duration> {
        match miss.retry {
            Retry::After(asked) if self.failures + 1 < self.sender.attempts => Some(asked),
            _ => None,
        }
    }

    fn after(&self, miss: Miss) -> Next {
        let (pause, reason) = (self.pause_after(&miss), miss.reason);
        let (task, receiver, failures) =
            (self.cursor.task, self.cursor.webhook.receiver(), self.failures + 1);
        match pause {
            Some(asked) => {
                tracing::debug!(%task, receiver, failures, reason, "a webhook will be tried again");
                Next::Retry { at: in_time(backoff::wait(failures, asked, fastrand::f64())), failures }
            }
            None => {
                tracing::warn!(%task, receiver, failures, reason, "a webhook became a dead letter");
                Next::GiveUp {
                    at: now(),
                    reason: format!("gave up on {receiver} at attempt {failures}: {reason}"),
                }
            }
        }
    }
}

fn in_time(wait: Duration) -> Millis {
    now() + wait.as_millis() as Millis
}
