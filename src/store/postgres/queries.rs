//! Finding tasks. An index holds them by state, so a query is a few short scans, one for each state that fits.

use std::ops::Range;

use tokio_postgres::Row;

use super::Node;
use super::columns::{self, Columns, context_key, heads, owner_key};
use super::connection::Params;
use super::pool::Pool;
use crate::protocol::TaskState;
use crate::store::{
    ContextSummary, Head, ListQuery, Page, QueuePosition, Result, SearchKeys, SearchQuery, Selection, integer,
};
use crate::task::{Millis, Owner, TaskId};

const NEWEST_OF_ALL: &str = heads!("(
        SELECT DISTINCT agent, state FROM totals WHERE agent = coalesce($1, agent) AND state = coalesce($2, state) AND tasks > 0
    ) s, LATERAL (
        SELECT * FROM tasks WHERE agent = s.agent AND state = s.state AND (updated, id) < ($3, $4)
        ORDER BY updated DESC, id DESC LIMIT $5
    ) t ORDER BY updated DESC, id DESC LIMIT $5");

const TOTAL_OF_ALL: &str = "SELECT coalesce(sum(tasks), 0)::int8 FROM totals WHERE agent = coalesce($1, agent) AND state = coalesce($2, state)";

const SEARCH_KEYS: &str =
    "SELECT id, agent, caller, for_user, state, context_id, agent_task, agent_context, message_ids
    FROM tasks WHERE id >= $1 AND id < $2 ORDER BY id DESC LIMIT $3";

const NEWEST: &str = heads!("unnest($2::int2[]) s, unnest($3::bool[]) l, LATERAL (
        SELECT * FROM tasks WHERE owner = $1 AND state = s AND listed = l AND updated >= $4 AND (updated, id) < ($5, $6)
        ORDER BY updated DESC, id DESC LIMIT $7
    ) t ORDER BY updated DESC, id DESC LIMIT $7");

const NEWEST_IN_CONTEXT: &str = heads!(
    "unnest($2::int2[]) s, unnest($3::bool[]) l, unnest('{t,f}'::bool[]) c, LATERAL (
        SELECT * FROM tasks WHERE context = $1 AND counted = c AND state = s AND listed = l
            AND updated >= $4 AND (updated, id) < ($5, $6)
        ORDER BY updated DESC, id DESC LIMIT $7
    ) t ORDER BY updated DESC, id DESC LIMIT $7"
);

/// `$1` is an owner or a context. No task has an owner's key as its context.
const TOTAL: &str = "SELECT
    (SELECT coalesce(sum(tasks), 0)::int8 FROM counts WHERE scope = $1 AND state = ANY ($2) AND listed = ANY ($3))
    + (SELECT count(*) FROM tasks WHERE context = $1 AND NOT counted AND state = ANY ($2) AND listed = ANY ($3))";

const TOTAL_SINCE: &str = "SELECT count(*) FROM tasks WHERE owner = $1 AND state = ANY ($2) AND listed = ANY ($3) AND updated >= $4";

const TOTAL_IN_CONTEXT_SINCE: &str = "SELECT count(*) FROM tasks WHERE context = $1 AND state = ANY ($2) AND listed = ANY ($3) AND updated >= $4";

const QUEUED_AHEAD: &str = "SELECT queued, id FROM tasks
    WHERE context = $1 AND coalesce(for_user, caller) = $2 AND queued IS NOT NULL AND (queued, id) < ($3, $4)
    ORDER BY queued DESC, id DESC LIMIT 1";

const LATEST_LINK: &str = "SELECT agent_task, agent_context, endpoint, session FROM (
        SELECT * FROM tasks WHERE context = $1 AND NOT counted AND agent_context <> '' AND coalesce(for_user, caller) = $2
        UNION ALL
        SELECT t.* FROM (SELECT DISTINCT state, listed FROM counts WHERE scope = $1 AND tasks > 0) s, LATERAL (
            SELECT * FROM tasks WHERE context = $1 AND counted AND state = s.state AND listed = s.listed
                AND agent_context <> '' AND coalesce(for_user, caller) = $2
            ORDER BY updated DESC, id DESC LIMIT 1) t
    ) linked ORDER BY updated DESC, id DESC LIMIT 1";

const ACTIVE_FIRST: &str = "SELECT id, node IS NOT NULL AS active FROM tasks
    WHERE context = $1 AND coalesce(for_user, caller) = $2 ORDER BY 2 DESC, 1 LIMIT 1";

/// The two queries above, for a user other than the caller. Very many users may share one context id, so these use
/// their own index.
const LATEST_LINK_FOR_USER: &str = "SELECT agent_task, agent_context, endpoint, session FROM tasks
    WHERE for_user = $2 AND context = $1 AND agent_context <> '' ORDER BY updated DESC, id DESC LIMIT 1";

const ACTIVE_FIRST_FOR_USER: &str = "SELECT id, node IS NOT NULL AS active
    FROM (SELECT id, node FROM tasks WHERE for_user = $2 AND context = $1 ORDER BY updated, id) t ORDER BY 2 DESC, 1 LIMIT 1";

