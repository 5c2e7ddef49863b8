//! Finds tasks through a store's indexes. For one caller or one context, a page is a merge of each owner's.

use std::cmp::Reverse;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::filter::{Filter, fits};
use crate::admin::tree;
use crate::store::{Head, ListQuery, Page, Result, SearchQuery, Store, UserQuery};
use crate::task::{Millis, Owner, TaskId};

/// Clients share the store's connections.
const QUERIES_AT_ONCE: usize = 4;

/// See [`Head::sort_key`].
pub(super) type SortKey = (Millis, TaskId);

impl Filter {
    /// Up to `limit` tasks that sort under `below`, the most recently changed first.
    pub(super) async fn page(&self, store: &dyn Store, below: Option<SortKey>, limit: usize) -> Result<Page> {
        let search = SearchQuery {
            agent: self.agent.clone(),
            state: self.state,
            below: below.unwrap_or((Millis::MAX, TaskId(uuid::Uuid::max()))),
            limit,
        };
        let (caller, context_id) = (self.caller.clone(), self.context_id.clone());
        match (self.root, self.user.clone()) {
            (Some(root), _) => Ok(self.page_of_tree(tree::with_root(store, root).await?, &search)),
            (None, Some(user)) => store.trees().of_user(UserQuery { user, caller, context_id, search }).await,
            (None, None) if caller.is_none() && context_id.is_none() => store.search(search).await,
            (None, None) => self.merge_owners(store, below, limit).await,
        }
    }

    fn page_of_tree(&self, mut heads: Vec<Head>, search: &SearchQuery) -> Page {
        heads.retain(|head| self.admits(&head.into()));
        let total = heads.len() as u64;
        heads.retain(|head| head.sort_key() < search.below);
        heads.sort_unstable_by_key(|head| Reverse(head.sort_key()));
        heads.truncate(search.limit);
        Page { heads, total }
    }

    async fn merge_owners(&self, store: &dyn Store, below: Option<SortKey>, limit: usize) -> Result<Page> {
        let mut owners = match &self.caller {
            Some(caller) => {
                let owner = |agent: String| Owner { agent: agent.into(), caller: (**caller).into() };
                store.agents().await?.into_iter().map(owner).collect()
            }
            None => store.owners().await?,
        };
        owners.retain(|owner| fits(&self.agent, &owner.agent) && fits(&self.caller, &owner.caller));

        // Each round asks for more, but only of the owners whose last task still made the page.
        let mut cursors: Vec<_> = owners.into_iter().map(|owner| (owner, below)).collect();
        let (mut merged, mut each) = (Page::default(), 1);
        while !cursors.is_empty() {
            let list = move |(owner, below)| {
                let (context_id, state) = (self.context_id.clone(), self.state);
                store.list(ListQuery {
                    owner,
                    context_id,
                    state,
                    below,
                    updated_since: None,
                    with_unlisted: true,
                    limit: each,
                })
            };
            let mut pages =
                stream::iter(std::mem::take(&mut cursors)).map(list).buffer_unordered(QUERIES_AT_ONCE);
            while let Some(Page { heads, total }) = pages.try_next().await? {
                cursors.extend(heads.get(each - 1).map(|last| (last.owner.clone(), Some(last.sort_key()))));
                merged.heads.extend(heads);
                merged.total += if each == 1 { total } else { 0 };
            }
            merged.heads.sort_unstable_by_key(|head| Reverse(head.sort_key()));
            merged.heads.truncate(limit);
            let lowest = merged.heads.get(limit - 1).map(Head::sort_key);
            cursors.retain(|(_, below)| *below > lowest);
            each *= 4;
        }
        Ok(merged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::contract::{add, ended_task, owner};
    use crate::store::memory::Memory;

    #[tokio::test]
    async fn pages_hold_every_owners_tasks_in_one_order() {
        let (store, mut random, mut all) = (Memory::new(), fastrand::Rng::with_seed(8), Vec::new());
        for _ in 0..200 {
            // A few owners have most of the tasks, and many tasks share a time.
            let most = random.u8(1..30);
            let owner = owner(["a", "b"][random.usize(..2)], &random.u8(..most).to_string());
            all.push(add(&store, Head { owner, ..ended_task(random.i64(0..40)) }).await);
        }
        all.sort_by_key(|head| Reverse(head.sort_key()));
        all.retain(|head| &*head.owner.agent == "a");

        let (filter, mut below) = (Filter { agent: Some("a".into()), ..Filter::default() }, None);
        for expected in all.chunks(7) {
            let page = filter.page(&store, below, 7).await.unwrap();
            assert_eq!((&page.heads[..], page.total), (expected, all.len() as u64));
            below = expected.last().map(Head::sort_key);
        }
        assert_eq!(filter.page(&store, below, 7).await.unwrap().heads, []);
    }
}
