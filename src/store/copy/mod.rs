//! Copies a whole store into an empty one, of any kind, and reads the copy back to verify it.

mod outcome;
mod task;

use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;
use uuid::Uuid;

use super::open::open_as_it_is;
use super::postgres::Postgres;
use super::{
    Buckets, Counts, DocumentKind, Encryption, LetterFilter, LetterId, Location, OpenError, SearchQuery,
    Storage, Store, sqlite,
};
use crate::task::{Millis, TaskId};
pub(crate) use outcome::Copied;
use outcome::Result;

/// Tasks that are copied at once, so that they share commits and round trips.
const TASKS_AT_ONCE: usize = 128;

const ENTRIES_AT_ONCE: usize = 32;

const COPY_PAGE_SIZE: usize = 4096;

pub(crate) struct Copy {
    source: Location,
    from: Storage,
    to: Storage,
    /// How many tasks there were at the start.
    pub tasks: u64,
    _snapshot: Option<TempDir>,
}

impl Copy {
    /// Nothing in the source is changed. The target's files go into the chosen bucket, or else into the target itself.
    /// All of the target is encrypted with the first key, if there is one.
    pub(crate) async fn prepare(
        from: &Location,
        to: &Location,
        buckets: Buckets,
        encryption: &Encryption,
    ) -> Result<Self> {
        let is_taken = match to {
            Location::Memory => return Err("the target must be a file or a postgres:// URL".into()),
            Location::File(path) => sqlite::has_tasks(path).map_err(|cause| OpenError::new(to, cause))?,
            Location::Postgres(address) => {
                Postgres::has_tasks(address).await.map_err(|cause| OpenError::new(to, cause))?
            }
        };
        if is_taken {
            return Err(format!("the target {to} holds tasks already; it was left untouched").into());
        }
        // A running gateway would run a retry again if its key had not been copied yet. For SQLite, the file's lock
        // prevents this.
        if let Location::Postgres(address) = to
            && Postgres::has_gateways(address).await.map_err(|cause| OpenError::new(to, cause))?
        {
            return Err(format!("a gateway is running on the target {to}; stop it first").into());
        }
        let (source, _snapshot) = open_source(from, to).await.map_err(|cause| OpenError::new(from, cause))?;
        if source.document(DocumentKind::UnfinishedCopy, "").await?.is_some_and(|mark| !mark.is_empty()) {
            return Err(format!("the source {from} is itself a copy that has not finished").into());
        }
        let source = encryption.for_reading(source).await.map_err(|cause| OpenError::new(from, cause))?;
        let everything =
            SearchQuery { agent: None, state: None, below: (Millis::MAX, TaskId(Uuid::max())), limit: 0 };
        let tasks = source.search(everything).await?.total;
        let target = encryption.for_writing(open_as_it_is(to).await?).await;
        let to = Storage::new(target.map_err(|cause| OpenError::new(to, cause))?, buckets);
        Ok(Self {
            source: from.clone(),
            from: Storage::new(source, Default::default()),
            to,
            tasks,
            _snapshot,
        })
    }

    /// No gateway opens the target until this has succeeded. `on_task` is called after each task.
    pub(crate) async fn run(self, on_task: impl Fn()) -> Result<Copied> {
        let (from, to, mut copied) = (&*self.from.store, &*self.to.store, Copied::default());
        to.put_document(DocumentKind::UnfinishedCopy, "", b"unfinished".to_vec()).await?;
        // Read the cascades before the tasks too, since a running gateway may finish one after its tasks were
        // copied.
        let cascades = from.trees().cascades().await?;
        let mut after = TaskId(Uuid::nil());
        while let ids @ [.., last] = &from.task_ids(after, COPY_PAGE_SIZE).await?[..] {
            after = *last;
            let mut tasks = stream::iter(ids)
                .map(|id| task::copy(&self.from, &self.to, *id, async || self.still_has(*id).await))
                .buffer_unordered(TASKS_AT_ONCE);
            while let Some(task) = tasks.try_next().await? {
                copied.add(&task);
                on_task();
            }
        }
        copied.dead_letters = copy_letters(from, to).await?;
        for cascade in cascades.into_iter().chain(from.trees().cascades().await?) {
            to.trees().import_cascade(&cascade).await?;
        }
        for kind in [DocumentKind::Card, DocumentKind::Retention, DocumentKind::Secret] {
            for (name, content) in from.documents(kind).await? {
                to.put_document(kind, &name, content).await?;
            }
        }
        copy_entries(from, to).await?;
        copy_counts(from.counts(), to.counts()).await?;
        self.to.finish_erasing().await?;
        to.put_document(DocumentKind::UnfinishedCopy, "", Vec::new()).await?;
        if let Some(cluster) = to.cluster() {
            // Leave, so that the first gateway can take over the open tasks at once.
            cluster.leave().await?;
        }
        Ok(copied)
    }

