//! Objects, their pieces, and the tasks that have them.

use async_trait::async_trait;
use bytes::Bytes;
use tokio_postgres::Row;

use super::Node;
use super::columns::Columns;
use super::statement::refusal;
use crate::protocol::FileDigest;
use crate::store::{Attachment, FileKey, Object, ObjectId, Objects, Result, StoreError, integer};
use crate::task::TaskId;

const RECORD: &str = "INSERT INTO objects AS o VALUES ($1, NULL, $2, $3, $4, $5)
    ON CONFLICT (id) DO UPDATE SET pieces = $3 WHERE o.writer IS NOT NULL RETURNING id";

/// The lock keeps the object from being removed before this piece is visible.
const PUT_PIECE: &str = "INSERT INTO pieces
    SELECT id, $2, $3 FROM (SELECT id FROM objects WHERE id = $1 AND writer IS NOT NULL FOR SHARE) unfinished
    ON CONFLICT (object, number) DO UPDATE SET bytes = $3 RETURNING object";

const UNFINISHED: &str = "SELECT id FROM objects o WHERE key IS NULL AND writer IS NOT NULL
    AND (writer = $1 OR NOT EXISTS (SELECT FROM gateways WHERE id = o.writer AND status = 'alive')) LIMIT 10000";

#[async_trait]
impl Objects for Node {
    async fn find(&self, key: FileKey) -> Result<Option<Object>> {
        // The search is materialized before sorting, so that the planner can use only the index on `key`.
        let sql = "WITH found AS MATERIALIZED (SELECT * FROM objects WHERE key = $1)
            SELECT * FROM found ORDER BY id DESC LIMIT 1";
        self.reads.one(sql, &[&key], object).await
    }

    async fn record(&self, Object { id, bucket, pieces, is_encrypted }: Object) -> Result<()> {
        let recorded = self
            .pool
            .one(RECORD, &[&id, &self.id, &i64::from(pieces), &bucket, &is_encrypted], |_| Ok(()))
            .await?;
        recorded.ok_or(StoreError::ObjectGone)
    }

    async fn extend(&self, id: ObjectId, pieces: u32) -> Result<()> {
        let sql = "UPDATE objects SET pieces = $2 WHERE id = $1 AND writer IS NOT NULL RETURNING id";
        self.pool.one(sql, &[&id, &i64::from(pieces)], |_| Ok(())).await?.ok_or(StoreError::ObjectGone)
    }

    async fn put_piece(&self, id: ObjectId, number: u32, bytes: Bytes) -> Result<()> {
        let _turn = self.bulk.acquire().await;
        self.pool
            .one(PUT_PIECE, &[&id, &i64::from(number), &&bytes[..]], |_| Ok(()))
            .await?
            .ok_or(StoreError::ObjectGone)
    }

    async fn piece(&self, id: ObjectId, number: u32) -> Result<Option<Bytes>> {
        let (sql, _turn) =
            ("SELECT bytes FROM pieces WHERE object = $1 AND number = $2", self.bulk.acquire().await);
        Ok(self.pool.one(sql, &[&id, &i64::from(number)], Row::value::<Vec<u8>>).await?.map(Bytes::from))
    }

    async fn attach(&self, task: TaskId, Attachment { digest, key, object }: Attachment) -> Result<()> {
        let sql = "SELECT attach_file($1, ROW($2::bytea, $3::uuid, $4::uuid)::file)";
        let why =
            self.pool.one(sql, &[&task.0, &&digest[..], &key, &object], Row::value::<Option<String>>).await?;
        why.flatten().map_or(Ok(()), |why| Err(refusal(&why, None)))
    }

    async fn of_task(&self, task: TaskId, digest: FileDigest) -> Result<Option<Object>> {
        let sql = "SELECT * FROM objects WHERE id = (SELECT object FROM attachments WHERE task = $1 AND digest = $2)";
        self.reads.one(sql, &[&task.0, &&digest[..]], object).await
    }

    async fn unfinished(&self) -> Result<Vec<ObjectId>> {
        self.pool.all(UNFINISHED, &[&self.id], Row::value).await
    }

    async fn abandon(&self, id: ObjectId) -> Result<()> {
        self.pool
            .query("UPDATE objects SET writer = NULL WHERE id = $1 AND writer IS NOT NULL", &[&id])
            .await
            .map(drop)
    }

    async fn unused(&self, after: ObjectId, limit: usize) -> Result<Vec<Object>> {
        let sql =
            "SELECT * FROM objects WHERE key IS NULL AND writer IS NULL AND id > $1 ORDER BY id LIMIT $2";
        self.pool.all(sql, &[&after, &integer(limit)], object).await
    }

    async fn remove(&self, id: ObjectId) -> Result<bool> {
        let _turn = self.bulk.acquire().await;
        Ok(self.pool.one("SELECT remove_object($1)", &[&id], Row::value).await? == Some(true))
    }
}

fn object(row: &Row) -> Result<Object> {
    Ok(Object {
        id: row.try_get("id")?,
        bucket: row.try_get("bucket")?,
        pieces: row.try_get::<_, i64>("pieces")? as u32,
        is_encrypted: row.try_get("encrypted")?,
    })
}
