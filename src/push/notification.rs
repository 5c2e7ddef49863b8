//! A task's log, read as the notifications of one webhook.

use crate::files::Presenter;
use crate::protocol::{Response, TaskState};
use crate::store::{Cursor, Detail, Head, Result, StoredLog};
use crate::task::{Event, Fold, Position};

/// A larger task is not posted for a status that is out of date already.
const SMALL_TASK: usize = 16 << 10;

pub(super) struct Notification {
    pub position: Position,
    pub media_type: &'static str,
    pub body: Vec<u8>,
}

pub(super) struct Notifications<'a> {
    cursor: &'a Cursor,
    files: Presenter,
    log: StoredLog,
    fold: Fold,
    /// Of the last event that was handed on or passed over.
    position: Position,
    /// Where the log ended when we began.
    end: Position,
    following: Option<Event>,
}

impl<'a> Notifications<'a> {
    /// Those after the cursor, up to `head`.
    pub(super) fn new(cursor: &'a Cursor, head: Head, files: Presenter) -> Self {
        let (fold, position) = if cursor.webhook.format.has_whole_task() {
            (Fold::default(), 0)
        } else {
            (Fold::of_ids(head.id.to_string(), head.context_id), cursor.delivered)
        };
        let log = StoredLog::new(&files.storage, head.id, position, Detail::Whole, files.room.clone());
        Self { cursor, files, log, fold, position, end: head.position, following: None }
    }

    /// Nothing up to here is left to be returned.
    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// The task's state in the last notification, if those have the whole task.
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
                self.files.room.resize(self.log.kept).await?;
                let mut task = self.fold.clone().into_task(usize::MAX);
                self.files.present(&mut task, self.position, self.log.kept).await?;
                return Ok(Some(self.write(Response::Task(task), "application/json")));
            }
        }
        Ok(None)
    }

    /// The whole task for each of a burst of events would be quadratic, and the next one tells it all.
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
