//! Tells a read whether the indexes lack something that it depends on: an append in the backlog, or a tail.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use parking_lot::Mutex;

use crate::store::RetryKey;
use crate::task::TaskId;

/// What a read depends on.
#[derive(Clone, Copy, Hash)]
pub(super) enum Topic<'a> {
    Task(TaskId),
    Context(&'a str),
    Key(RetryKey),
    /// Which tasks there are, and whose.
    AllTasks,
    /// The same, with their order and the ends of their logs.
    AllHeads,
}

/// A hash of a [`Topic`]. A collision only makes a read wait needlessly.
pub(super) type TopicHash = u64;

pub(super) type TailTopics = [TopicHash; 3];

pub(super) enum TailChange {
    Began(TailTopics),
    Ended(TailTopics),
    AllEnded,
}

#[derive(Default)]
pub(super) struct Stale {
    hasher: RandomState,
    topics: Mutex<Topics>,
}

#[derive(Default)]
struct Topics {
    /// `None` means every topic, until the backlog that a crash may have left is indexed.
    in_backlog: Option<HashSet<TopicHash>>,
    /// With the number of tails that have each.
    in_tails: HashMap<TopicHash, usize>,
}

impl Stale {
    /// `None` if the indexes are up to date for these topics. Otherwise the read must wait for indexing, and this
    /// returns those of its topics whose tails must be settled too.
    pub(super) fn check<'a>(&self, wanted: impl IntoIterator<Item = Topic<'a>>) -> Option<Vec<TopicHash>> {
        let (topics, mut is_in_backlog, mut in_tails) = (self.topics.lock(), false, Vec::new());
        for hash in wanted.into_iter().map(|topic| self.hasher.hash_one(topic)) {
            is_in_backlog |= topics.in_backlog.as_ref().is_none_or(|backlog| backlog.contains(&hash));
            in_tails.extend(topics.in_tails.contains_key(&hash).then_some(hash));
        }
        (is_in_backlog || !in_tails.is_empty()).then_some(in_tails)
    }

    pub(super) fn topics_of_tail(&self, task: TaskId, context: &str) -> TailTopics {
        [Topic::Task(task), Topic::Context(context), Topic::AllHeads].map(|topic| self.hasher.hash_one(topic))
    }

    pub(super) fn note_append(&self, task: TaskId, context: &str, key: Option<RetryKey>) {
        let Some(backlog) = &mut self.topics.lock().in_backlog else { return };
        let topics = [Topic::Task(task), Topic::Context(context), Topic::AllTasks, Topic::AllHeads];
        backlog
            .extend(topics.into_iter().chain(key.map(Topic::Key)).map(|topic| self.hasher.hash_one(topic)));
    }

    pub(super) fn note_commit(&self, has_indexed_backlog: bool, tail_changes: Vec<TailChange>) {
        let Topics { in_backlog, in_tails } = &mut *self.topics.lock();
        if has_indexed_backlog {
            in_backlog.get_or_insert_default().clear();
        }
        for change in tail_changes {
            match change {
                TailChange::Began(topics) => {
                    topics.into_iter().for_each(|it| *in_tails.entry(it).or_default() += 1);
                }
                TailChange::Ended(topics) => {
                    for topic in topics {
                        match in_tails.entry(topic) {
                            Entry::Occupied(mut tails) if *tails.get() > 1 => *tails.get_mut() -= 1,
                            _ => _ = in_tails.remove(&topic),
                        }
                    }
                }
                TailChange::AllEnded => in_tails.clear(),
            }
        }
    }
}
