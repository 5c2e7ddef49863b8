//! The registry's entries.

use async_trait::async_trait;
use tokio_postgres::Row;

use super::Node;
use super::columns::Columns;
use super::connection::Params;
use crate::store::{Entries, EntryKind, RegistryEntry, Result, Version, integer};

#[async_trait]
impl Entries for Node {
    async fn changes(&self, after: Version, limit: usize) -> Result<Vec<(Version, RegistryEntry)>> {
        let sql =
            "SELECT version, kind, name, content FROM registry WHERE version > $1 ORDER BY version LIMIT $2";
        let entry = |row: &Row| {
            let kind = EntryKind::of_number(row.try_get("kind")?)?;
            Ok((
                row.value()?,
                RegistryEntry { kind, name: row.text("name")?, content: row.try_get("content")? },
            ))
        };
        self.reads.all(sql, &[&after, &integer(limit)], entry).await
    }

    async fn put(&self, entry: RegistryEntry, last_seen: Option<Version>) -> Result<Option<Version>> {
        let last_seen = last_seen.unwrap_or(Version::MAX);
        let params: &Params = &[&(entry.kind as i16), &entry.name.as_bytes(), &entry.content, &last_seen];
        Ok(self.pool.one("SELECT put_entry($1, $2, $3, $4)", params, Row::value).await?.flatten())
    }
}
