//! The content of the store's entries. These names are stored, so they never change.

use serde::{Deserialize, Serialize};

use crate::config::{AddressNote, Table};
use crate::store::{EntryKind, RegistryEntry};
use crate::task::Millis;

/// Named as the agent is.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredAgent {
    Registered { settings: Table },
    Removed(Removal),
}

/// What tells the same agent from another one, when its name is registered again.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Removal {
    pub at: Millis,
    pub addresses: Vec<String>,
    pub calls_as: Option<String>,
}

/// Named by the key's id.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredKey {
    Valid {
        sha256: String,
        caller: String,
        groups: Vec<String>,
        scopes: Vec<String>,
        created: Millis,
        expires: Option<Millis>,
    },
    Revoked,
}

/// Named by the agent and the address, with a space between them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredAddress {
    /// It is written while the address is in a settings file, which may change while no gateway runs.
    InFile(AddressNote),
    /// It is written when the address leaves a registered agent, with the keys that it was last called by.
    Registered {
        settings: Table,
        /// Until then a message that went there may still get its first answer, and so become a task of that address.
        keep_until: Millis,
    },
    Forgotten,
}

impl StoredAgent {
    pub(super) fn entry(&self, name: &str) -> RegistryEntry {
        entry(EntryKind::Agent, name.to_owned(), self)
    }
}

impl StoredKey {
    pub(super) fn entry(&self, id: impl std::fmt::Display) -> RegistryEntry {
        entry(EntryKind::Key, id.to_string(), self)
    }
}

impl StoredAddress {
    pub(super) fn entry(&self, agent: &str, address: &str) -> RegistryEntry {
        entry(EntryKind::Address, format!("{agent} {address}"), self)
    }
}

fn entry(kind: EntryKind, name: String, content: &impl Serialize) -> RegistryEntry {
    RegistryEntry {
        kind,
        name,
        content: serde_json::to_vec(content).expect("an entry can be written as JSON"),
    }
}
