//! The indexed fields of a task, as each append records them.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Result, ToSql};

use super::classes::ClassId;
use crate::store::Head;
use crate::store::rows::cbor;
use crate::task::{Link, MessageIds, Millis, Session};

/// The fields of a task that the indexes hold. They are stored in the column `appends.place`.
#[derive(Clone, PartialEq)]
pub(super) struct IndexedFields {
    pub class: ClassId,
    pub updated: Millis,
    pub context: String,
    pub link: Link,
    pub queued: Option<Millis>,
    pub renewed: Millis,
    pub delegation_closed: bool,
    pub message_ids: MessageIds,
}

impl IndexedFields {
    pub(super) fn new(class: ClassId, head: &Head) -> Self {
        let Head { updated, queued_since: queued, renewed, delegation_closed, .. } = *head;
        let (context, link, message_ids) =
            (head.context_id.clone(), head.link.clone(), head.message_ids.clone());
        Self { class, updated, context, link, queued, renewed, delegation_closed, message_ids }
    }
}

impl ToSql for IndexedFields {
    fn to_sql(&self, column: Assign) -> Result<()> {
        let Self { class, updated, context, link, queued, renewed, delegation_closed, message_ids } = self;
        let Link { task_id, context_id, endpoint, session } = link;
        let fields = (
            class,
            updated,
            context,
            task_id,
            context_id,
            endpoint,
            queued,
            renewed,
            session,
            delegation_closed,
            message_ids.as_column(),
        );
        cbor::encode(&fields, 256).to_sql(column)
    }
}

impl FromSql for IndexedFields {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let bytes = value.as_blob()?;
        // Format 1 wrote only the first six.
        let first_six = |_| {
            cbor::decode(bytes).map(|(a, b, c, d, e, f)| {
                (a, b, c, d, e, f, None, 0, Session::default(), false, String::new())
            })
        };
        let (
            class,
            updated,
            context,
            task_id,
            context_id,
            endpoint,
            queued,
            renewed,
            session,
            delegation_closed,
            message_ids,
        ) = cbor::decode(bytes).or_else(first_six).map_err(FromSqlError::other)?;
        let link = Link { task_id, context_id, endpoint, session };
        let message_ids = MessageIds::from(&*message_ids);
        Ok(Self { class, updated, context, link, queued, renewed, delegation_closed, message_ids })
    }
}
