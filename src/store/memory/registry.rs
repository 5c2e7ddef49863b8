//! The registry's entries.

use async_trait::async_trait;

use super::Memory;
use super::tables::EntryTable;
use crate::store::{Entries, RegistryEntry, Result, Version};

#[async_trait]
impl Entries for Memory {
    async fn changes(&self, after: Version, limit: usize) -> Result<Vec<(Version, RegistryEntry)>> {
        let table = &self.state.lock().entries;
        let later = table.by_version.range(after + 1..).take(limit);
        Ok(later.map(|(version, entry)| (*version, entry.clone())).collect())
    }

    async fn put(&self, entry: RegistryEntry, last_seen: Option<Version>) -> Result<Option<Version>> {
        let EntryTable { by_version, versions } = &mut self.state.lock().entries;
        if last_seen.is_some_and(|seen| by_version.range(seen + 1..).any(|(_, it)| it.kind == entry.kind)) {
            return Ok(None);
        }
        let version = by_version.last_key_value().map_or(1, |(last, _)| last + 1);
        if let Some(replaced) = versions.insert((entry.kind, entry.name.clone()), version) {
            by_version.remove(&replaced);
        }
        by_version.insert(version, entry);
        Ok(Some(version))
    }
}
