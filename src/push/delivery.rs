//! One delivery for one webhook: posts the notifications that it has not received yet, then saves its progress.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::context::{DeliveryContext, STORE_RETRY_DELAY, now};
use super::notification::Notifications;
use super::post::{PostError, Retry};
use crate::files::Presenter;
use crate::net::Backoff;
use crate::store::{CursorId, Next, Result, WebhookCursor};
use crate::task::{Millis, Position};
use crate::telemetry::{Attempt, AttemptOutcome};

/// After this time a busy webhook saves its progress and lets others go first. A crash repeats at most the
/// notifications of one such period.
const TIME_SLICE: Duration = Duration::from_secs(1);

/// How long a request in flight may take once the gateway is stopping.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(3600) };

/// The most of a `Retry-After` that is honoured, so that a receiver cannot keep a task from expiring.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);

pub(super) async fn run(context: Arc<DeliveryContext>, reserve_claim: Arc<Semaphore>, id: CursorId) {
    let outbox = context.store.outbox();
    let Some(Some(cursor)) = context.retry_store_call(|| outbox.cursor(id)).await else { return };
    let permit = context.permits.take(&reserve_claim, cursor.failures > 0);
    let Some(permit) = context.shutdown.run_until_cancelled(permit).await else { return };

    let mut delivery = WebhookDelivery {
        context: &context,
        id,
        cursor: &cursor,
        delivered: cursor.delivered,
        failures: cursor.failures,
    };
    let grace_ends = async {
        context.shutdown.cancelled().await;
        sleep(SHUTDOWN_GRACE).await;
    };
    let outcome = tokio::select! {
        outcome = delivery.post_all() => outcome,
        () = grace_ends => Ok(DeliveryEnd::Done),
    };
    drop(permit);
    let next = match outcome {
        Ok(DeliveryEnd::Failed(failure)) => delivery.after(failure),
        Ok(DeliveryEnd::Done) => Next::Continue(now()),
        Ok(DeliveryEnd::Paced(wait)) => Next::Continue(time_after(wait) + 1),
        Err(error) => {
            tracing::warn!(task = %cursor.task, %error, "cannot read a webhook's notifications");
            Next::Retry { at: time_after(STORE_RETRY_DELAY), failures: delivery.failures }
        }
    };
    context.retry_store_call(|| outbox.advance(id, delivery.delivered, next.clone())).await;
}

enum DeliveryEnd {
    Done,
    /// The next notification must wait this long. See [`pacing`](super::pacing).
    Paced(Duration),
    Failed(PostError),
}

struct WebhookDelivery<'a> {
    context: &'a DeliveryContext,
    id: CursorId,
    cursor: &'a WebhookCursor,
    delivered: Position,
    failures: u32,
}

impl WebhookDelivery<'_> {
    /// Posts the pending notifications in order, and stops at the first that fails.
    async fn post_all(&mut self) -> Result<DeliveryEnd> {
        let DeliveryContext { store, storage, policy_of, client, pacing, shutdown, .. } = self.context;
        let Some(head) = store.head(self.cursor.task).await? else { return Ok(DeliveryEnd::Done) };
        if let Some(wait) = pacing.wait(self.id, head.state).filter(|_| self.failures == 0) {
            return Ok(DeliveryEnd::Paced(wait));
        }
        let files = Presenter {
            storage: storage.clone(),
            task: head.id,
            policy: policy_of(&head.owner.agent),
            base_url: self.cursor.webhook.base_url.as_deref().map(Into::into),
            inline_files: None,
            reservation: storage.budget.reservation(&head.owner.caller),
        };
        let mut notifications = Notifications::new(self.cursor, head, files);
        let mut started = None;
        while let Some(notification) = notifications.next().await? {
            let is_over =
                started.get_or_insert_with(Instant::now).elapsed() >= TIME_SLICE || shutdown.is_cancelled();
            // The webhook is read again before each post, so that a deleted one gets nothing more.
            if is_over || store.outbox().cursor(self.id).await?.is_none() {
                return Ok(DeliveryEnd::Done);
            }
            let size = notification.body.len();
            let posted = client.post(&self.cursor.webhook, notification).await;
            self.report(notifications.position(), posted.as_ref().err());
            if let Err(failure) = posted {
                return Ok(DeliveryEnd::Failed(failure));
            }
            if self.cursor.webhook.format.has_whole_task() {
                pacing.note_posted(self.id, size, notifications.state());
            }
            (self.delivered, self.failures) = (notifications.position(), 0);
        }
        self.delivered = notifications.position();
        Ok(DeliveryEnd::Done)
    }

    fn report(&self, position: Position, failure: Option<&PostError>) {
        let outcome = match failure.map(|failure| self.pause_after(failure)) {
            None => AttemptOutcome::Delivered,
            Some(Some(_)) => AttemptOutcome::Failed,
            Some(None) => AttemptOutcome::GivenUp,
        };
        let (task, webhook) = (self.cursor.task, self.cursor.webhook.config.id.clone());
        let reason = failure.map(|failure| failure.reason.clone()).unwrap_or_default();
        self.context.telemetry.webhook_attempted(Attempt {
            task,
            webhook,
            position,
            at: now(),
            outcome,
            reason,
        });
    }

    /// The minimum wait before a retry. `None` if there will be no retry.
    fn pause_after(&self, failure: &PostError) -> Option<Duration> {
        match failure.retry {
            Retry::After(asked) if self.failures + 1 < self.context.attempts => Some(asked),
            _ => None,
        }
    }

    fn after(&self, failure: PostError) -> Next {
        let (pause, reason) = (self.pause_after(&failure), failure.reason);
        let (task, receiver, failures) =
            (self.cursor.task, self.cursor.webhook.receiver(), self.failures + 1);
        match pause {
            Some(asked) => {
                tracing::debug!(%task, receiver, failures, reason, "a webhook will be tried again");
                Next::Retry { at: time_after(retry_delay(failures, asked, fastrand::f64())), failures }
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

fn time_after(wait: Duration) -> Millis {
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
