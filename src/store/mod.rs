//! The [`Store`] trait and its back ends. A store keeps logs and indexes, and decides nothing about tasks.

mod backend;
mod cluster;
mod completion;
#[cfg(test)]
pub(crate) mod contract;
mod copy;
mod counts;
mod dead_letters;
mod encryption;
mod error;
mod files;
mod group_commit;
mod journal;
mod keys;
mod log;
pub(crate) mod memory;
mod model;
mod notices;
mod objects;
mod open;
mod outbox;
mod postgres;
mod registry;
mod rows;
mod search_keys;
mod sqlite;
mod storage;
mod trees;
mod vault;

use backend::READ_SIZE;

pub(crate) use backend::Store;
pub(crate) use cluster::{Cluster, Figures, ForwardedRequestId, SharedFigures, Signal};
pub(crate) use completion::Completion;
pub(crate) use copy::{Copied, Copy};
pub(crate) use counts::*;
pub(crate) use dead_letters::*;
pub(crate) use encryption::Encryption;
pub(crate) use error::{Result, StoreError, TreeRefusal};
pub(crate) use files::{Bucket, Buckets, READ_AT_ONCE};
pub(crate) use log::StoredLog;
pub(crate) use model::*;
pub(crate) use notices::{Notice, NoticeListener, Notices};
pub(crate) use objects::*;
pub(crate) use open::{Location, OpenError, open};
pub(crate) use outbox::{CursorId, CursorStatus, DUE_NOW, Next, Outbox, WebhookCursor};
pub(crate) use postgres::DatabaseUrl;
pub(crate) use registry::{Entries, EntryKind, RegistryEntry, Version};
pub(crate) use rows::{RowEncoder, read_summary};
pub(crate) use search_keys::SearchKeys;
pub(crate) use storage::Storage;
pub(crate) use trees::{Cascade, TreePath, Trees, UserQuery};
pub(crate) use vault::Vault;
