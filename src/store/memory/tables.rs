//! The memory store's tables besides its tasks. Each has its queries in the file of its topic.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use uuid::Uuid;

use crate::store::{
    Cascade, Counter, EntryKind, FileKey, LetterId, Object, ObjectId, RegistryEntry, TreePath, UsageRow,
    Version, WebhookCursor,
};
use crate::task::{Millis, TaskId};

pub(super) struct StoredWebhook {
    pub cursor: WebhookCursor,
    pub due: Option<Millis>,
    /// Its dead letter, once delivery has been given up.
    pub letter: Option<LetterId>,
    pub receiver: String,
}

#[derive(Default)]
pub(super) struct CountTables {
    /// By key, each with the last batch that added to it.
    pub usage: BTreeMap<Uuid, (UsageRow, Uuid)>,
    pub counters: HashMap<Counter, i64>,
}

#[derive(Default)]
pub(super) struct ObjectTable {
    pub live: HashMap<ObjectId, LiveObject>,
    pub by_key: HashMap<FileKey, ObjectId>,
    pub unfinished: BTreeSet<ObjectId>,
    pub unused: BTreeMap<ObjectId, Object>,
}

pub(super) struct LiveObject {
    pub object: Object,
    pub key: Option<FileKey>,
    pub tasks: usize,
    pub pieces: HashMap<u32, Bytes>,
}

#[derive(Default)]
pub(super) struct EntryTable {
    pub by_version: BTreeMap<Version, RegistryEntry>,
    pub versions: HashMap<(EntryKind, String), Version>,
}

#[derive(Default)]
pub(super) struct TreeTable {
    /// Each child with the path to its parent.
    pub children: BTreeSet<(TreePath, TaskId)>,
    /// How many descendants each root has had.
    pub sizes: HashMap<TaskId, usize>,
    pub cascades: BTreeSet<Cascade>,
    pub erased_unfinished: BTreeSet<TaskId>,
}
