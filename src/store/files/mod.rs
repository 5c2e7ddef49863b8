//! Writes, reads and deletes the bytes of files, in the store or in a bucket.

mod blocks;
mod bucket;
mod saving;
mod upload;

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use tokio::sync::OnceCell;

use blocks::Block;
pub(crate) use blocks::READ_AT_ONCE;
pub(crate) use bucket::{Bucket, Buckets};
use saving::{Saving, Written};
use upload::{InProgress, Upload};

use super::{Attachment, FileKey, Object, ObjectId, Result, Store, StoreError};
use crate::protocol::{FileDigest, StoredFile};
use crate::task::{Owner, TaskId};

/// The size of the cache of recent files. A file is usually read right after it was written, to be sent on.
const RECENT_SIZE: u64 = 16 << 20;
const LARGEST_RECENT: usize = 4 << 20;

/// How much of a streamed file is buffered before it is written. It is a multiple of both piece sizes.
const GATHERED: usize = 4 << 20;

/// How many unused objects are looked up, and how many of them are deleted, at once.
const REMOVED_AT_ONCE: usize = 32;

pub(crate) struct Files {
    store: Arc<dyn Store>,
    buckets: Buckets,
    in_progress: InProgress,
    saving: Saving,
    recent: Mutex<Cache<FileDigest, Bytes, ByLength>>,
}

#[derive(Clone, Copy)]
pub(super) enum FileLocation {
    /// The configured bucket, or the store if there is none.
    Chosen,
    Store,
}

/// A written object that is ready to be attached to a task.
pub(super) struct Saved {
    pub attachment: Attachment,
    written: Arc<OnceCell<Written>>,
}

struct ByLength;

impl Weighter<FileDigest, Bytes> for ByLength {
    fn weight(&self, _: &FileDigest, bytes: &Bytes) -> u64 {
        bytes.len() as u64
    }
}

impl Files {
    pub(super) fn new(store: Arc<dyn Store>, buckets: Buckets) -> Self {
        let recent = Mutex::new(Cache::with_weighter(RECENT_SIZE, ByLength));
        Self { store, buckets, in_progress: InProgress::default(), saving: Saving::default(), recent }
    }

    /// Writes the file, unless its owner has it already or another task is writing it.
    pub(super) async fn save(
        &self,
        owner: &Owner,
        file: &StoredFile,
        location: FileLocation,
    ) -> Result<Saved> {
        let (digest, key) = (file.digest, key_of(owner, file.digest));
        let write = async || {
            let Some(bytes) = file.unsaved() else {
                let found = self.store.objects().find(key).await?;
                return found.map(|object| Written::Earlier(object.id)).ok_or_else(missing);
            };
            if let Some(object) = self.find_reusable(key).await? {
                return Ok(Written::Earlier(object));
            }
            let mut upload = self.upload(location);
            upload.write(bytes).await.map(|()| Written::Now(upload))
        };
        let written = self.saving.join(key);
        let object = written.get_or_try_init(write).await?.object();
        Ok(Saved { attachment: Attachment { digest, key, object }, written })
    }

    /// Cleans up after an append that the store refused because one of these objects is gone.
    pub(super) async fn give_up(&self, saved: Vec<Saved>) {
        for Saved { attachment, written } in saved {
            self.saving.forget(attachment.key);
            if let Some(Written::Now(upload)) = written.get() {
                upload.give_up().await;
            }
        }
    }

    /// An existing object with this key whose bytes are still there. A record can outlive its bytes, as when a
    /// store is restored or a bucket is retired.
    async fn find_reusable(&self, key: FileKey) -> Result<Option<ObjectId>> {
        let Some(object) = self.store.objects().find(key).await? else { return Ok(None) };
        let is_there = match (&object.bucket, &self.buckets.chosen) {
            // Do not reuse an unencrypted object in an encrypted store, which would keep it from expiring.
            _ if object.is_encrypted != self.store.keys().is_some() => false,
            (None, _) => true,
            (Some(url), Some(chosen)) if *url == chosen.url => chosen.has(object.id).await?,
            _ => false,
        };
        Ok(is_there.then_some(object.id))
    }

