//! Reading tasks. No query's work depends on how many other tasks there are.

use std::ops::Range;

use rusqlite::{Connection, Result};

use super::log;
use super::shelves::ShelfId;
use super::sql::{Sql, pair, value};
use crate::protocol::TaskState;
use crate::store::model::{OPEN_STATES, OpenTasks};
use crate::store::{
    Context, Head, ListQuery, Page, QueuePlace, RetryKey, SearchKeys, SearchQuery, integer, newest,
};
use crate::task::{Lineage, Link, Millis, Owner, Session, TaskId};

pub(super) const HEAD: &str = "SELECT agent, caller, context, state, updated, listed, active,
    agent_task, agent_context, endpoint, queued, renewed, session, lineage, delegation_closed, message_ids
    FROM tasks t CROSS JOIN shelves s ON s.id = t.shelf WHERE t.id = ?";

pub(super) const SEARCH_KEYS: &str =
    "SELECT t.id, agent, caller, user, state, context, agent_task, agent_context, message_ids
    FROM tasks t CROSS JOIN shelves s ON s.id = t.shelf WHERE t.id >= ? AND t.id < ? ORDER BY t.id DESC LIMIT ?";

pub(super) const ACTIVE: &str =
    "SELECT t.id FROM shelves s CROSS JOIN tasks t ON t.shelf = s.id WHERE s.active AND s.tasks > 0";

pub(super) const LISTED_SHELVES: &str = "SELECT id, tasks FROM shelves
    WHERE agent = ?1 AND caller = ?2 AND (listed OR ?4) AND tasks > 0 AND (?3 IS NULL OR state = ?3)";

pub(super) const NEWEST: &str = "SELECT updated, id FROM tasks
    WHERE shelf = ? AND updated >= ? AND (updated, id) < (?, ?) ORDER BY updated DESC, id DESC LIMIT ?";

pub(super) const NEWEST_IN_TIMELINE: &str = "SELECT updated, task FROM timeline_tasks
    WHERE timeline = ? AND (updated, task) < (?, ?) ORDER BY updated DESC, task DESC LIMIT ?";

pub(super) const NEWEST_IN_CONTEXT: &str = "SELECT updated, id FROM tasks INDEXED BY tasks_by_context
    WHERE context = ? AND shelf = ? AND updated >= ? AND (updated, id) < (?, ?)
    ORDER BY updated DESC, id DESC LIMIT ?";

pub(super) const COUNT_SINCE: &str = "SELECT count(*) FROM tasks WHERE shelf = ? AND updated >= ?";

pub(super) const COUNT_IN_CONTEXT_SINCE: &str =
    "SELECT count(*) FROM tasks INDEXED BY tasks_by_context WHERE context = ? AND shelf = ? AND updated >= ?";

/// The newest task that each of an owner's shelves has in a context, and whether it knows the agent's id.
pub(super) const LATEST_IN_CONTEXT: &str = "SELECT t.updated, t.id, t.agent_context
    FROM shelves s CROSS JOIN tasks t ON t.id = (SELECT id FROM tasks INDEXED BY tasks_by_context
        WHERE context = ?3 AND shelf = s.id AND coalesce(user, ?2) = ?4 ORDER BY updated DESC, id DESC LIMIT 1)
    WHERE s.agent = ?1 AND s.caller = ?2 AND s.tasks > 0";

pub(super) const FIRST_ACTIVE_IN_CONTEXT: &str = "SELECT min(t.id)
    FROM shelves s CROSS JOIN tasks t INDEXED BY tasks_by_context ON t.context = ?3 AND t.shelf = s.id
    WHERE s.agent = ?1 AND s.caller = ?2 AND s.active AND coalesce(t.user, ?2) = ?4";

/// The same two for a caller's other users. Very many of those may use one context id, so they have an index of their own.
pub(super) const LATEST_LINKED_FOR_USER: &str = "SELECT t.id
    FROM tasks t INDEXED BY tasks_by_user CROSS JOIN shelves s ON s.id = t.shelf
    WHERE s.agent = ?1 AND s.caller = ?2 AND t.context = ?3 AND t.user = ?4 AND t.agent_context <> ''
    ORDER BY t.updated DESC, t.id DESC LIMIT 1";

