//! Task logs and the queries over them.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;

use super::index::Timeline;
use super::{Memory, State, Stored};
use crate::store::*;
use crate::task::{Millis, Owner, Position, TaskId};

/// What a task takes beside its events: its head, and its entries in the indexes.
const TASK_WEIGHT: usize = 1536;
const ROW_WEIGHT: usize = 128;

#[async_trait]
impl Store for Memory {
    async fn append(&self, append: Append) -> Result<()> {
        self.state.lock().append(append)
    }

    fn extend(&self, increment: Arc<Increment>, done: Completion) {
        let result = self.state.lock().extend(&increment);
        done.report(result);
    }

    async fn head(&self, task: TaskId) -> Result<Option<Head>> {
        Ok(self.state.lock().tasks.get(&task).map(|stored| stored.head.clone()))
    }

    async fn read_many(&self, logs: Vec<(TaskId, Position)>, _: Detail) -> Result<Vec<Vec<Row>>> {
        let (state, mut size) = (self.state.lock(), 0);
        let read = |(task, after)| {
            (size < READ_SIZE).then(|| {
                let log = state.tasks.get(&task).map_or(&[][..], |stored| &stored.log);
                let unread = log[log.partition_point(|row| row.position <= after)..].iter();
                unread
                    .map_while(|row| {
                        (size < READ_SIZE).then(|| row.clone()).inspect(|row| size += row.size())
                    })
                    .collect()
            })
        };
        Ok(logs.into_iter().map_while(read).collect())
    }

    async fn summaries(&self, tasks: Vec<TaskId>) -> Result<Vec<Option<Vec<u8>>>> {
        let state = self.state.lock();
        Ok(tasks.iter().map(|task| state.tasks.get(task)?.summary.clone()).collect())
    }

    async fn search(&self, query: SearchQuery) -> Result<Page> {
        let (state, mut keys, mut total) = (self.state.lock(), Vec::new(), 0);
        for (owner, shelf, timeline) in state.index.shelves() {
            if query.agent.as_deref().is_none_or(|agent| *agent == *owner.agent)
                && query.state.is_none_or(|it| it == shelf.state)
            {
                total += timeline.len() as u64;
                keys.extend(timeline.range(..query.below).rev().take(query.limit).copied());
            }
        }
        Ok(Page { heads: newest(keys, query.limit).map(|id| state.tasks[&id].head.clone()).collect(), total })
    }

