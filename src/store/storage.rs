//! A store together with its files, as the rest of the gateway writes to it and reads from it.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::files::{Buckets, FileLocation, Files};
use super::{
    Append, Completion, DocumentKind, Head, Increment, Notice, Notices, Result, Selection, Store, StoreError,
    rows,
};
use crate::budget::MemoryBudget;
use crate::protocol::Part;
use crate::task::Event;

/// The records of a larger row are stored as a file, so that no statement is larger than this.
const LARGEST_ROW: usize = 256 << 10;

/// How many of one append's files are written at once.
const FILES_AT_ONCE: usize = 8;

/// An existing object that an append reuses may be deleted meanwhile. The retry then writes a new one.
const ATTEMPTS_WITH_FILES: usize = 5;

/// The length of the store's id, in hex digits.
const STORE_ID_LENGTH: usize = 16;

/// A [`Store`] together with its files, the memory budget and this node's notices. Clones share their state.
#[derive(Clone)]
pub(crate) struct Storage(Arc<StorageState>);

pub(crate) struct StorageState {
    pub store: Arc<dyn Store>,
    pub files: Files,
    pub budget: MemoryBudget,
    pub notices: Notices,
    writes: Arc<WriteHealth>,
    secret: OnceCell<Vec<u8>>,
    id: OnceCell<String>,
}

#[derive(Default)]
struct WriteHealth {
    has_failed: AtomicBool,
}

impl Deref for Storage {
    type Target = StorageState;

    fn deref(&self) -> &StorageState {
        &self.0
    }
}

impl Storage {
    pub(crate) fn new(store: Arc<dyn Store>, buckets: Buckets) -> Self {
        let files = Files::new(store.clone(), buckets);
        Self(Arc::new(StorageState {
            store,
            files,
            budget: MemoryBudget::default(),
            notices: Notices::default(),
            writes: Arc::default(),
            secret: OnceCell::new(),
            id: OnceCell::new(),
        }))
    }

    /// Tells everyone who listens for the notice, on any node.
    pub(crate) async fn announce(&self, notice: Notice) {
        self.notices.deliver(&notice);
        if let Some(cluster) = self.store.cluster() {
            cluster.broadcast(notice).await;
        }
    }

    /// Writes the files that the events refer to, and then the append.
    pub(crate) async fn append(&self, append: Append) -> Result<()> {
        let has_files =
            append.events.iter().flat_map(Event::parts).any(|part| part.as_stored_file().is_some());
        self.writes.note(match has_files || append.row.bytes.len() > LARGEST_ROW {
            // Boxed, so that the rare path does not add to the size of every append's future.
            true => Box::pin(self.append_with_files(append)).await,
            false => self.store.append(append).await,
        })
    }

    pub(crate) fn extend(&self, increment: Arc<Increment>, done: impl FnOnce(Result<()>) + Send + 'static) {
        // Clone only this. The callback runs in the store's writer, which must never hold the last reference to the
        // store.
        let writes = self.writes.clone();
        self.store.extend(increment, Completion::new(move |result| done(writes.note(result))));
    }

    pub(crate) async fn erase(&self, selection: Selection, limit: usize) -> Result<Vec<Head>> {
        self.writes.note(self.store.erase(selection, limit).await)
    }

    /// Removes the rest of the erased tasks' logs, and the files that no task has.
    pub(crate) async fn finish_erasing(&self) -> Result<()> {
        while self.store.finish_erasing().await? {}
        self.files.remove_unused().await
    }

    /// Fails while writes are failing. A gateway that is not ready gets no requests, so this makes a test write to
    /// notice recovery.
    pub(crate) async fn check_writes(&self) -> Result<()> {
        if self.writes.has_failed.load(Relaxed) {
            self.store.put_document(DocumentKind::Probe, "", vec![0; LARGEST_ROW]).await?;
            self.store.put_document(DocumentKind::Probe, "", Vec::new()).await?;
            self.writes.has_failed.store(false, Relaxed);
        }
        Ok(())
    }

    /// Random bytes that all gateways of this store share. They are made when they are first needed.
    pub(crate) async fn secret(&self) -> Result<&[u8]> {
        let load = async || {
            if let Some(secret) = self.store.document(DocumentKind::Secret, "").await? {
                return Ok(secret);
            }
            let mut new = vec![0; 32];
            aws_lc_rs::rand::fill(&mut new).expect("the system has a source of randomness");
            self.store.add_document(DocumentKind::Secret, "", new).await
        };
        Ok(self.secret.get_or_try_init(load).await?)
    }

    /// A public name for this store, which all of its gateways and copies share.
    pub(crate) async fn id(&self) -> Result<&str> {
        if let Some(id) = self.id.get() {
            return Ok(id);
        }
        let derive = async || {
            let digest = blake3::Hasher::new_derive_key("a2a-gateway store id")
                .update(self.secret().await?)
                .finalize();
            Ok::<_, StoreError>(digest.to_hex()[..STORE_ID_LENGTH].to_owned())
        };
        // Boxed, so that this rare path does not add to the size of every call's future.
        Ok(Box::pin(self.id.get_or_try_init(derive)).await?)
    }

    async fn append_with_files(&self, mut append: Append) -> Result<()> {
        let parts = append.events.iter().flat_map(Event::parts);
        let mut files: Vec<_> =
            parts.filter_map(Part::as_stored_file).map(|file| (file.clone(), FileLocation::Chosen)).collect();
        if append.row.bytes.len() > LARGEST_ROW {
            let (row, records) = rows::move_to_file(append.row.bytes)?;
            append.row.bytes = row;
            files.push((records, FileLocation::Store));
        }
        let mut distinct = files.clone();
        distinct.sort_by_key(|(file, _)| (file.digest, file.unsaved().is_none()));
        distinct.dedup_by_key(|(file, _)| file.digest);
        let owner = append.head.owner.clone();
        for _ in 0..ATTEMPTS_WITH_FILES {
            let saves: Vec<_> =
                distinct.iter().map(|(file, location)| self.files.save(&owner, file, *location)).collect();
            let saved: Vec<_> = stream::iter(saves).buffer_unordered(FILES_AT_ONCE).try_collect().await?;
            append.files = saved.iter().map(|saved| saved.attachment).collect();
            match self.store.append(append.clone()).await {
                Err(StoreError::ObjectGone) => self.files.give_up(saved).await,
                Ok(()) => {
                    files.iter().for_each(|(file, _)| self.files.note_stored(file));
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
        }
        Err(StoreError::ObjectGone)
    }
}

impl WriteHealth {
    fn note<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(StoreError::Unavailable(_)) = result {
            self.has_failed.store(true, Relaxed);
        }
        result
    }
}
