//! The columns that our types are kept in.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_postgres::Row;
use tokio_postgres::types::FromSqlOwned;
use uuid::Uuid;

use crate::protocol::{TaskState, json};
use crate::store::rows::cbor;
use crate::store::{Head, Result, SearchKeys, StoreError};
use crate::task::{Link, Owner, Position, Session, TaskId};

pub(super) fn owner_key(owner: &Owner) -> Uuid {
    owner.uuid_for("stored owner", &[])
}

pub(super) fn context_key(owner: &Owner, context_id: &str) -> Uuid {
    owner.uuid_for("stored context", context_id.as_bytes())
}

pub(super) fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    json::write(&mut bytes, value);
    bytes
}

pub(super) trait Columns {
    /// The first column.
    fn value<T: FromSqlOwned>(&self) -> Result<T>;

    fn task(&self, column: &str) -> Result<TaskId>;

    fn position(&self, column: &str) -> Result<Position>;

    fn text<T: for<'a> From<&'a str>>(&self, column: &str) -> Result<T>;

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T>;

    fn owner(&self) -> Result<Owner> {
        Ok(Owner { agent: self.text("agent")?, caller: self.text("caller")? })
    }

    fn link(&self) -> Result<Link>;
}

impl Columns for Row {
    fn value<T: FromSqlOwned>(&self) -> Result<T> {
        Ok(self.try_get(0)?)
    }

    fn task(&self, column: &str) -> Result<TaskId> {
        Ok(TaskId(self.try_get(column)?))
    }

    fn position(&self, column: &str) -> Result<Position> {
        Ok(self.try_get::<_, i64>(column)?.unsigned_abs())
    }

    fn text<T: for<'a> From<&'a str>>(&self, column: &str) -> Result<T> {
        str::from_utf8(self.try_get(column)?).map(T::from).map_err(|_| damaged(column))
    }

    fn link(&self) -> Result<Link> {
        let (task_id, context_id) = (self.text("agent_task")?, self.text("agent_context")?);
        let session = Session::from_column(self.try_get("session")?);
        Ok(Link { task_id, context_id, endpoint: self.text("endpoint")?, session })
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        serde_json::from_slice(self.try_get(column)?).map_err(|_| damaged(column))
    }
}

/// The parser's own message may quote a user's words, and this one is logged.
fn damaged(column: &str) -> StoreError {
    StoreError::Damaged(format!("the column `{column}` of a row cannot be decoded"))
}

pub(super) fn id(row: &Row) -> Result<TaskId> {
    row.value().map(TaskId)
}

/// A query for what [`head`] reads, from a source that calls its rows of `tasks` `t`.
macro_rules! heads {
    ($from:literal) => {
        concat!("SELECT t.*, log_end(t.id, t.tail_node, t.tail_since, t.position) FROM ", $from)
    };
}
pub(super) use heads;

pub(super) fn head(row: &Row) -> Result<Head> {
    Ok(Head {
        id: row.task("id")?,
        owner: row.owner()?,
        context_id: row.text("context_id")?,
        position: row.position("log_end")?,
        state: TaskState::try_from(i32::from(row.try_get::<_, i16>("state")?)).unwrap_or_default(),
        updated: row.try_get("updated")?,
        listed: row.try_get("listed")?,
        active: row.try_get::<_, Option<i64>>("node")?.is_some(),
        link: row.link()?,
        queued_since: row.try_get("queued")?,
        renewed: row.try_get("renewed")?,
        lineage: row.try_get::<_, Option<&[u8]>>("lineage")?.map(cbor::decode).transpose()?,
        delegation_closed: row.try_get("delegation_closed")?,
        message_ids: row.text("message_ids")?,
    })
}

/// It reads the columns by number, since a search reads very many rows.
pub(super) fn search_keys(row: &Row) -> Result<SearchKeys> {
    let text = |bytes| str::from_utf8(bytes).map_err(|_| damaged("agent, caller or id"));
    let column = |index: usize| text(row.try_get(index)?);
    Ok(SearchKeys {
        id: id(row)?,
        owner: Owner { agent: column(1)?.into(), caller: column(2)?.into() },
        delegating_user: row.try_get::<_, Option<_>>(3)?.map(text).transpose()?.map(Into::into),
        state: TaskState::try_from(i32::from(row.try_get::<_, i16>(4)?)).unwrap_or_default(),
        context_id: column(5)?.into(),
        agent_task_id: column(6)?.into(),
        agent_context_id: column(7)?.into(),
        message_ids: column(8)?.into(),
    })
}