    async fn search_keys(&self, ids: Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>> {
        let state = self.state.lock();
        let mut in_range: BinaryHeap<_> = state.tasks.keys().filter(|id| ids.contains(id)).collect();
        let highest = std::iter::from_fn(|| in_range.pop()).take(limit);
        Ok(highest.map(|id| SearchKeys::from(&state.tasks[id].head)).collect())
    }

    async fn task_ids(&self, after: TaskId, limit: usize) -> Result<Vec<TaskId>> {
        let later: BTreeSet<_> = self.state.lock().tasks.keys().copied().filter(|id| *id > after).collect();
        Ok(later.into_iter().take(limit).collect())
    }

    async fn list(&self, query: ListQuery) -> Result<Page> {
        Ok(self.state.lock().list(&query))
    }

    async fn context(
        &self,
        owner: &Owner,
        user: &str,
        context_id: &str,
        place: QueuePlace,
    ) -> Result<Option<Context>> {
        let state = self.state.lock();
        let is_for_user = |head: &Head| **head.user() == *user;
        let heads = || state.in_context(owner, context_id).filter(|head| is_for_user(head));
        let link = heads().find(|head| !head.link.context_id.is_empty()).map(|head| head.link.clone());
        let first_active = || heads().filter(|head| head.active).map(|head| head.id).min();
        let mut queued = state.index.queued_ahead(owner, context_id, place);
        Ok(heads().next().map(|_| Context {
            first_active: link.is_none().then(first_active).flatten(),
            link,
            queued_ahead: queued.find(|(_, task)| is_for_user(&state.tasks[task].head)),
        }))
    }

    async fn linked_task(
        &self,
        owner: &Owner,
        context_id: &str,
        agent_task_id: &str,
    ) -> Result<Option<TaskId>> {
        let state = self.state.lock();
        let linked = state.in_context(owner, context_id).find(|head| head.link.task_id == agent_task_id);
        Ok(linked.map(|head| head.id))
    }

    async fn claimed(&self, key: RetryKey) -> Result<Option<TaskId>> {
        Ok(self.state.lock().retry_keys.get(&key).copied())
    }

    async fn retry_key(&self, task: TaskId) -> Result<Option<RetryKey>> {
        Ok(self.state.lock().tasks.get(&task).and_then(|stored| stored.retry_keys.first().copied()))
    }

    async fn active_tasks(&self) -> Result<Vec<TaskId>> {
        let state = self.state.lock();
        let active = state.index.shelves().filter(|(_, shelf, _)| shelf.active);
        Ok(active.flat_map(|(_, _, timeline)| timeline).map(|&(_, id)| id).collect())
    }

    async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>> {
        let mut state = self.state.lock();
        let erased: Vec<_> =
            state.select(&selection, limit).into_iter().filter_map(|task| state.remove(task)).collect();
        let unfinished = erased.iter().filter(|head| selection.is_on_request() && head.is_unfinished());
        state.trees.erased_unfinished.extend(unfinished.map(|head| head.id));
        Ok(erased)
    }

    async fn agents(&self) -> Result<Vec<String>> {
        let state = self.state.lock();
        let agents: BTreeSet<&str> = state.index.owners.keys().map(|owner| &*owner.agent).collect();
        Ok(agents.into_iter().map(str::to_owned).collect())
    }

    async fn open_tasks(&self, agents: Vec<String>) -> Result<Vec<OpenTasks>> {
        let (state, mut counts) = (self.state.lock(), std::collections::BTreeMap::new());
        let agents: BTreeSet<_> = agents.iter().map(String::as_str).collect();
        for (owner, shelf, timeline) in state.index.shelves() {
            if !shelf.state.is_terminal() && agents.contains(&*owner.agent) {
                for (_, id) in timeline {
                    *counts.entry((&*owner.agent, &*state.tasks[id].head.link.endpoint)).or_default() += 1;
                }
            }
        }
        let counts = counts.into_iter();
        Ok(counts
            .map(|((agent, at), count)| OpenTasks { agent: agent.into(), endpoint: at.into(), count })
            .collect())
    }

    async fn owners(&self) -> Result<Vec<Owner>> {
        Ok(self.state.lock().index.owners.keys().cloned().collect())
    }

    async fn put_webhook(&self, task: TaskId, webhook: Webhook, _now: Millis) -> Result<()> {
        let mut state = self.state.lock();
        let position = state.tasks.get(&task).ok_or(StoreError::Fenced)?.head.position;
        state.make_room(Some(task), super::webhooks::weight(&webhook), 0)?;
        state.put_hook(task, webhook, position);
        Ok(())
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        let state = self.state.lock();
        let ids = state.tasks.get(&task).into_iter().flat_map(|stored| stored.hooks.values());
        Ok(ids.map(|id| state.hooks[id].cursor.webhook.clone()).collect())
    }

    async fn delete_webhook(&self, task: TaskId, id: &str) -> Result<()> {
        let mut state = self.state.lock();
        if let Some(cursor) = state.tasks.get_mut(&task).and_then(|stored| stored.hooks.remove(id)) {
            state.remove_hook(cursor);
        }
        Ok(())
    }

    async fn document(&self, kind: DocumentKind, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.state.lock().documents.get(&(kind, name.to_owned())).cloned())
    }

    async fn put_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<()> {
        self.state.lock().documents.insert((kind, name.to_owned()), content);
        Ok(())
    }

    async fn add_document(&self, kind: DocumentKind, name: &str, content: Vec<u8>) -> Result<Vec<u8>> {
        Ok(self.state.lock().documents.entry((kind, name.to_owned())).or_insert(content).clone())
    }

    async fn documents(&self, kind: DocumentKind) -> Result<Vec<(String, Vec<u8>)>> {
        let state = self.state.lock();
        let of_kind = state.documents.iter().filter(|(key, _)| key.0 == kind);
        Ok(of_kind.map(|(key, content)| (key.1.clone(), content.clone())).collect())
    }

    fn counts(&self) -> &dyn Counts {
        self
    }

    fn entries(&self) -> &dyn Entries {
        self
    }

    fn objects(&self) -> &dyn Objects {
        self
    }

    fn outbox(&self) -> &dyn Outbox {
        self
    }

