//! Trees of delegated tasks.

use std::collections::BTreeSet;

use async_trait::async_trait;
use uuid::Uuid;

use super::tables::TreeTable;
use super::{Memory, MemoryState};
use crate::store::{
    Append, Cascade, Head, Page, Result, StoreError, TreePath, TreeRefusal, Trees, UserQuery, newest,
};
use crate::task::TaskId;

#[async_trait]
impl Trees for Memory {
    async fn descendants(&self, path: &TreePath) -> Result<Vec<Head>> {
        let state = self.state.lock();
        let ids: BTreeSet<_> = state.trees.below(path.clone()).collect();
        Ok(ids.iter().map(|id| state.tasks[id].head.clone()).collect())
    }

    async fn of_user(&self, UserQuery { user, caller, context_id, search }: UserQuery) -> Result<Page> {
        let state = self.state.lock();
        let fits = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
        let matches = |head: &&Head| {
            **head.user() == *user
                && fits(&caller, &head.owner.caller)
                && fits(&context_id, &head.context_id)
                && fits(&search.agent, &head.owner.agent)
                && search.state.is_none_or(|state| state == head.state)
        };
        let heads = state.tasks.values().map(|stored| &stored.head).filter(matches);
        let mut keys: Vec<_> = heads.map(|head| (head.updated, head.id)).collect();
        let total = keys.len() as u64;
        keys.retain(|key| *key < search.below);
        Ok(Page {
            heads: newest(keys, search.limit).map(|id| state.tasks[&id].head.clone()).collect(),
            total,
        })
    }

    async fn was_erased_unfinished(&self, task: TaskId) -> Result<bool> {
        Ok(self.state.lock().trees.erased_unfinished.contains(&task))
    }

    async fn cascades(&self) -> Result<Vec<Cascade>> {
        Ok(self.state.lock().trees.cascades.iter().cloned().collect())
    }

    async fn end_cascade(&self, cascade: &Cascade) -> Result<()> {
        self.state.lock().trees.cascades.remove(cascade);
        Ok(())
    }

    async fn import_cascade(&self, cascade: &Cascade) -> Result<()> {
        self.state.lock().trees.cascades.insert(cascade.clone());
        Ok(())
    }
}

impl TreeTable {
    pub(super) fn note_append(&mut self, append: &Append) {
        let head = &append.head;
        if append.after() == 0
            && let Some(path) = head.as_child().and_then(TreePath::above)
        {
            self.children.insert((path, head.id));
            *self.sizes.entry(head.root()).or_default() += 1;
        }
        if append.cascades && self.below(head.path()).next().is_some() {
            self.cascades.insert(Cascade::of(head));
        }
    }

    pub(super) fn remove(&mut self, head: &Head) {
        let Some(path) = head.as_child().and_then(TreePath::above) else { return };
        self.children.remove(&(path, head.id));
        if self.below(TreePath::to(head.root(), None)).next().is_none() {
            self.sizes.remove(&head.root());
        }
    }

    fn below(&self, path: TreePath) -> impl Iterator<Item = TaskId> {
        let (end, lowest) = (path.range_end(), TaskId(Uuid::nil()));
        self.children.range((path, lowest)..(end, lowest)).map(|(_, task)| *task)
    }
}

impl MemoryState {
    pub(super) fn check_tree(&self, Append { head, tree_limit, .. }: &Append) -> Result<()> {
        let Some((lineage, limit)) = head.as_child().zip(*tree_limit) else { return Ok(()) };
        let mut ancestors = lineage.ancestors.iter().filter_map(|ancestor| self.tasks.get(&ancestor.task));
        let refusal = if !lineage.parent().is_some_and(|parent| self.tasks.contains_key(&parent)) {
            TreeRefusal::ParentGone
        } else if ancestors.any(|ancestor| ancestor.head.delegation_closed) {
            TreeRefusal::Closed
        } else if self.trees.sizes.get(&head.root()).copied().unwrap_or(0) >= limit {
            TreeRefusal::Full
        } else {
            return Ok(());
        };
        Err(StoreError::Tree(refusal))
    }

    pub(super) fn children_for_user(&self, user: &str) -> impl Iterator<Item = TaskId> {
        self.trees
            .children
            .iter()
            .map(|(_, task)| *task)
            .filter(move |task| **self.tasks[task].head.user() == *user)
    }

    /// Up to `limit` descendants of the tasks, or the tasks themselves if they have none.
    pub(super) fn descendants_first(&self, tasks: Vec<TaskId>, limit: usize) -> Vec<TaskId> {
        let path = |task: &TaskId| {
            TreePath::to(*task, self.tasks.get(task).and_then(|stored| stored.head.lineage.as_deref()))
        };
        let below: Vec<_> = tasks.iter().flat_map(|task| self.trees.below(path(task))).take(limit).collect();
        if below.is_empty() { tasks } else { below }
    }
}
