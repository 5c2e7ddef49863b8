//! What a store records of files, so that each is kept once for its owner and none is ever left behind.
//!
//! An *object* is the bytes of one file, in pieces. It is recorded before the first piece is written, and forgotten
//! after the last is deleted.
//!
//! ```text
//! record ──► unfinished ── a task is given it ──► in use ── its last task is erased ──► unused ──► remove
//!                 └────────────────────────────── abandon ─────────────────────────────────┘
//! ```

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use super::Result;
use crate::protocol::FileDigest;
use crate::task::TaskId;

/// Never used twice, so an object that is being deleted cannot be mistaken for a new one with the same bytes.
pub(crate) type ObjectId = Uuid;

/// The same for the same bytes of the same owner.
pub(crate) type FileKey = Uuid;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Object {
    pub id: ObjectId,
    /// The URL of the folder or bucket that has its pieces. `None` if the store itself has them.
    pub bucket: Option<String>,
    /// It has no more than this many.
    pub pieces: u32,
    pub is_encrypted: bool,
}

/// Says which object has the bytes of one of a task's files.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attachment {
    pub digest: FileDigest,
    pub key: FileKey,
    pub object: ObjectId,
}

#[async_trait]
pub(crate) trait Objects: Send + Sync {
    /// The newest that is in use.
    async fn find(&self, key: FileKey) -> Result<Option<Object>>;

    /// Records a new object as unfinished.
    async fn record(&self, object: Object) -> Result<()>;

    /// Records that an unfinished object has more pieces. It never brings back one whose first pieces were removed.
    async fn extend(&self, id: ObjectId, pieces: u32) -> Result<()>;

    /// For an unfinished object whose pieces the store has.
    async fn put_piece(&self, id: ObjectId, number: u32, bytes: Bytes) -> Result<()>;

    async fn piece(&self, id: ObjectId, number: u32) -> Result<Option<Bytes>>;

    /// Gives a task a file, as an append does.
    async fn attach(&self, task: TaskId, file: Attachment) -> Result<()>;

    async fn of_task(&self, task: TaskId, digest: FileDigest) -> Result<Option<Object>>;

    /// Those that this gateway recorded, or one that is gone.
    async fn unfinished(&self) -> Result<Vec<ObjectId>>;

    /// It has no effect on one that is in use.
    async fn abandon(&self, id: ObjectId) -> Result<()>;

    /// By id.
    async fn unused(&self, after: ObjectId, limit: usize) -> Result<Vec<Object>>;

    /// Removes a few pieces of an unused object, or its record once it has none. Returns whether it is gone.
    async fn remove(&self, id: ObjectId) -> Result<bool>;
}
