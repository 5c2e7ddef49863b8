//! Finds the file that a link names, and streams its bytes.

use std::ops::Range;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::chunks;
use super::links::FileId;
use crate::budget::Reservation;
use crate::protocol::{Content, HasParts, Part};
use crate::store::{Detail, READ_AT_ONCE, Result, Storage, StoredLog};
use crate::task::{Fold, TaskId};

pub(crate) struct Download {
    storage: Storage,
    task: TaskId,
    /// Never empty.
    chunks: Vec<Part>,
    reservation: Reservation,
}

impl Download {
    /// `None` if the task has no such file. The caller must have checked that the requester may see the task.
    pub(crate) async fn find(
        storage: &Storage,
        id: FileId,
        reservation: Reservation,
    ) -> Result<Option<Self>> {
        let (mut log, mut fold) =
            (StoredLog::new(storage, id.task, 0, Detail::Whole, reservation.clone()), Fold::default());
        while fold.position() < id.position {
            let Some(event) = log.next().await? else { return Ok(None) };
            fold.apply(&event);
            log.kept = fold.size().memory;
        }
        let is_it = |chunks: &&[Part]| {
            chunks::size_of(&chunks[0]).is_some()
                && FileId::new(id.task, id.position, &chunks::digest(chunks)) == id
        };
        let chunks = fold.into_task(usize::MAX).part_lists().find_map(|(of, parts)| {
            chunks::split(parts, of).chain(parts.chunks(1)).find(is_it).map(<[Part]>::to_vec)
        });
        let Some(chunks) = chunks else { return Ok(None) };
        let in_memory =
            chunks.iter().filter(|chunk| chunk.as_stored_file().is_none()).filter_map(chunks::size_of);
        // A reservation counts four copies of its bytes, but a download's buffer is not copied, so reserve a
        // quarter.
        reservation.resize(in_memory.sum::<usize>() + READ_AT_ONCE / 4).await?;
        Ok(Some(Self { storage: storage.clone(), task: id.task, chunks, reservation }))
    }

    /// The part that has the file's name and media type.
    pub(crate) fn labels(&self) -> &Part {
        &self.chunks[0]
    }

    pub(crate) fn size(&self) -> usize {
        self.chunks.iter().filter_map(chunks::size_of).sum()
    }

    pub(crate) fn into_bytes(self, range: Range<usize>) -> BoxStream<'static, Result<Bytes>> {
        let Self { storage, task, chunks, reservation } = self;
        let mut start = 0;
        let overlap = move |chunk: Part| {
            let size = chunks::size_of(&chunk)?;
            let wanted = range.start.saturating_sub(start)..range.end.saturating_sub(start).min(size);
            start += size;
            (!wanted.is_empty()).then_some((chunk, wanted))
        };
        let read = move |(chunk, wanted): (Part, Range<usize>)| {
            let storage = storage.clone();
            async move {
                match (&chunk.content, chunk.as_stored_file()) {
                    (_, Some(file)) => storage.files.read(task, file, wanted).await,
                    (Some(Content::Raw(bytes)), _) => Ok(stream::iter([Ok(bytes.slice(wanted))]).boxed()),
                    _ => Ok(stream::empty().boxed()),
                }
            }
        };
        stream::iter(chunks.into_iter().filter_map(overlap))
            .then(read)
            .try_flatten()
            .inspect(move |_| _ = &reservation)
            .boxed()
    }
}
