//! A task's log, read as the notifications of one webhook.

use std::collections::VecDeque;

use crate::protocol::{Response, Update};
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
        Ok(store.head(cursor.task).await?.map(|head| {
            let fold = Fold::of_ids(head.id.to_string(), head.context_id);
            Self {
                store,
                cursor,
                fold,
                position: cursor.delivered,
                end: head.position,
                unread: VecDeque::new(),
            }
        }))
    }

    /// Nothing up to here is left to be returned.
    pub(super) fn position(&self) -> Position {
        self.position
    }

    pub(super) async fn next(&mut self) -> Result<Option<Notification>> {
        while let Some(event) = self.next_event().await? {
            if let Some(update) = self.fold.update(&event) {
                return Ok(Some(self.write(update)));
            }
        }
        Ok(None)
    }

    async fn next_event(&mut self) -> Result<Option<Event>> {
        if self.unread.is_empty() && self.position < self.end {
            self.unread = self.store.read(self.cursor.task, self.position).await?.into();
        }
        Ok(self.unread.pop_front().inspect(|_| self.position += 1))
    }

    fn write(&self, update: Update) -> Notification {
        let mut body = Vec::new();
        self.cursor.webhook.dialect.write_response(&mut body, &Response::Event(update.into()));
        Notification { position: self.position, media_type: "application/a2a+json", body }
    }
}
