//! One turn of one webhook: post what it has not had, then save how far that got.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::notification::Notifications;
use super::post::{Miss, Retry};
use super::{STORE_PAUSE, Sender, now};
use crate::files::Presenter;
use crate::net::Backoff;
use crate::store::{Cursor, CursorId, Next, Result};
use crate::task::{Millis, Position};
use crate::telemetry::{Attempt, AttemptOutcome};

/// After this a busy webhook saves its progress and lets others go first. It is what a crash can repeat.
const TURN: Duration = Duration::from_secs(1);

/// How long a request in flight may take once the gateway is stopping.
const GRACE: Duration = Duration::from_secs(1);

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(3600) };

/// The most of a `Retry-After` that is honoured, so that a receiver cannot keep a task from expiring.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);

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
    /// Nothing is to be posted for this long.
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
    /// Stops at the first notification that is not taken.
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
            // Asked every time, so that a webhook that was deleted gets nothing more.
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

    /// The least wait before the next attempt. `None` if there is to be none.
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
                Next::Retry { at: in_time(retry_delay(failures, asked, fastrand::f64())), failures }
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

/// The wait after so many failures in a row, for a receiver that has `asked` for one.
fn retry_delay(failures: u32, asked: Duration, jitter: f64) -> Duration {
    BACKOFF.delay(failures, jitter).max(asked.min(LONGEST_RETRY_AFTER))
}

fn in_time(wait: Duration) -> Millis {
    now() + wait.as_millis() as Millis
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::push::Settings;

    #[test]
    fn doubles_from_a_second_to_an_hour_and_lasts_a_day() {
        let seconds = |failures| retry_delay(failures, Duration::ZERO, 0.5).as_secs();
        assert_eq!([1, 2, 3, 12, 13, u32::MAX].map(seconds), [1, 2, 4, 2048, 3600, 3600]);
        assert_eq!((1..Settings::default().attempts.get()).map(seconds).sum::<u64>() / 3600, 24);
        assert_eq!([0.0, 1.0].map(|jitter| retry_delay(3, Duration::ZERO, jitter).as_secs()), [3, 5]);
    }

    #[test]
    fn honours_retry_after_within_reason() {
        assert_eq!(retry_delay(1, Duration::from_secs(90), 0.0), Duration::from_secs(90));
        assert_eq!(retry_delay(1, Duration::MAX, 0.0), LONGEST_RETRY_AFTER);
    }
}
