//! The registry's entries.

use async_trait::async_trait;

use super::Sqlite;
use super::sql::{Sql, value};
use crate::store::{Entries, EntryKind, RegistryEntry, Result, Version, integer};

#[async_trait]
impl Entries for Sqlite {
    async fn changes(&self, after: Version, limit: usize) -> Result<Vec<(Version, RegistryEntry)>> {
        let sql =
            "SELECT version, kind, name, content FROM registry WHERE version > ? ORDER BY version LIMIT ?";
        let rows: Vec<(_, _, _, _)> =
            self.readers.read(move |db| db.all(sql, (after, integer(limit)), |row| row.try_into())).await?;
        let entry = |(version, kind, name, content)| {
            Ok((version, RegistryEntry { kind: EntryKind::of_number(kind)?, name, content }))
        };
        rows.into_iter().map(entry).collect()
    }

    async fn put(&self, entry: RegistryEntry, last_seen: Option<Version>) -> Result<Option<Version>> {
        let sql = "INSERT OR REPLACE INTO registry
            SELECT (SELECT coalesce(max(version), 0) + 1 FROM registry), ?1, ?2, ?3
            WHERE NOT EXISTS (SELECT 1 FROM registry NOT INDEXED WHERE version > ?4 AND kind = ?1)
            RETURNING version";
        let row = (entry.kind as i64, entry.name, entry.content, last_seen.unwrap_or(Version::MAX));
        self.writer.submit(0, move |batch| Ok(batch.db.all(sql, row.clone(), value)?.pop())).await
    }
}
