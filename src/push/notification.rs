//! A task's log, read as the notifications of one webhook.

use std::collections::VecDeque;

use crate::protocol::Response;
use crate::store::{Cursor, Result, Store};
use crate::task::{Event, Fold, Position};

pub(super) struct Notification {
    pub position: Position,
    pub media_type: &'static str,
    pub body: Vec<u8>,
}

pub(super) struct Notifications<'a> {
    store: &'a dyn Store,
    cursor: &'a Cursor,
    fold: Fold,
    /// Of the last event that was taken from `unread`.
    position: Position,
    /// Where the log ended when we began.
    end: Position,
    unread: VecDeque<Event>,
}

impl<'a> Notifications<'a> {
    /// Those after the cursor. `None` if the task is gone.
    pub(super) async fn open(store: &'a dyn Store, cursor: &'a Cursor) -> Result<Option<Self>> {
        let Some(head) = store.head(cursor.task).await? else { return Ok(None) };
        let (fold, position) = if cursor.webhook.format.has_whole_task() {
            (Fold::default(), 0)
        } else {
            (Fold::of_ids(head.id.to_string(), head.context_id), cursor.delivered)
        };
        Ok(Some(Self { store, cursor, fold, position, end: head.position, unread: VecDeque::new() }))
    }

    /// Nothing up to here is left to be returned.
    pub(super) fn position(&self) -> Position {
        self.position
    }

    pub(super) async fn next(&mut self) -> Result<Option<Notification>> {
        let whole_task = self.cursor.webhook.format.has_whole_task();
        while let Some(event) = self.next_event().await? {
            if whole_task {
                self.fold.apply(&event);
                if self.position <= self.cursor.delivered || self.is_superseded(&event) {
                    continue;
                }
            }
            let Some(update) = self.fold.update(&event) else { continue };
            return Ok(Some(if whole_task {
                self.write(Response::Task(self.fold.clone().into_task(usize::MAX)), "application/json")
            } else {
                self.write(Response::Event(update.into()), "application/a2a+json")
            }));
        }
        Ok(None)
    }

    /// The whole task for each of a burst of chunks would be quadratic, and the next one tells it all.
    fn is_superseded(&self, event: &Event) -> bool {
        matches!((event, self.unread.front()), (Event::Artifact(_), Some(Event::Artifact(next))) if next.append)
    }

    async fn next_event(&mut self) -> Result<Option<Event>> {
        if self.unread.is_empty() && self.position < self.end {
            self.unread = self.store.read(self.cursor.task, self.position).await?.into();
        }
        Ok(self.unread.pop_front().inspect(|_| self.position += 1))
    }

    fn write(&self, response: Response, media_type: &'static str) -> Notification {
        let (webhook, mut body) = (&self.cursor.webhook, Vec::new());
        webhook.format.write(&mut body, response);
        Notification { position: self.position, media_type, body }
    }
}
