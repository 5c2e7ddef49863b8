//! Dead letters.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{Memory, MemoryState};
use crate::store::*;
use crate::task::{Failure, Millis, TaskId};

#[async_trait]
impl DeadLetters for Memory {
    async fn page(&self, filter: LetterFilter, below: LetterId, limit: usize) -> Result<Vec<DeadLetter>> {
        let state = self.state.lock();
        let letters = state.letters.range(..below).rev().map(|(_, letter)| letter);
        Ok(letters.filter(|letter| admits(&filter, letter)).take(limit).cloned().collect())
    }

    async fn groups(&self, filter: LetterFilter, span: Millis) -> Result<Vec<LetterGroup>> {
        let state = self.state.lock();
        let mut counts = BTreeMap::new();
        for letter in state.letters.values().filter(|letter| admits(&filter, letter)) {
            *counts
                .entry((letter.at / span * span, &*letter.owner.agent, letter.failure.kind))
                .or_default() += 1;
        }
        let groups = counts.into_iter();
        Ok(groups
            .map(|((start, agent, kind), count)| LetterGroup { start, agent: agent.into(), kind, count })
            .collect())
    }

    async fn letter(&self, id: LetterId) -> Result<Option<DeadLetter>> {
        Ok(self.state.lock().letters.get(&id).cloned())
    }

    async fn exists_for(&self, task: TaskId) -> Result<bool> {
        Ok(self.state.lock().own_letter(task).is_some())
    }

    async fn remove(&self, id: LetterId, backlog: Backlog) -> Result<bool> {
        let mut state = self.state.lock();
        let Some(letter) = state.take_letter(id) else { return Ok(false) };
        if let Some(webhook) = &letter.webhook {
            state.revive(letter.task, webhook, backlog);
        }
        Ok(true)
    }

    async fn import(&self, letter: DeadLetter) -> Result<()> {
        let state = &mut *self.state.lock();
        let stored = state.tasks.get_mut(&letter.task).ok_or(StoreError::Fenced)?;
        stored.letters.push(letter.id);
        if let Some(cursor) = letter.webhook.as_ref().and_then(|name| stored.hooks.get(name)) {
            state.hooks.entry(*cursor).and_modify(|hook| hook.letter = Some(letter.id));
        }
        state.last_letter = state.last_letter.max(letter.id);
        state.letters.insert(letter.id, letter);
        Ok(())
    }
}

impl MemoryState {
    pub(super) fn add_letter(
        &mut self,
        task: TaskId,
        at: Millis,
        failure: Failure,
        webhook: Option<String>,
    ) -> Option<LetterId> {
        let stored = self.tasks.get_mut(&task)?;
        self.last_letter += 1;
        let id = self.last_letter;
        stored.letters.push(id);
        self.letters
            .insert(id, DeadLetter { id, at, task, owner: stored.head.owner.clone(), failure, webhook });
        Some(id)
    }

    fn own_letter(&self, task: TaskId) -> Option<LetterId> {
        self.tasks.get(&task)?.letters.iter().copied().find(|id| self.letters[id].webhook.is_none())
    }

    pub(super) fn remove_own_letter(&mut self, task: TaskId) {
        if let Some(id) = self.own_letter(task) {
            self.take_letter(id);
        }
    }

    pub(super) fn take_letter(&mut self, id: LetterId) -> Option<DeadLetter> {
        let letter = self.letters.remove(&id)?;
        if let Some(stored) = self.tasks.get_mut(&letter.task) {
            stored.letters.retain(|&other| other != id);
        }
        Some(letter)
    }
}

fn admits(filter: &LetterFilter, letter: &DeadLetter) -> bool {
    filter.agent.as_deref().is_none_or(|agent| agent == &*letter.owner.agent)
        && filter.caller.as_deref().is_none_or(|caller| caller == &*letter.owner.caller)
        && filter.kind.is_none_or(|kind| kind == letter.failure.kind)
        && filter.since.is_none_or(|since| letter.at >= since)
        && filter.until.is_none_or(|until| letter.at < until)
}