pub(super) const FIRST_ACTIVE_FOR_USER: &str = "SELECT min(t.id) FILTER (WHERE s.active)
    FROM tasks t INDEXED BY tasks_by_user CROSS JOIN shelves s ON s.id = t.shelf
    WHERE s.agent = ?1 AND s.caller = ?2 AND t.context = ?3 AND t.user = ?4 HAVING count(*) > 0";

pub(super) const QUEUED_AHEAD: &str = "SELECT t.queued, t.id
    FROM tasks t INDEXED BY tasks_queued CROSS JOIN shelves s ON s.id = t.shelf
    WHERE s.agent = ?1 AND s.caller = ?2 AND t.context = ?3 AND coalesce(t.user, ?2) = ?4
        AND t.queued <= ?5 AND (t.queued, t.id) < (?5, ?6)
    ORDER BY t.queued DESC, t.id DESC LIMIT 1";

pub(super) const LINKED: &str = "SELECT t.updated, t.id
    FROM shelves s CROSS JOIN tasks t INDEXED BY tasks_by_context ON t.context = ?3 AND t.shelf = s.id
    WHERE s.agent = ?1 AND s.caller = ?2 AND t.agent_task = ?4";

pub(super) fn head(db: &Connection, id: TaskId) -> Result<Option<Head>> {
    db.one(HEAD, [id], |row| {
        Ok(Head {
            id,
            owner: Owner { agent: row.get(0)?, caller: row.get(1)? },
            context_id: row.get(2)?,
            position: log::end(db, id)?.position,
            state: TaskState::try_from(row.get::<_, i32>(3)?).unwrap_or_default(),
            updated: row.get(4)?,
            listed: row.get(5)?,
            active: row.get(6)?,
            link: Link {
                task_id: row.get(7)?,
                context_id: row.get(8)?,
                endpoint: row.get(9)?,
                session: Session::from_column(row.get::<_, Option<String>>(12)?.as_deref()),
            },
            queued_since: row.get(10)?,
            renewed: row.get(11)?,
            lineage: row.get::<_, Option<Lineage>>(13)?.map(Into::into),
            delegation_closed: row.get(14)?,
            message_ids: row.get_ref(15)?.as_str()?.into(),
        })
    })
}

pub(super) fn heads(db: &Connection, ids: impl IntoIterator<Item = TaskId>) -> Result<Vec<Head>> {
    ids.into_iter().filter_map(|id| head(db, id).transpose()).collect()
}

pub(super) fn list(db: &Connection, query: &ListQuery) -> Result<Page> {
    let Owner { agent, caller } = &query.owner;
    let (since, limit) = (query.updated_since.unwrap_or(Millis::MIN), integer(query.limit));
    let (below, below_id) = query.upper_bound();
    let (mut candidates, mut total) = (Vec::new(), 0);
    for (shelf, size) in
        db.all(LISTED_SHELVES, (agent, caller, query.state.map(i32::from), query.with_unlisted), pair)?
    {
        candidates.extend(match &query.context_id {
            Some(context) => {
                db.all(NEWEST_IN_CONTEXT, (context, shelf, since, below, below_id, limit), pair)?
            }
            None => db.all(NEWEST, (shelf, since, below, below_id, limit), pair)?,
        });
        total += count(db, query, shelf, size)?;
    }
    let heads = heads(db, newest(candidates, query.limit))?;
    Ok(Page { heads, total: total as u64 })
}

pub(super) fn search(db: &Connection, query: &SearchQuery) -> Result<Page> {
    let timelines = "SELECT id, tasks FROM timelines WHERE agent = coalesce(?, agent) AND state = coalesce(?, state) AND tasks > 0";
    let ((below, below_id), mut candidates, mut total) = (query.below, Vec::new(), 0);
    for (timeline, size) in db.all(timelines, (&query.agent, query.state.map(i32::from)), pair::<i64, i64>)? {
        candidates.extend(db.all(
            NEWEST_IN_TIMELINE,
            (timeline, below, below_id, integer(query.limit)),
            pair,
        )?);
        total += size as u64;
    }
    let heads = heads(db, newest(candidates, query.limit))?;
    Ok(Page { heads, total })
}

pub(super) fn search_keys(db: &Connection, ids: &Range<TaskId>, limit: usize) -> Result<Vec<SearchKeys>> {
    db.all(SEARCH_KEYS, (ids.start, ids.end, integer(limit)), |row| {
        Ok(SearchKeys {
            id: row.get(0)?,
            owner: Owner { agent: row.get(1)?, caller: row.get(2)? },
            delegating_user: row.get(3)?,
            state: TaskState::try_from(row.get::<_, i32>(4)?).unwrap_or_default(),
            context_id: row.get(5)?,
            agent_task_id: row.get(6)?,
            agent_context_id: row.get(7)?,
            message_ids: row.get_ref(8)?.as_str()?.into(),
        })
    })
}

