//! Webhooks and their queues.

use std::collections::HashSet;

use async_trait::async_trait;
use prost::Message;

use super::tables::StoredWebhook;
use super::{Memory, MemoryState};
use crate::store::*;
use crate::task::{Failure, FailureKind, Millis, Position, TaskId};

#[async_trait]
impl Outbox for Memory {
    async fn woken(&self) -> HashSet<String> {
        self.wakeups.take().await
    }

    async fn receivers(&self) -> Result<Vec<String>> {
        Ok(self.state.lock().queues.keys().cloned().collect())
    }

    async fn queue(&self, receiver: &str, limit: usize) -> Result<Vec<(Millis, CursorId)>> {
        Ok(self.state.lock().queues.get(receiver).into_iter().flatten().take(limit).copied().collect())
    }

    async fn cursor(&self, id: CursorId) -> Result<Option<WebhookCursor>> {
        Ok(self.state.lock().hooks.get(&id).map(|hook| hook.cursor.clone()))
    }

    async fn advance(&self, id: CursorId, delivered: Position, next: Next) -> Result<()> {
        self.state.lock().advance(id, delivered, next);
        Ok(())
    }

    async fn export(&self, task: TaskId) -> Result<Vec<(WebhookCursor, CursorStatus)>> {
        let state = self.state.lock();
        let hooks = state
            .tasks
            .get(&task)
            .into_iter()
            .flat_map(|stored| stored.hooks.values())
            .map(|id| &state.hooks[id]);
        Ok(hooks
            .map(|hook| (hook.cursor.clone(), CursorStatus::new(hook.due, hook.letter.is_some())))
            .collect())
    }

    async fn import(&self, cursor: WebhookCursor, status: CursorStatus) -> Result<()> {
        let mut state = self.state.lock();
        state.put_hook(cursor.task, cursor.webhook.clone(), cursor.delivered);
        let id = state.last_cursor;
        state.schedule(id, status.due());
        state.hooks.entry(id).and_modify(|hook| hook.cursor = cursor);
        Ok(())
    }
}

impl MemoryState {
    /// A new webhook starts after `position`. A changed one goes on from where it was.
    pub(super) fn put_hook(&mut self, task: TaskId, webhook: Webhook, position: Position) {
        let Some(stored) = self.tasks.get_mut(&task) else { return };
        let old = stored.hooks.get(&webhook.config.id).copied();
        if old
            .map(|id| &self.hooks[&id])
            .is_some_and(|old| old.cursor.webhook == webhook && old.letter.is_none())
        {
            return;
        }
        self.last_cursor += 1;
        let id = self.last_cursor;
        stored.hooks.insert(webhook.config.id.clone(), id);
        self.weight += weight(&webhook);
        let delivered = old.and_then(|old| self.remove_hook(old)).map_or(position, |old| old.delivered);
        let receiver = webhook.receiver();
        let cursor = WebhookCursor { task, webhook, delivered, failures: 0 };
        self.hooks.insert(id, StoredWebhook { cursor, due: None, letter: None, receiver });
        if delivered < position {
            self.wake(id);
        }
    }

    pub(super) fn remove_hook(&mut self, id: CursorId) -> Option<WebhookCursor> {
        self.schedule(id, None);
        let hook = self.hooks.remove(&id)?;
        self.weight -= weight(&hook.cursor.webhook);
        if let Some(letter) = hook.letter {
            self.take_letter(letter);
        }
        Some(hook.cursor)
    }

    /// Queues the task's webhooks that had caught up.
    pub(super) fn mark_due(&mut self, task: TaskId) {
        let caught_up = |id: &CursorId| self.hooks[id].due.is_none() && self.hooks[id].letter.is_none();
        let ids: Vec<_> = self.tasks[&task].hooks.values().copied().filter(caught_up).collect();
        ids.into_iter().for_each(|id| self.wake(id));
    }

    /// Resumes a webhook whose delivery was given up.
    pub(super) fn revive(&mut self, task: TaskId, webhook: &str, backlog: Backlog) {
        let stored = &self.tasks[&task];
        let id = stored.hooks[webhook];
        let Some(hook) = self.hooks.get_mut(&id) else { return };
        hook.letter = None;
        match backlog {
            Backlog::Deliver => self.wake(id),
            Backlog::Skip => hook.cursor.delivered = stored.head.position,
        }
    }

    fn advance(&mut self, id: CursorId, delivered: Position, next: Next) {
        let Some(hook) = self.hooks.get(&id).filter(|hook| hook.letter.is_none()) else { return };
        let task = hook.cursor.task;
        let (due, failures, letter) = match next {
            Next::Continue(at) => ((delivered < self.tasks[&task].head.position).then_some(at), 0, None),
            Next::Retry { at, failures } => (Some(at), failures, None),
            Next::GiveUp { at, reason } => {
                let failure = Failure { kind: FailureKind::WebhookUndeliverable, reason };
                let webhook = Some(hook.cursor.webhook.config.id.clone());
                (None, 0, self.add_letter(task, at, failure, webhook))
            }
        };
        self.schedule(id, due);
        if let Some(hook) = self.hooks.get_mut(&id) {
            (hook.cursor.delivered, hook.cursor.failures, hook.letter) = (delivered, failures, letter);
        }
    }

    fn wake(&mut self, id: CursorId) {
        self.schedule(id, Some(DUE_NOW));
        self.wakeups.add(self.hooks[&id].receiver.clone());
    }

    fn schedule(&mut self, id: CursorId, due: Option<Millis>) {
        let Some(hook) = self.hooks.get_mut(&id) else { return };
        let queue = self.queues.entry(hook.receiver.clone()).or_default();
        if let Some(old) = std::mem::replace(&mut hook.due, due) {
            queue.remove(&(old, id));
        }
        queue.extend(due.map(|due| (due, id)));
        if queue.is_empty() {
            self.queues.remove(&hook.receiver);
        }
    }
}

/// What a webhook counts towards the store's capacity.
pub(super) fn weight(webhook: &Webhook) -> usize {
    size_of::<StoredWebhook>() + webhook.config.encoded_len()
}
