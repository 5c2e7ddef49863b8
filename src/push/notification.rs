//! A task's log, read as the notifications of one webhook.

use crate::files::Presenter;
use crate::protocol::{Response, TaskState};
use crate::store::{Detail, Head, Result, StoredLog, WebhookCursor};
use crate::task::{Event, Fold, Position};

/// A task larger than this is not posted for an event that the next one supersedes without a change of state.
const SMALL_TASK: usize = 16 << 10;

pub(super) struct Notification {
    pub position: Position,
    pub media_type: &'static str,
    pub body: Vec<u8>,
}

pub(super) struct Notifications<'a> {
    cursor: &'a WebhookCursor,
    files: Presenter,
    log: StoredLog,
    fold: Fold,
    /// The position of the last event that was returned or skipped.
    position: Position,
    /// The end of the log when this delivery began.
    end: Position,
    following: Option<Event>,
}

impl<'a> Notifications<'a> {
    /// The notifications after the cursor, up to `head`.
    pub(super) fn new(cursor: &'a WebhookCursor, head: Head, files: Presenter) -> Self {
        let (fold, position) = if cursor.webhook.format.has_whole_task() {
            (Fold::default(), 0)
        } else {
            (Fold::of_ids(head.id.to_string(), head.context_id), cursor.delivered)
        };
        let log = StoredLog::new(&files.storage, head.id, position, Detail::Whole, files.reservation.clone());
        Self { cursor, files, log, fold, position, end: head.position, following: None }
    }

    /// Every event up to this position has been returned or skipped.
    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// The task's state in the last notification, for a format that posts the whole task.
    pub(super) fn state(&self) -> TaskState {
        self.fold.state()
    }

    pub(super) async fn next(&mut self) -> Result<Option<Notification>> {
        while let Some(event) = self.next_event().await? {
            if !self.cursor.webhook.format.has_whole_task() {
                let Some(mut update) = self.fold.update(&event) else { continue };
                self.files.present(&mut update, self.position, event.size().memory).await?;
                return Ok(Some(self.write(Response::Event(update.into()), "application/a2a+json")));
            }
            let earlier = self.fold.state();
            self.fold.apply(&event);
            self.log.kept = self.fold.size().memory;
            if self.position <= self.cursor.delivered || !event.notifies() {
                continue;
            }
            self.following = self.read().await?;
            if !self.is_superseded(&event, earlier) {
                self.files.reservation.resize(self.log.kept).await?;
                let mut task = self.fold.clone().into_task(usize::MAX);
                self.files.present(&mut task, self.position, self.log.kept).await?;
                return Ok(Some(self.write(Response::Task(task), "application/json")));
            }
        }
        Ok(None)
    }

    /// Whether `event` can be skipped because the next notification includes it. Posting the whole task for each
    /// event of a burst would send a quadratic number of bytes.
    fn is_superseded(&self, event: &Event, earlier: TaskState) -> bool {
        match (event, &self.following) {
            (Event::Artifact(_), Some(Event::Artifact(next))) if next.append => true,
            (_, Some(next)) => {
                next.notifies() && self.fold.state() == earlier && self.fold.size().with_files() > SMALL_TASK
            }
            (_, None) => false,
        }
    }

    async fn next_event(&mut self) -> Result<Option<Event>> {
        let event = match self.following.take() {
            None => self.read().await?,
            following => following,
        };
        Ok(event.inspect(|_| self.position += 1))
    }

    async fn read(&mut self) -> Result<Option<Event>> {
        if self.log.position() < self.end { self.log.next().await } else { Ok(None) }
    }

    fn write(&self, response: Response, media_type: &'static str) -> Notification {
        let (webhook, mut body) = (&self.cursor.webhook, Vec::new());
        webhook.format.write(&mut body, response);
        Notification { position: self.position, media_type, body }
    }
}