    /// Whether the live source, as opposed to its snapshot, still has the task.
    async fn still_has(&self, task: TaskId) -> Result<bool> {
        match &self.source {
            Location::File(path) => Ok(sqlite::has_task(path, task)?),
            _ => Ok(self.from.store.head(task).await?.is_some()),
        }
    }
}

/// A file is read from a snapshot, which is consistent even while a gateway writes, and may be upgraded freely.
async fn open_source(from: &Location, to: &Location) -> Result<(Arc<dyn Store>, Option<TempDir>)> {
    match from {
        Location::Memory => Err("it must be a file or a postgres:// URL".into()),
        Location::Postgres(address) => Ok((Arc::new(Postgres::open_to_read(address).await?), None)),
        Location::File(path) => {
            // Put the snapshot beside a store file, since the system's temporary folder may be small or in memory.
            let beside = if let Location::File(target) = to { target } else { path };
            let folder = beside.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let folder = builder.prefix("a2a-gateway-snapshot-").tempdir_in(folder)?;
            let (path, snapshot) = (path.clone(), folder.path().join("store.db"));
            let open =
                move || sqlite::snapshot(&path, &snapshot).and_then(|()| sqlite::Sqlite::open(&snapshot));
            Ok((Arc::new(tokio::task::spawn_blocking(open).await??), Some(folder)))
        }
    }
}

/// Copies the registry in the order of its changes. An entry that changes meanwhile appears again, and is replaced.
async fn copy_entries(from: &dyn Store, to: &dyn Store) -> Result<()> {
    let mut after = 0;
    while let changes @ [.., (last, _)] = &from.entries().changes(after, COPY_PAGE_SIZE).await?[..] {
        after = *last;
        for of_one_kind in changes.chunk_by(|(_, a), (_, b)| a.kind == b.kind) {
            // Only the order between kinds matters, so these can share commits.
            let puts: Vec<_> =
                of_one_kind.iter().map(|(_, entry)| to.entries().put(entry.clone(), None)).collect();
            stream::iter(puts).buffer_unordered(ENTRIES_AT_ONCE).try_collect::<Vec<_>>().await?;
        }
    }
    Ok(())
}

async fn copy_counts(from: &dyn Counts, to: &dyn Counts) -> Result<()> {
    let mut after = Uuid::nil();
    while let rows @ [.., last] = &from.usage_rows(after, COPY_PAGE_SIZE).await?[..] {
        after = last.key();
        to.add_usage(Uuid::new_v4(), rows.to_vec()).await?;
    }
    let takes: Vec<_> =
        from.counters().await?.into_iter().map(|(counter, used)| to.take(counter, used, i64::MAX)).collect();
    stream::iter(takes).buffer_unordered(ENTRIES_AT_ONCE).try_collect::<Vec<_>>().await?;
    Ok(())
}

async fn copy_letters(from: &dyn Store, to: &dyn Store) -> Result<usize> {
    let (mut below, mut count) = (LetterId::MAX, 0);
    while let letters @ [.., last] =
        &from.dead_letters().page(LetterFilter::default(), below, COPY_PAGE_SIZE).await?[..]
    {
        below = last.id;
        for letter in letters {
            // A running gateway may have made the task after the tasks were copied.
            if to.head(letter.task).await?.is_some() {
                to.dead_letters().import(letter.clone()).await?;
                if to.dead_letters().letter(letter.id).await?.as_ref() != Some(letter) {
                    return Err(
                        format!("the copy of dead letter {} differs from the original", letter.id).into()
                    );
                }
                count += 1;
            }
        }
    }
    Ok(count)
}
