//! Finds tasks by looking at each, from the newest back.
//!
//! An index for any part of any id would slow down every message. A scan costs only the operator who asks, and it stops
//! after a fixed time and says where to go on, so no request is slow however many tasks there are.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::filter::{Filter, ScanFilter};
use crate::admin::tree;
use crate::store::{Head, Result, SearchKeys, Store};
use crate::task::TaskId;

/// About how long one request may search.
pub(super) const SCAN_TIME: Duration = Duration::from_millis(100);

/// The first batch is small, since it often fills the page. Each is four times the one before, up to the largest.
const FIRST_BATCH: usize = 256;
const LARGEST_BATCH: usize = 4096;

/// Clients share the store's connections.
const READS_AT_ONCE: usize = 8;

pub(super) struct Scan<'a> {
    pub filter: &'a Filter,
    pub conditions: &'a ScanFilter,
    pub time_limit: Duration,
    /// Whether the operator may see the tasks of this agent.
    pub covers: &'a (dyn Fn(&str) -> bool + Sync),
}

pub(super) struct Found {
    pub heads: Vec<Head>,
    /// The next page has the ids under this. `None` if the search is complete.
    pub stopped_at: Option<TaskId>,
}

impl Scan<'_> {
    /// Up to `limit` tasks whose ids are lower than `below`.
    pub(super) async fn page(&self, store: &dyn Store, below: Option<TaskId>, limit: usize) -> Result<Found> {
        let (deadline, chosen) = (Instant::now() + self.time_limit, self.only_candidates(store).await?);
        let Range { mut start, mut end } = self.conditions.ids;
        if let Some(chosen) = &chosen {
            start = start.max(chosen.first().copied().unwrap_or(end));
            end = end.min(chosen.last().map_or(start, |last| last.successor()));
        }
        end = end.min(below.unwrap_or(end));
        let is_match = |task: &&SearchKeys| {
            chosen.as_ref().is_none_or(|chosen| chosen.contains(&task.id))
                && self.filter.admits(task)
                && self.conditions.admits(task)
                && (self.covers)(&task.owner.agent)
        };

        let (mut ids, mut batch_size, first_of_all) = (Vec::new(), FIRST_BATCH, start);
        let stopped_at = loop {
            let batch = store.search_keys(start..end, batch_size).await?;
            // One more tells whether another page follows.
            ids.extend(batch.iter().filter(is_match).map(|task| task.id).take(limit + 1 - ids.len()));
            if ids.len() > limit {
                ids.truncate(limit);
                break ids.last().copied();
            }
            let Some(last) = batch.get(batch_size - 1) else {
                break Some(start).filter(|_| start > first_of_all);
            };
            (end, batch_size) = (last.id, LARGEST_BATCH.min(batch_size * 4));
            if Instant::now() > deadline {
                // It finishes this millisecond, so that the page's token is a time and not the id of another team's task.
                start = start.max(TaskId::first_at(end.time()));
            }
        };
        let reads = stream::iter(ids).map(|id| store.head(id)).buffered(READS_AT_ONCE);
        let heads: Vec<_> = reads.try_collect().await?;
        Ok(Found { heads: heads.into_iter().flatten().collect(), stopped_at })
    }

    /// The few tasks that can match, if an index can name them. Someone who gives a task's whole id means that task.
    async fn only_candidates(&self, store: &dyn Store) -> Result<Option<BTreeSet<TaskId>>> {
        if let Some(root) = self.filter.root {
            return Ok(Some(tree::with_root(store, root).await?.iter().map(|head| head.id).collect()));
        }
        let Some(id) = self.conditions.text.as_ref().and_then(|text| text.as_task_id) else {
            return Ok(None);
        };
        Ok(store.head(id).await?.filter(|head| (self.covers)(&head.owner.agent)).map(|_| [id].into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admin::query::Query;
    use crate::store::contract::{add, ended_task, owner};
    use crate::store::memory::Memory;

    #[tokio::test]
    async fn pages_hold_each_match_once_wherever_the_batches_end() {
        let (store, mut all) = (Memory::new(), Vec::new());
        for number in 0..3000 {
            let caller = if number % 500 == 7 || number > 2700 { "Zoë@example.com" } else { "other" };
            let id = TaskId(uuid::Uuid::from_u128(
                TaskId::first_at(number as i64 / 7).0.as_u128() + number as u128 + 1,
            ));
            all.push(
                add(&store, Head { id, owner: owner(["a", "b"][number % 3 % 2], caller), ..ended_task(0) })
                    .await,
            );
        }
        all.retain(|head| &*head.owner.agent == "a" && head.owner.caller.starts_with('Z'));
        all.reverse();

        let conditions = ScanFilter::take_from(&mut Query::of([("q", "ZOË@")])).ok().flatten().unwrap();
        let (filter, covers) = (&Filter::default(), &|agent: &str| agent == "a");
        for (limit, time_limit) in
            [(1, SCAN_TIME), (171, SCAN_TIME), (50, Duration::ZERO), (200, Duration::ZERO)]
        {
            let scan = Scan { filter, conditions: &conditions, time_limit, covers };
            let (mut found, mut below) = (Vec::<Head>::new(), None);
            while found.is_empty() || below.is_some() {
                let page = scan.page(&store, below, limit).await.unwrap();
                assert!(page.heads.len() <= limit);
                found.extend(page.heads);
                below = page.stopped_at;
                let is_harmless =
                    |id: TaskId| id == TaskId::first_at(id.time()) || id == found[found.len() - 1].id;
                assert!(below.is_none_or(is_harmless));
            }
            assert_eq!(found, all);
        }
    }
}
