//! Objects, their pieces, and the tasks that have them.

use async_trait::async_trait;
use bytes::Bytes;
use rusqlite::{Result, Row};
use uuid::Uuid;

use super::space::Purpose;
use super::sql::{Sql, value};
use super::transaction::WriteTransaction;
use super::{Sqlite, log};
use crate::protocol::FileDigest;
use crate::store::{self, Attachment, FileKey, Object, ObjectId, Objects, StoreError, integer};
use crate::task::TaskId;

/// How many pieces one write removes. Each is overwritten, so this bounds what the write-ahead log needs.
const REMOVED_PIECES: usize = 4;

#[async_trait]
impl Objects for Sqlite {
    async fn find(&self, key: FileKey) -> store::Result<Option<Object>> {
        let sql = "SELECT id, bucket, pieces, encrypted FROM objects INDEXED BY objects_by_key WHERE key = ? ORDER BY id DESC";
        self.readers.read(move |db| db.one(sql, [key.as_bytes()], object)).await
    }

    async fn record(&self, Object { id, bucket, pieces, is_encrypted }: Object) -> store::Result<()> {
        let record = "INSERT INTO objects VALUES (?1, 'unfinished', NULL, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET pieces = ?3 WHERE state = 'unfinished'";
        unless_gone(
            self.writer
                .submit(0, move |batch| batch.db.run(record, (id.as_bytes(), &bucket, pieces, is_encrypted)))
                .await?,
        )
    }

    async fn extend(&self, id: ObjectId, pieces: u32) -> store::Result<()> {
        let sql = "UPDATE objects SET pieces = ? WHERE id = ? AND state = 'unfinished'";
        unless_gone(self.writer.submit(0, move |batch| batch.db.run(sql, (pieces, id.as_bytes()))).await?)
    }

    async fn put_piece(&self, id: ObjectId, number: u32, bytes: Bytes) -> store::Result<()> {
        let put = "INSERT OR REPLACE INTO pieces SELECT id, ?, ? FROM objects WHERE id = ? AND state = 'unfinished'";
        let size = bytes.len();
        let write = move |batch: &mut WriteTransaction| match batch.space.spend(size, Purpose::NewWork) {
            Ok(()) => batch.db.run(put, (number, &bytes[..], id.as_bytes())).map(unless_gone),
            full => Ok(full),
        };
        self.writer.submit(size, write).await?
    }

    async fn piece(&self, id: ObjectId, number: u32) -> store::Result<Option<Bytes>> {
        let sql = "SELECT bytes FROM pieces WHERE object = ? AND number = ?";
        Ok(self
            .readers
            .read(move |db| db.one(sql, (id.as_bytes(), number), value::<Vec<u8>>))
            .await?
            .map(Bytes::from))
    }

    async fn attach(&self, task: TaskId, file: Attachment) -> store::Result<()> {
        let attach = move |batch: &mut WriteTransaction| match (
            log::end(batch.db, task)?.last,
            batch.has_objects(&[file])?,
        ) {
            (None, _) => Ok(Err(StoreError::Fenced)),
            (_, false) => Ok(Err(StoreError::ObjectGone)),
            _ => batch.attach(task, &file).map(Ok),
        };
        self.writer.write(attach).await?
    }

    async fn of_task(&self, task: TaskId, digest: FileDigest) -> store::Result<Option<Object>> {
        let sql = "SELECT id, bucket, pieces, encrypted FROM attachments CROSS JOIN objects ON id = object WHERE task = ? AND digest = ?";
        self.readers.read(move |db| db.one(sql, (task, digest), object)).await
    }

    async fn unfinished(&self) -> store::Result<Vec<ObjectId>> {
        let sql = "SELECT id FROM objects WHERE key IS NULL AND state = 'unfinished'";
        self.readers.read(move |db| db.all(sql, [], id)).await
    }

    async fn abandon(&self, id: ObjectId) -> store::Result<()> {
        let sql = "UPDATE objects SET state = 'unused' WHERE id = ? AND state = 'unfinished'";
        self.writer.submit(0, move |batch| batch.db.run(sql, [id.as_bytes()]).map(drop)).await
    }

    async fn unused(&self, after: ObjectId, limit: usize) -> store::Result<Vec<Object>> {
        let sql = "SELECT id, bucket, pieces, encrypted FROM objects WHERE key IS NULL AND state = 'unused' AND id > ? ORDER BY id LIMIT ?";
        self.readers.read(move |db| db.all(sql, (after.as_bytes(), integer(limit)), object)).await
    }

    async fn remove(&self, id: ObjectId) -> store::Result<bool> {
        let some = "DELETE FROM pieces WHERE rowid IN (SELECT rowid FROM pieces WHERE object = ? LIMIT ?)";
        let remove = move |batch: &mut WriteTransaction| {
            let is_done = batch.db.run(some, (id.as_bytes(), integer(REMOVED_PIECES)))? < REMOVED_PIECES;
            if is_done {
                batch.db.run("DELETE FROM objects WHERE id = ?", [id.as_bytes()])?;
            }
            Ok(is_done)
        };
        self.writer.submit(1 << 20, remove).await
    }
}

impl WriteTransaction<'_> {
    pub(super) fn has_objects(&self, files: &[Attachment]) -> Result<bool> {
        let sql = "SELECT id FROM objects WHERE id = ? AND state <> 'unused'";
        files
            .iter()
            .try_fold(true, |all, file| Ok(all && self.db.one(sql, [file.object.as_bytes()], id)?.is_some()))
    }

    /// A task that has the file already keeps the object that it has.
    pub(super) fn attach(&self, task: TaskId, Attachment { digest, key, object }: &Attachment) -> Result<()> {
        if self
            .db
            .run("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)", (task, digest, object.as_bytes()))?
            > 0
        {
            self.db.run(
                "UPDATE objects SET state = 'in use', key = ? WHERE id = ?",
                (key.as_bytes(), object.as_bytes()),
            )?;
        }
        Ok(())
    }

    /// Takes up to `limit` files from an erased task, and returns how many.
    pub(super) fn detach(&self, task: TaskId, limit: usize) -> Result<usize> {
        let detach = "DELETE FROM attachments
            WHERE task = ?1 AND digest IN (SELECT digest FROM attachments WHERE task = ?1 LIMIT ?2) RETURNING object";
        let release = "UPDATE objects SET state = 'unused', key = NULL
            WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM attachments WHERE object = ?1)";
        let objects = self.db.all(detach, (task, integer(limit)), id)?;
        objects.iter().try_for_each(|object| self.db.run(release, [object.as_bytes()]).map(drop))?;
        Ok(objects.len())
    }
}

fn unless_gone(changed: usize) -> store::Result<()> {
    if changed > 0 { Ok(()) } else { Err(StoreError::ObjectGone) }
}

fn id(row: &Row) -> Result<ObjectId> {
    value(row).map(Uuid::from_bytes)
}

fn object(row: &Row) -> Result<Object> {
    Ok(Object { id: id(row)?, bucket: row.get(1)?, pieces: row.get(2)?, is_encrypted: row.get(3)? })
}