const ERASE_TASK: &str = heads!("erase_selected($3, $1, NULL, $2) t");
const ERASE_CALLER: &str = heads!("erase_selected($3, NULL, $1, $2) t");

/// Every node expires tasks, and skips those that another has locked.
const ERASE_IDLE: &str = heads!(
    "erase_tasks(ARRAY(
    SELECT t.id FROM (SELECT DISTINCT state FROM totals WHERE agent = $1 AND tasks > 0) s, LATERAL (
        SELECT id FROM tasks t
        WHERE agent = $1 AND state = s.state AND updated < $2 AND renewed < $2 AND node IS NULL
            AND (SELECT count(due) FROM webhooks WHERE task = t.id) = 0
            AND (SELECT count(*) FILTER (WHERE at >= $2) FROM dead_letters WHERE task = t.id) = 0
        LIMIT $3 FOR UPDATE SKIP LOCKED) t
    LIMIT $3)) t"
);

pub(super) async fn search(pool: &Pool, query: &SearchQuery) -> Result<Page> {
    let (agent, state) = (query.agent.as_deref().map(str::as_bytes), query.state.map(|state| state as i16));
    let params: &Params = &[&agent, &state, &query.below.0, &query.below.1.0, &integer(query.limit)];
    let total = pool.one(TOTAL_OF_ALL, &params[..2], Row::value::<i64>);
    let (heads, total) = tokio::try_join!(pool.all(NEWEST_OF_ALL, params, columns::head), total)?;
    Ok(Page { heads, total: total.unwrap_or(0).unsigned_abs() })
}

pub(super) async fn search_keys(pool: &Pool, ids: &Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>> {
    pool.all(SEARCH_KEYS, &[&ids.start.0, &ids.end.0, &integer(limit)], columns::search_keys).await
}

pub(super) async fn list(pool: &Pool, query: &ListQuery) -> Result<Page> {
    let states: Vec<i16> = match query.state {
        Some(state) => vec![state as i16],
        None => (0..).take_while(|&state| TaskState::try_from(i32::from(state)).is_ok()).collect(),
    };
    let (scope, newest, total_since) = match &query.context_id {
        Some(context) => (context_key(&query.owner, context), NEWEST_IN_CONTEXT, TOTAL_IN_CONTEXT_SINCE),
        None => (owner_key(&query.owner), NEWEST, TOTAL_SINCE),
    };
    let (since, (below, below_id)) = (query.updated_since.unwrap_or(Millis::MIN), query.upper_bound());
    let listed: &[bool] = if query.with_unlisted { &[true, false] } else { &[true] };
    let params: &Params = &[&scope, &states, &listed, &since, &below, &below_id.0, &integer(query.limit)];
    // Only a filter by time makes us count tasks one by one.
    let total = match query.updated_since {
        Some(_) => pool.one(total_since, &params[..4], Row::value::<i64>),
        None => pool.one(TOTAL, &params[..3], Row::value::<i64>),
    };
    let (heads, total) = tokio::try_join!(pool.all(newest, params, columns::head), total)?;
    Ok(Page { heads, total: total.unwrap_or(0).unsigned_abs() })
}

pub(super) async fn context(
    pool: &Pool,
    owner: &Owner,
    user: &str,
    context_id: &str,
    (arrival, task): QueuePosition,
) -> Result<Option<ContextSummary>> {
    let (latest_link, active_first) = match *owner.caller == *user {
        true => (LATEST_LINK, ACTIVE_FIRST),
        false => (LATEST_LINK_FOR_USER, ACTIVE_FIRST_FOR_USER),
    };
    let (key, user) = (context_key(owner, context_id), user.as_bytes());
    let place = |row: &Row| Ok((row.value()?, row.task("id")?));
    // Query this first, so that a message which leaves the queue meanwhile has already stored its link.
    let queued_ahead = pool.one(QUEUED_AHEAD, &[&key, &user, &arrival, &task.0], place).await?;
    if let link @ Some(_) = pool.one(latest_link, &[&key, &user], Row::link).await? {
        return Ok(Some(ContextSummary { link, first_active: None, queued_ahead }));
    }
    let unlinked = |row: &Row| {
        let first_active = row.try_get::<_, bool>("active")?.then_some(row.task("id")?);
        Ok(ContextSummary { link: None, first_active, queued_ahead })
    };
    pool.one(active_first, &[&key, &user], unlinked).await
}

pub(super) async fn erase(node: &Node, selection: &Selection, limit: usize) -> Result<Vec<Head>> {
    let (pool, limit) = (&node.pool, integer(limit));
    match selection {
        Selection::Task(id) => pool.all(ERASE_TASK, &[&id.0, &limit, &node.id], columns::head).await,
        Selection::Caller(caller) => {
            pool.all(ERASE_CALLER, &[&caller.as_bytes(), &limit, &node.id], columns::head).await
        }
        Selection::Idle { agent, before } => {
            pool.all(ERASE_IDLE, &[&agent.as_bytes(), before, &limit], columns::head).await
        }
    }
}