    fn dead_letters(&self) -> &dyn DeadLetters {
        self
    }

    fn trees(&self) -> &dyn Trees {
        self
    }
}

impl State {
    fn append(&mut self, append: Append) -> Result<()> {
        let (id, after) = (append.head.id, append.after());
        let stored = self.tasks.get(&id);
        if stored.map_or(0, |stored| stored.head.position) != after {
            return Err(StoreError::Fenced);
        }
        if let Some(claim) = append.claim {
            claim.check(self.retry_keys.get(&claim.key).copied())?;
        }
        self.check_tree(&append)?;
        let has_hooks = append.webhook.is_some() || stored.is_some_and(|stored| !stored.hooks.is_empty());
        let notifies = has_hooks && append.notifies();
        let overhead = if after == 0 { TASK_WEIGHT } else { 0 };
        let weight =
            overhead + ROW_WEIGHT + append.row.bytes.len() + append.row.summary.as_ref().map_or(0, Vec::len);
        // Running tasks get some slack and may always end, or a full store would stay full.
        let slack = match (after, append.head.active) {
            (0, _) => 0,
            (_, true) => self.slack_for_running_tasks(),
            (_, false) => usize::MAX,
        };
        self.make_room(Some(id), weight, slack)?;
        self.check_objects(&append.files)?;

        self.trees.note_append(&append);
        append.replaced_letters().for_each(|task| self.remove_own_letter(task));
        let (position, failed_at) = (append.head.position, append.failed_at());
        let Append { head, row, files, claim, webhook, failure, .. } = append;
        let stored = match self.tasks.get_mut(&id) {
            Some(stored) => {
                self.index.shift(Some(&stored.head), Some(&head));
                stored.head = head;
                stored
            }
            None => {
                self.index.shift(None, Some(&head));
                self.tasks.entry(id).or_insert(Box::new(Stored::new(head)))
            }
        };
        let kept = stored.log.partition_point(|old| old.position <= row.replaces_after.unwrap_or(after));
        let mut freed: usize = stored.log.drain(kept..).map(|old| ROW_WEIGHT + old.size()).sum();
        freed += row.summary.and_then(|summary| stored.summary.replace(summary)).map_or(0, |old| old.len());
        stored.log.push(Row { position, bytes: row.bytes, artifacts: None });
        stored.weight = stored.weight + weight - freed;
        self.weight = self.weight + weight - freed;
        if let Some(Claim { key, .. }) = claim {
            stored.retry_keys.push(key);
            self.retry_keys.insert(key, id);
        }
        files.into_iter().for_each(|file| self.attach(id, file));
        if let Some(webhook) = webhook {
            self.put_hook(id, *webhook, after);
        }
        if notifies {
            self.mark_due(id);
        }
        if let Some(failure) = failure {
            self.add_letter(id, failed_at, failure, None);
        }
        Ok(())
    }

    fn extend(&mut self, Increment { task, events, updated }: &Increment) -> Result<()> {
        self.tasks
            .get(task)
            .filter(|stored| stored.head.position == events.after)
            .ok_or(StoreError::Fenced)?;
        let row = Row { position: events.end, bytes: events.to_row().into(), artifacts: None };
        let weight = ROW_WEIGHT + row.size();
        self.make_room(Some(*task), weight, self.slack_for_running_tasks())?;
        let stored = self.tasks.get_mut(task).ok_or(StoreError::Fenced)?;
        if let Some(updated) = updated.filter(|updated| *updated != stored.head.updated) {
            self.index.shift(Some(&stored.head), None);
            stored.head.updated = updated;
            self.index.shift(None, Some(&stored.head));
        }
        stored.head.position = row.position;
        stored.log.push(row);
        stored.weight += weight;
        self.weight += weight;
        if !stored.hooks.is_empty() {
            self.mark_due(*task);
        }
        Ok(())
    }

    fn slack_for_running_tasks(&self) -> usize {
        self.capacity / 4
    }

    /// Evicts others so that `task` can grow by `weight`, which may pass the capacity by `slack` if none is left.
    pub(super) fn make_room(&mut self, task: Option<TaskId>, weight: usize, slack: usize) -> Result<()> {
        while self.weight + weight > self.capacity {
            let Some(oldest) = self.index.evictable().find(|&id| Some(id) != task) else { break };
            self.remove(oldest);
        }
        if (self.weight + weight).saturating_sub(self.capacity) > slack {
            return Err(StoreError::Unavailable("the memory store is full of running tasks".into()));
        }
        Ok(())
    }

