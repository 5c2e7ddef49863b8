//! Finds tasks across owners. The store indexes each owner's tasks, so a page is a merge of theirs.

use std::cmp::Reverse;

use axum::extract::State;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::query::Query;
use super::reply::{Json, Reply};
use super::{Admin, tasks};
use crate::engine::{page_token, read_page_token};
use crate::protocol::TaskState;
use crate::store::{Head, ListQuery, Page, Result, Store};
use crate::task::{Millis, Owner, TaskId};

const PAGE_SIZE: u32 = 50;
const LARGEST_PAGE: u32 = 200;

/// Queries in flight. Clients share the store's connections.
const AT_ONCE: usize = 4;

struct Filter {
    agent: Option<String>,
    caller: Option<String>,
    context_id: Option<String>,
    state: Option<TaskState>,
    below: Option<(Millis, TaskId)>,
}

pub(super) async fn tasks(State(admin): State<Admin>, mut query: Query) -> Reply {
    let size = query.number("pageSize", 1..=LARGEST_PAGE)?.unwrap_or(PAGE_SIZE) as usize;
    let filter = Filter {
        agent: query.take("agent")?,
        caller: query.take("caller")?,
        context_id: query.take("contextId")?,
        state: query.read("state", state)?,
        below: read_page_token(&query.take::<String>("pageToken")?.unwrap_or_default())?,
    };
    query.finish()?;
    // One more tells whether another page follows.
    let Page { mut heads, total } = filter.page(&**admin.engine.store(), size + 1).await?;
    let next_page = if heads.len() > size { page_token(&heads[size - 1]) } else { String::new() };
    heads.truncate(size);
    let tasks: Value = heads.iter().map(tasks::show).collect();
    Ok(Json(json!({"tasks": tasks, "totalSize": total, "nextPageToken": next_page})))
}

/// `TASK_STATE_INPUT_REQUIRED`, or `input-required` for short.
fn state(name: &str) -> Result<TaskState, &'static str> {
    let name = name.to_ascii_uppercase().replace('-', "_");
    let state = TaskState::from_str_name(&format!("TASK_STATE_{}", name.trim_start_matches("TASK_STATE_")));
    state.ok_or("must be a task's state, such as working or failed")
}

impl Filter {
    async fn page(&self, store: &dyn Store, limit: usize) -> Result<Page> {
        let fits = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
        let mut owners = store.owners().await?;
        owners.retain(|owner| fits(&self.agent, &owner.agent) && fits(&self.caller, &owner.caller));
        // A page can hold an owner's tasks only if it holds that owner's newest.
        let Page { heads: newest, total } = self.merge(store, owners, 1, limit).await?;
        let owners = newest.into_iter().map(|head| head.owner).collect();
        Ok(Page { total, ..self.merge(store, owners, limit, limit).await? })
    }

    /// The newest `limit` of the newest `each` of every owner.
    async fn merge(&self, store: &dyn Store, owners: Vec<Owner>, each: usize, limit: usize) -> Result<Page> {
        let list = |owner| {
            let Self { context_id, state, below, .. } = self;
            let (context_id, state, below) = (context_id.clone(), *state, *below);
            store.list(ListQuery { owner, context_id, state, below, updated_since: None, limit: each })
        };
        let (mut pages, mut merged) =
            (stream::iter(owners).map(list).buffer_unordered(AT_ONCE), Page::default());
        while let Some(page) = pages.try_next().await? {
            merged.heads.extend(page.heads);
            merged.total += page.total;
        }
        merged.heads.sort_unstable_by_key(|head: &Head| Reverse((head.updated, head.id)));
        merged.heads.truncate(limit);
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
        all.sort_by_key(|head| Reverse((head.updated, head.id)));
        all.retain(|head| &*head.owner.agent == "a");

        let mut filter =
            Filter { agent: Some("a".into()), caller: None, context_id: None, state: None, below: None };
        for expected in all.chunks(7) {
            let page = filter.page(&store, 7).await.unwrap();
            assert_eq!((&page.heads[..], page.total), (expected, all.len() as u64));
            filter.below = expected.last().map(|head| (head.updated, head.id));
        }
        assert_eq!(filter.page(&store, 7).await.unwrap().heads, []);
    }
}