    /// Streams a file that is too large for memory into an object, and attaches it to a task.
    pub(crate) async fn save_stream<E: From<StoreError>>(
        &self,
        owner: &Owner,
        task: TaskId,
        chunks: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<StoredFile, E> {
        let mut upload = self.upload(FileLocation::Chosen);
        let saved = self.write_stream(&mut upload, owner, task, chunks).await;
        if saved.is_err() && upload.object.pieces > 0 {
            upload.give_up().await;
        }
        saved
    }

    async fn write_stream<E: From<StoreError>>(
        &self,
        upload: &mut Upload,
        owner: &Owner,
        task: TaskId,
        chunks: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<StoredFile, E> {
        let mut chunks = pin!(chunks);
        let (mut hasher, mut gathered) = (blake3::Hasher::new(), BytesMut::new());
        while let Some(chunk) = chunks.try_next().await? {
            hasher.update(&chunk);
            gathered.extend_from_slice(&chunk);
            if gathered.len() >= GATHERED {
                upload.write(gathered.split_to(gathered.len() / GATHERED * GATHERED).freeze()).await?;
            }
        }
        upload.write(gathered.freeze()).await?;
        let digest = hasher.finalize().into();
        let key = key_of(owner, digest);
        let object = self.find_reusable(key).await?.unwrap_or(upload.object.id);
        self.store.objects().attach(task, Attachment { digest, key, object }).await?;
        Ok(StoredFile::saved(digest, hasher.count() as usize, None))
    }

    /// Releases a file's bytes once it is stored, and caches them if they are small.
    pub(super) fn note_stored(&self, file: &StoredFile) {
        if let Some(bytes) = file.take_unsaved().filter(|bytes| bytes.len() <= LARGEST_RECENT) {
            self.recent.lock().insert(file.digest, bytes);
        }
    }

    pub(crate) async fn load(&self, task: TaskId, file: &StoredFile) -> Result<Bytes> {
        if let Some(bytes) = file.unsaved().or_else(|| self.recent.lock().get(&file.digest).cloned()) {
            return Ok(bytes);
        }
        let (mut pieces, mut bytes) =
            (self.read(task, file, 0..file.size).await?, Vec::with_capacity(file.size));
        while let Some(piece) = pieces.try_next().await? {
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes.into())
    }

    /// Some of the bytes of a task's file, a piece at a time.
    pub(crate) async fn read(
        &self,
        task: TaskId,
        file: &StoredFile,
        range: Range<usize>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let object = self.store.objects().of_task(task, file.digest).await?.ok_or_else(missing)?;
        let (store, bucket, id) = (self.store.clone(), self.bucket_of(&object)?, object.id);
        let read = move |block: Block| {
            let (store, bucket, stored) = (store.clone(), bucket.clone(), block.stored.clone());
            async move {
                let bytes = match bucket {
                    Some(bucket) => bucket.get(id, block.piece, stored.clone()).await?,
                    None => {
                        let piece = store.objects().piece(id, block.piece).await?;
                        piece.filter(|it| it.len() >= stored.end).map(|it| it.slice(stored.clone()))
                    }
                };
                block.content(
                    store.keys(),
                    bytes.filter(|bytes| bytes.len() == stored.len()).ok_or_else(missing)?,
                )
            }
        };
        Ok(stream::iter(object.blocks(file.size, range)).then(read).boxed())
    }

    /// Deletes the objects that no task has or is about to get. A failure does not stop the others from being
    /// deleted.
    pub(super) async fn remove_unused(&self) -> Result<()> {
        let objects = self.store.objects();
        for id in objects.unfinished().await? {
            if !self.in_progress.lock().contains(&id) {
                objects.abandon(id).await?;
            }
        }
        let (mut after, mut outcome) = (ObjectId::nil(), Ok(()));
        loop {
            let unused = objects.unused(after, REMOVED_AT_ONCE).await?;
            let Some(last) = unused.last() else { return outcome };
            after = last.id;
            self.recent.lock().clear();
            let results =
                futures_util::future::join_all(unused.iter().map(|object| self.remove(object))).await;
            outcome = results.into_iter().fold(outcome, Result::and);
        }
    }

    async fn remove(&self, object: &Object) -> Result<()> {
        if let Some(bucket) = self.bucket_of(object)? {
            bucket.delete(object).await?;
        }
        while !self.store.objects().remove(object.id).await? {}
        Ok(())
    }

    fn upload(&self, location: FileLocation) -> Upload {
        let bucket = self.buckets.chosen.clone().filter(|_| matches!(location, FileLocation::Chosen));
        Upload::new(self.store.clone(), bucket, &self.in_progress)
    }

    fn bucket_of(&self, object: &Object) -> Result<Option<Bucket>> {
        object.bucket.as_ref().map(|url| self.buckets.at(url).map_err(StoreError::Unavailable)).transpose()
    }
}

fn key_of(owner: &Owner, digest: FileDigest) -> FileKey {
    owner.uuid_for("file", &digest)
}

fn missing() -> StoreError {
    StoreError::Damaged("a file is missing".into())
}