    fn remove(&mut self, task: TaskId) -> Option<Head> {
        let stored = self.tasks.remove(&task)?;
        self.index.shift(Some(&stored.head), None);
        self.trees.remove(&stored.head);
        self.weight -= stored.weight;
        for key in &stored.retry_keys {
            if self.retry_keys.get(key) == Some(&task) {
                self.retry_keys.remove(key);
            }
        }
        for &cursor in stored.hooks.values() {
            self.remove_hook(cursor);
        }
        stored.files.values().for_each(|&object| self.detach(object));
        for letter in &stored.letters {
            self.letters.remove(letter);
        }
        Some(stored.head)
    }

    /// The most recently updated comes first.
    fn in_context<'a>(&'a self, owner: &Owner, context_id: &str) -> impl Iterator<Item = &'a Head> + use<'a> {
        let timeline = self.index.owners.get(owner).and_then(|owned| owned.contexts.get(context_id));
        timeline.into_iter().flatten().rev().map(|(_, id)| &self.tasks[id].head)
    }

    fn list(&self, query: &ListQuery) -> Page {
        let shown = |listed, state| {
            (listed || query.with_unlisted) && query.state.is_none_or(|wanted| wanted == state)
        };
        let since = query.updated_since.unwrap_or(Millis::MIN);
        let below = query.upper_bound();
        let (mut keys, mut total) = (Vec::new(), 0);
        if let Some(context_id) = &query.context_id {
            let heads = self.in_context(&query.owner, context_id).take_while(|head| head.updated >= since);
            keys.extend(
                heads.filter(|head| shown(head.listed, head.state)).map(|head| (head.updated, head.id)),
            );
            total = keys.len();
            keys.retain(|key| *key < below);
        } else if let Some(owned) = self.index.owners.get(&query.owner) {
            let recent = |key: &&(Millis, TaskId)| key.0 >= since;
            let count = |timeline: &Timeline| match query.updated_since {
                Some(_) => timeline.iter().rev().take_while(recent).count(),
                None => timeline.len(),
            };
            for (_, timeline) in owned.shelves.iter().filter(|(shelf, _)| shown(shelf.listed, shelf.state)) {
                total += count(timeline);
                keys.extend(timeline.range(..below).rev().take_while(recent).take(query.limit));
            }
        }
        let heads = newest(keys, query.limit).map(|id| self.tasks[&id].head.clone()).collect();
        Page { heads, total: total as u64 }
    }

    fn select(&self, selection: &Selection, limit: usize) -> Vec<TaskId> {
        let shelves = self.index.shelves();
        match selection {
            Selection::Task(id) => self.descendants_first([*id].into_iter().take(limit).collect(), limit),
            Selection::Caller(caller) => {
                let owned = shelves.filter(|(owner, ..)| *owner.caller == **caller);
                let owned = owned.flat_map(|(_, _, timeline)| timeline).map(|&(_, id)| id);
                self.descendants_first(
                    self.children_for_user(caller).chain(owned).take(limit).collect(),
                    limit,
                )
            }
            Selection::Idle { agent, before } => shelves
                .filter(|(owner, shelf, _)| *owner.agent == **agent && !shelf.active)
                .flat_map(|(_, _, timeline)| timeline.iter().take_while(|(updated, _)| updated < before))
                .map(|&(_, id)| id)
                .filter(|id| !self.is_held(&self.tasks[id], *before))
                .take(limit)
                .collect(),
        }
    }

    /// Whether a notification, or a follow-up or dead letter from `since` on keeps the task from expiring.
    fn is_held(&self, stored: &Stored, since: Millis) -> bool {
        stored.head.renewed >= since
            || stored.hooks.values().any(|id| self.hooks[id].due.is_some())
            || stored.letters.iter().any(|id| self.letters[id].at >= since)
    }
}

impl Stored {
    fn new(head: Head) -> Self {
        let (log, files, hooks) = (Vec::new(), HashMap::new(), BTreeMap::new());
        Self {
            head,
            log,
            summary: None,
            files,
            weight: 0,
            retry_keys: Vec::new(),
            hooks,
            letters: Vec::new(),
        }
    }
}