pub(super) fn open_tasks(db: &Connection, agents: &[String]) -> Result<Vec<OpenTasks>> {
    let sql = "SELECT t.endpoint, count(*) FROM shelves s CROSS JOIN tasks t INDEXED BY tasks_by_shelf ON t.shelf = s.id
        WHERE s.agent = ? AND s.state IN (?, ?, ?, ?) GROUP BY 1";
    let ([a, b, c, d], mut found) = (OPEN_STATES.map(i32::from), Vec::new());
    for agent in agents {
        for (endpoint, count) in db.all(sql, (agent, a, b, c, d), pair::<String, u32>)? {
            found.push(OpenTasks { agent: agent.clone(), endpoint, count: count.into() });
        }
    }
    Ok(found)
}

/// How many of a shelf's `size` tasks match. Only a filter by time makes us count them one by one.
fn count(db: &Connection, query: &ListQuery, shelf: ShelfId, size: i64) -> Result<i64> {
    let count_in = |context, since| db.one(COUNT_IN_CONTEXT_SINCE, (context, shelf, since), value);
    let count = match (&query.context_id, query.updated_since) {
        (None, None) => Some(size),
        (None, Some(since)) => db.one(COUNT_SINCE, (shelf, since), value)?,
        (Some(context), Some(since)) => count_in(context, since)?,
        (Some(context), None) => {
            let kept = "SELECT tasks FROM context_counts WHERE context = ? AND shelf = ?";
            match db.one(kept, (context, shelf), value)? {
                None => count_in(context, Millis::MIN)?,
                kept => kept,
            }
        }
    };
    Ok(count.unwrap_or(0))
}

pub(super) fn context(
    db: &Connection,
    owner: &Owner,
    user: &str,
    context_id: &str,
    place: QueuePlace,
) -> Result<Option<Context>> {
    let key = (&owner.agent, &owner.caller, context_id, user);
    let (linked, first_active) = if *owner.caller == *user {
        let latest = db.all(LATEST_IN_CONTEXT, key, |row| <(Millis, TaskId, String)>::try_from(row))?;
        if latest.is_empty() {
            return Ok(None);
        }
        let linked = latest.into_iter().filter(|(.., known)| !known.is_empty()).max();
        (linked.map(|(_, task, _)| task), FIRST_ACTIVE_IN_CONTEXT)
    } else {
        (db.one(LATEST_LINKED_FOR_USER, key, value)?, FIRST_ACTIVE_FOR_USER)
    };
    let (link, first_active) = match linked {
        Some(task) => (head(db, task)?.map(|head| head.link), None),
        None => match db.one(first_active, key, value)? {
            Some(first_active) => (None, first_active),
            None => return Ok(None),
        },
    };
    let queued_ahead = db.one(QUEUED_AHEAD, (key.0, key.1, context_id, user, place.0, place.1), pair)?;
    Ok(Some(Context { link, first_active, queued_ahead }))
}

pub(super) fn claimed(db: &Connection, key: RetryKey) -> Result<Option<TaskId>> {
    db.one("SELECT task FROM retry_keys WHERE key = ?", [key], value)
}

pub(super) fn linked_task(
    db: &Connection,
    owner: &Owner,
    context: &str,
    linked: &str,
) -> Result<Option<TaskId>> {
    let tasks = db.all(LINKED, (&owner.agent, &owner.caller, context, linked), pair::<Millis, TaskId>)?;
    Ok(tasks.into_iter().max().map(|(_, id)| id))
}

pub(super) fn active_tasks(db: &Connection) -> Result<Vec<TaskId>> {
    db.all(ACTIVE, [], value)
}

pub(super) fn agents(db: &Connection) -> Result<Vec<String>> {
    db.all("SELECT DISTINCT agent FROM timelines WHERE tasks > 0 ORDER BY agent", [], value)
}

pub(super) fn owners(db: &Connection) -> Result<Vec<Owner>> {
    let owners = "SELECT DISTINCT agent, caller FROM shelves WHERE tasks > 0";
    db.all(owners, [], |row| Ok(Owner { agent: row.get(0)?, caller: row.get(1)? }))
}
