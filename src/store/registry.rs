//! The registry: the agents, keys and addresses that operators change at run time. Each gateway follows it as a log
//! of changes.

use async_trait::async_trait;

use super::{Result, StoreError};

/// Counts the changes to all entries, from 1, in the order of their commits.
pub(crate) type Version = i64;

/// The numbers are stored, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum EntryKind {
    Agent = 1,
    Key = 2,
    Address = 3,
}

/// One agent, key or address. An entry is never deleted, since a gateway that reads only changes would miss that.
/// Its content records a removal instead.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RegistryEntry {
    pub kind: EntryKind,
    pub name: String,
    pub content: Vec<u8>,
}

#[async_trait]
pub(crate) trait Entries: Send + Sync {
    /// The entries whose last change came after this one, oldest change first.
    async fn changes(&self, after: Version, limit: usize) -> Result<Vec<(Version, RegistryEntry)>>;

    /// Adds or replaces an entry, and returns its version. `None` if any entry of its kind has changed since
    /// `last_seen`.
    async fn put(&self, entry: RegistryEntry, last_seen: Option<Version>) -> Result<Option<Version>>;
}

impl EntryKind {
    pub(super) fn of_number(number: i16) -> Result<Self> {
        let kind = [Self::Agent, Self::Key, Self::Address].into_iter().find(|kind| *kind as i16 == number);
        kind.ok_or_else(|| {
            StoreError::Damaged(format!("the registry has an entry of the unknown kind {number}"))
        })
    }
}
