//! Writes one object, a piece at a time.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use uuid::Uuid;

use super::bucket::Bucket;
use crate::store::{Object, ObjectId, Result, Store};

/// Pieces that are written together share a commit.
const WRITTEN_AT_ONCE: usize = 1 << 20;

/// The objects that this gateway is writing now. Any other unfinished object of this gateway's was abandoned.
pub(super) type InProgress = Arc<Mutex<HashSet<ObjectId>>>;

/// An object that is being written. It is not cleaned up as abandoned until this is dropped.
pub(super) struct Upload {
    pub object: Object,
    store: Arc<dyn Store>,
    bucket: Option<Bucket>,
    written: u32,
    guard: Arc<InProgressGuard>,
}

struct InProgressGuard(InProgress, ObjectId);

impl Upload {
    pub(super) fn new(store: Arc<dyn Store>, bucket: Option<Bucket>, in_progress: &InProgress) -> Self {
        let object = Object {
            id: Uuid::now_v7(),
            bucket: bucket.as_ref().map(|it| it.url.clone()),
            pieces: 0,
            is_encrypted: store.keys().is_some(),
        };
        in_progress.lock().insert(object.id);
        Self {
            guard: Arc::new(InProgressGuard(in_progress.clone(), object.id)),
            object,
            store,
            bucket,
            written: 0,
        }
    }

    /// Writes more of the object. Except in the last call, `bytes` must be whole pieces.
    pub(super) async fn write(&mut self, mut bytes: Bytes) -> Result<()> {
        let piece_size = self.object.piece_size();
        self.object.pieces = self.written + bytes.len().div_ceil(piece_size) as u32;
        match self.written {
            0 => self.store.objects().record(self.object.clone()).await?,
            _ => self.store.objects().extend(self.object.id, self.object.pieces).await?,
        }
        let pieces = (self.written..self.object.pieces)
            .map(|number| (number, bytes.split_to(piece_size.min(bytes.len()))));
        let puts: Vec<_> = pieces.map(|(number, piece)| self.put(number, piece)).collect();
        stream::iter(puts).buffer_unordered(WRITTEN_AT_ONCE.div_ceil(piece_size)).try_collect::<()>().await?;
        self.written = self.object.pieces;
        Ok(())
    }

    async fn put(&self, number: u32, piece: Bytes) -> Result<()> {
        let id = self.object.id;
        let piece =
            self.store.keys().map(|keys| self.object.encrypt_piece(keys, number, &piece)).unwrap_or(piece);
        let Some(bucket) = self.bucket.clone() else {
            return self.store.objects().put_piece(id, number, piece).await;
        };
        // Spawned with the guard, since a canceled request could otherwise arrive after the object had been
        // deleted.
        let guard = self.guard.clone();
        let put = tokio::spawn(async move { (bucket.put(id, number, piece).await, guard).0 });
        put.await.map_err(|error| crate::store::StoreError::Unavailable(error.to_string()))?
    }

    /// Records the object again so that it is cleaned up. Another gateway may have taken this one for dead, and
    /// removed the record before the last pieces arrived.
    pub(super) async fn give_up(&self) {
        // This fails if the record still exists, in which case the object is cleaned up anyway.
        let _ = self.store.objects().record(self.object.clone()).await;
    }
}

impl Drop for InProgressGuard {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
