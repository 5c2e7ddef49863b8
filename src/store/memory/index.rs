//! The orders in which tasks are listed, expired and evicted.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::protocol::TaskState;
use crate::store::{Head, QueuePosition};
use crate::task::{Millis, Owner, TaskId};

/// Tasks by the time of their status.
pub(super) type Timeline = BTreeSet<(Millis, TaskId)>;

#[derive(Default)]
pub(super) struct Index {
    pub owners: HashMap<Owner, Owned>,
    /// Tasks that have ended, and then those that wait for input.
    evictable: [Timeline; 2],
    /// Queued messages, by context.
    queued: BTreeSet<(Owner, String, QueuePosition)>,
}

#[derive(Default)]
pub(super) struct Owned {
    pub classes: BTreeMap<TaskClass, Timeline>,
    pub contexts: HashMap<String, Timeline>,
}

/// The fields that all tasks of one timeline share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TaskClass {
    pub state: TaskState,
    pub listed: bool,
    pub active: bool,
}

impl TaskClass {
    fn of(head: &Head) -> Self {
        Self { state: head.state, listed: head.listed, active: head.active }
    }
}

impl Index {
    /// Updates the indexes for a task whose head changes. `None` means that it is not in the store.
    pub(super) fn shift(&mut self, from: Option<&Head>, to: Option<&Head>) {
        let place = |head: &Head| (TaskClass::of(head), head.updated);
        let Some(Head { owner, context_id, id, .. }) = from.or(to) else { return };
        let queued = |head: Option<&Head>| head?.queued_since;
        if queued(from) != queued(to) {
            let entry = |since| (owner.clone(), context_id.clone(), (since, *id));
            queued(from).inspect(|&since| _ = self.queued.remove(&entry(since)));
            self.queued.extend(queued(to).map(entry));
        }
        if from.map(place) == to.map(place) {
            return;
        }
        let owned = match self.owners.get_mut(owner) {
            Some(owned) => owned,
            None => self.owners.entry(owner.clone()).or_default(),
        };
        let context = match owned.contexts.get_mut(context_id) {
            Some(context) => context,
            None => owned.contexts.entry(context_id.clone()).or_default(),
        };
        let rank = |class: TaskClass| usize::from(!class.state.is_terminal());
        if let Some((class, updated)) = from.map(place) {
            context.remove(&(updated, *id));
            owned.classes.entry(class).or_default().remove(&(updated, *id));
            if !class.active {
                self.evictable[rank(class)].remove(&(updated, *id));
            }
        }
        if let Some((class, updated)) = to.map(place) {
            context.insert((updated, *id));
            owned.classes.entry(class).or_default().insert((updated, *id));
            if !class.active {
                self.evictable[rank(class)].insert((updated, *id));
            }
        }
        if context.is_empty() {
            owned.contexts.remove(context_id);
            if owned.contexts.is_empty() {
                self.owners.remove(owner);
            }
        }
    }

    /// The queued messages ahead of a position in their context, nearest first.
    pub(super) fn queued_ahead(
        &self,
        owner: &Owner,
        context_id: &str,
        place: QueuePosition,
    ) -> impl Iterator<Item = QueuePosition> {
        let ahead = self.queued.range(..(owner.clone(), context_id.to_owned(), place)).rev();
        ahead.take_while(move |it| it.0 == *owner && it.1 == context_id).map(|it| it.2)
    }

    /// The tasks that are not active, in the order in which they are evicted.
    pub(super) fn evictable(&self) -> impl Iterator<Item = TaskId> {
        self.evictable.iter().flatten().map(|&(_, id)| id)
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = (&Owner, TaskClass, &Timeline)> {
        self.owners.iter().flat_map(|(owner, owned)| {
            owned.classes.iter().map(move |(&class, timeline)| (owner, class, timeline))
        })
    }
}
