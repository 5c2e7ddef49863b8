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

/// Ids are never reused, so an object that is being deleted cannot be mistaken for a new one with the same bytes.
pub(crate) type ObjectId = Uuid;

/// Identifies a file's content for one owner, so that equal files share an object.
pub(crate) type FileKey = Uuid;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Object {
    pub id: ObjectId,
    /// The URL of the folder or bucket that has its pieces. `None` if the store itself has them.
    pub bucket: Option<String>,
    /// An upper bound on its number of pieces.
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
    /// The newest object with this key that is in use.
    async fn find(&self, key: FileKey) -> Result<Option<Object>>;

    /// Records a new object as unfinished.
    async fn record(&self, object: Object) -> Result<()>;

    /// Records that an unfinished object has more pieces. It fails if the object has been removed.
    async fn extend(&self, id: ObjectId, pieces: u32) -> Result<()>;

    /// Stores a piece of an unfinished object that is not in a bucket.
    async fn put_piece(&self, id: ObjectId, number: u32, bytes: Bytes) -> Result<()>;

    async fn piece(&self, id: ObjectId, number: u32) -> Result<Option<Bytes>>;

    /// Attaches a file to a task, as an append does.
    async fn attach(&self, task: TaskId, file: Attachment) -> Result<()>;

    async fn of_task(&self, task: TaskId, digest: FileDigest) -> Result<Option<Object>>;

    /// The unfinished objects that were recorded by this gateway, or by one that is no longer running.
    async fn unfinished(&self) -> Result<Vec<ObjectId>>;

    /// Marks an unfinished object as unused. It has no effect on one that is in use.
    async fn abandon(&self, id: ObjectId) -> Result<()>;

    /// A page of the unused objects, by id.
    async fn unused(&self, after: ObjectId, limit: usize) -> Result<Vec<Object>>;

    /// Removes a few pieces of an unused object, or its record once it has none. Returns whether it is gone.
    async fn remove(&self, id: ObjectId) -> Result<bool>;
}
