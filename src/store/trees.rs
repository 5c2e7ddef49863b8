//! What a store keeps about trees of delegated tasks.

use async_trait::async_trait;

use super::{Head, Page, Result, SearchQuery};
use crate::task::{Lineage, Position, TaskId};

/// Queries on trees of delegated tasks. A store also supports trees in three ways outside this trait:
///
/// - A child's first [append](super::Append::tree_limit) is refused if its tree is closed or full. That check is
///   atomic, so once an ancestor's cancel is stored, no new task can appear below it.
/// - An append that [cascades](super::Append::cascades) records a [`Cascade`].
/// - [Erasing](super::Store::erase) removes a task's descendants before the task.
#[async_trait]
pub(crate) trait Trees: Send + Sync {
    /// The tasks at any depth below the one at `path`, sorted by id, even if that one has been erased.
    async fn descendants(&self, path: &TreePath) -> Result<Vec<Head>>;

    /// The user's roots and all tasks below them, in the order of a search. It reads all of them to find a page.
    async fn of_user(&self, query: UserQuery) -> Result<Page>;

    /// Whether the task was erased on request before its agent had ended it. Its id is kept, since that agent may
    /// still be calling others.
    async fn was_erased_unfinished(&self, task: TaskId) -> Result<bool>;

    /// The cascades that have not finished, whichever node began them.
    async fn cascades(&self) -> Result<Vec<Cascade>>;

    async fn end_cascade(&self, cascade: &Cascade) -> Result<()>;

    /// For copying a store.
    async fn import_cascade(&self, cascade: &Cascade) -> Result<()>;
}

/// The ids of the tasks from a root down to one task, concatenated. A child is indexed by the path to its parent,
/// so all descendants of a task are one range of that index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TreePath(pub(super) Vec<u8>);

/// A record that the open descendants of a task still have to be canceled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Cascade {
    pub path: TreePath,
    /// Where the task's log ended, which tells a second cancel from the first.
    pub position: Position,
}

#[derive(Clone, Debug)]
pub(crate) struct UserQuery {
    pub user: String,
    pub caller: Option<String>,
    pub context_id: Option<String>,
    pub search: SearchQuery,
}

impl TreePath {
    /// The path that ends at `task`.
    pub(crate) fn to(task: TaskId, lineage: Option<&Lineage>) -> Self {
        let ancestors = lineage.into_iter().flat_map(|it| &it.ancestors).map(|ancestor| ancestor.task);
        Self::of(ancestors.chain([task]))
    }

    /// The path to a child's parent. `None` for a root.
    pub(super) fn above(lineage: &Lineage) -> Option<Self> {
        lineage.parent().map(|_| Self::of(lineage.ancestors.iter().map(|ancestor| ancestor.task)))
    }

    /// Sorts after every path that begins with this one, since no task id begins with 0xFF.
    pub(super) fn range_end(&self) -> Self {
        Self([&self.0[..], &[0xFF]].concat())
    }

    fn of(tasks: impl Iterator<Item = TaskId>) -> Self {
        Self(tasks.flat_map(|task| task.0.into_bytes()).collect())
    }
}

impl Cascade {
    pub(super) fn of(head: &Head) -> Self {
        Self { path: head.path(), position: head.position }
    }
}

impl Head {
    /// The caller of its tree's root.
    pub(crate) fn user(&self) -> &std::sync::Arc<str> {
        self.lineage.as_ref().map_or(&self.owner.caller, |lineage| &lineage.user.name)
    }

    pub(crate) fn parent(&self) -> Option<TaskId> {
        self.lineage.as_ref()?.parent()
    }

    pub(crate) fn root(&self) -> TaskId {
        self.lineage.as_ref().and_then(|lineage| lineage.root()).unwrap_or(self.id)
    }

    /// A root's is zero.
    pub(crate) fn depth(&self) -> usize {
        self.lineage.as_ref().map_or(0, |lineage| lineage.ancestors.len())
    }

    pub(crate) fn path(&self) -> TreePath {
        TreePath::to(self.id, self.lineage.as_deref())
    }

    /// Whether its agent may still be working on it, perhaps without having noticed that it was cut short.
    pub(crate) fn is_unfinished(&self) -> bool {
        !self.state.is_terminal() || self.delegation_closed
    }

    /// Its lineage, if it has a parent.
    pub(super) fn as_child(&self) -> Option<&Lineage> {
        self.lineage.as_ref()?.as_child()
    }
}
