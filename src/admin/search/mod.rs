//! Finds tasks across owners: through indexes where a store has them, and otherwise by a scan.

mod filter;
mod indexed;
mod preview;
mod scan;

use std::cmp::Reverse;

use axum::Extension;
use axum::extract::State;
use serde_json::json;

use super::guard::Permit;
use super::query::Query;
use super::reply::{Json, Problem, Reply};
use super::{Admin, tasks};
use crate::engine::{page_token, read_page_token};
use crate::protocol::Timestamp;
use crate::store::{Head, Page};
use filter::{Filter, ScanFilter};
use indexed::SortKey;
use scan::{Found, SCAN_TIME, Scan};

const PAGE_SIZE: u32 = 50;
const LARGEST_PAGE: u32 = 200;

pub(super) async fn tasks(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    mut query: Query,
) -> Reply {
    let size = query.number("pageSize", 1..=LARGEST_PAGE)?.unwrap_or(PAGE_SIZE) as usize;
    let (filter, conditions) = (Filter::take_from(&mut query)?, ScanFilter::take_from(&mut query)?);
    let below = read_page_token(&query.take::<String>("pageToken")?.unwrap_or_default())?;
    let wants_previews = query.take("preview")? == Some(true);
    query.finish()?;

    let (heads, total, next, searched_back_to) = match &conditions {
        None => {
            // One more tells whether another page follows.
            let Page { mut heads, total } = admin.search(&permit, &filter, below, size + 1).await?;
            let next = (heads.len() > size).then(|| heads[size - 1].sort_key());
            heads.truncate(size);
            (heads, Some(total), next, None)
        }
        Some(conditions) => {
            filter.agent.iter().try_for_each(|agent| permit.check_agent(agent))?;
            let scan = Scan {
                filter: &filter,
                conditions,
                time_limit: SCAN_TIME,
                covers: &|agent| permit.covers(agent),
            };
            let Found { heads, stopped_at } =
                scan.page(&**admin.engine.store(), below.map(|(_, id)| id), size).await?;
            let total = (below.is_none() && stopped_at.is_none()).then_some(heads.len() as u64);
            let time = stopped_at.map(|id| Timestamp::from_millis(id.time()));
            (heads, total, stopped_at.map(|id| (id.time(), id)), time)
        }
    };
    let mut tasks = Vec::new();
    for head in &heads {
        tasks.push(tasks::show(head, admin.engine.waiting_for(head, false).await.as_deref()));
    }
    if wants_previews {
        let previews = preview::of_tasks(admin.engine.storage(), &permit, &heads).await;
        tasks.iter_mut().zip(previews).for_each(|(task, preview)| task["preview"] = preview.into());
    }
    Ok(Json(json!({
        "tasks": tasks,
        "totalSize": total,
        "nextPageToken": next.map(page_token).unwrap_or_default(),
        "searchedBackTo": searched_back_to,
    })))
}

impl Admin {
    /// Every task that the permit covers, and that this caller owns or is the user of.
    pub(super) async fn tasks_of_caller(&self, permit: &Permit, name: &str) -> Result<Vec<Head>, Problem> {
        let (name, mut all) = (Some(name.to_owned()), Vec::<Head>::new());
        for filter in
            [Filter { caller: name.clone(), ..Filter::default() }, Filter { user: name, ..Filter::default() }]
        {
            let mut below = None;
            while let heads @ [.., last] =
                &self.search(permit, &filter, below, LARGEST_PAGE as usize).await?.heads[..]
            {
                below = Some(last.sort_key());
                all.extend_from_slice(heads);
            }
        }
        all.sort_unstable_by_key(|head| head.id);
        all.dedup_by_key(|head| head.id);
        Ok(all)
    }

    async fn search(
        &self,
        permit: &Permit,
        filter: &Filter,
        below: Option<SortKey>,
        limit: usize,
    ) -> Result<Page, Problem> {
        let mut merged = Page::default();
        for agent in self.agents_to_search(permit, filter.agent.clone()).await? {
            let Page { heads, total } =
                Filter { agent, ..filter.clone() }.page(&**self.engine.store(), below, limit).await?;
            merged.total += total;
            merged.heads.extend(heads);
            merged.heads.sort_unstable_by_key(|head| Reverse(head.sort_key()));
            merged.heads.truncate(limit);
        }
        Ok(merged)
    }
}
