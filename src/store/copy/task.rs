//! Copies one task. Its events are encoded anew, so a log of format 1 becomes as compact as any other.

use std::collections::HashSet;

use futures_util::TryStreamExt;

use super::{Copied, Result};
use crate::protocol::{Content, Part, StoredFile};
use crate::store::rows::{RowEncoder, cbor};
use crate::store::{Append, Claim, Detail, Head, Replaces, Selection, Storage, StoreError, StoredLog};
use crate::task::{Event, Fold, Position, TaskId};

/// About how much of a log one append has.
const APPEND_SIZE: usize = 1 << 20;

/// A running gateway may erase the task meanwhile, and delete its files. `exists` asks the store as it is now.
pub(super) async fn copy(
    from: &Storage,
    to: &Storage,
    task: TaskId,
    exists: impl AsyncFn() -> Result<bool>,
) -> Result<Copied> {
    let Some(head) = from.store.head(task).await? else {
        return Ok(Copied { erased: 1, ..Copied::default() });
    };
    match copy_and_verify(from, to, &head).await {
        Err(_) if !exists().await? => {
            to.erase(Selection::Task(task), 1).await?;
            Ok(Copied { erased: 1, ..Copied::default() })
        }
        outcome => outcome.map_err(|error| format!("task {task}: {error}").into()),
    }
}

async fn copy_and_verify(from: &Storage, to: &Storage, head: &Head) -> Result<Copied> {
    let written = copy_log(from, to, head).await?;
    let mut webhooks = from.store.outbox().export(head.id).await?;
    for (cursor, status) in &mut webhooks {
        // A running gateway may have gone on since the head was read.
        cursor.delivered = cursor.delivered.min(head.position);
        to.store.outbox().import(cursor.clone(), *status).await?;
    }
    let (read, files) = read_back(to, head).await?;
    let has_webhooks = webhooks.is_empty() || to.store.outbox().export(head.id).await? == webhooks;
    if read != written || !has_webhooks || to.store.head(head.id).await?.as_ref() != Some(head) {
        return Err("its copy differs from the original".into());
    }
    let open_tasks = usize::from(!head.state.is_terminal());
    Ok(Copied { tasks: 1, open_tasks, webhooks: webhooks.len(), files, ..Copied::default() })
}

/// Returns a digest of the events.
async fn copy_log(from: &Storage, to: &Storage, head: &Head) -> Result<blake3::Hash> {
    let reservation = from.budget.reservation_for_work(&Default::default());
    let mut log = StoredLog::new(from, head.id, 0, Detail::Whole, reservation.clone());
    let (mut encoder, mut fold, mut digest) = (RowEncoder::new(0), Fold::default(), blake3::Hasher::new());
    let (mut events, mut size) = (Vec::new(), 0);
    while log.position() < head.position {
        let mut event = log.next().await?.ok_or("its log ends early")?;
        size += event.size().with_files();
        let has_fetched =
            event.parts().iter().filter_map(Part::as_stored_file).any(|file| file.source.is_some());
        if has_fetched && !events.is_empty() {
            // A fetched file can be attached only to a task that exists, so write the earlier events first.
            append(from, to, head, &mut encoder, &fold, std::mem::take(&mut events)).await?;
        }
        log.kept = fold.size().memory + size.min(crate::protocol::limits::MESSAGE_SIZE);
        reservation.resize(log.kept).await.map_err(StoreError::from)?;
        for part in event.parts_mut().into_iter().flatten() {
            bring_file(from, to, head, part).await?;
        }
        digest.update(&cbor::encode(&event, 256));
        fold.apply(&event);
        events.push(event);
        if size >= APPEND_SIZE || log.position() == head.position {
            append(from, to, head, &mut encoder, &fold, std::mem::take(&mut events)).await?;
            size = 0;
        }
    }
    Ok(digest.finalize())
}

/// Copies the part's file, or loads it so that the append writes it to the target.
async fn bring_file(from: &Storage, to: &Storage, head: &Head, part: &mut Part) -> Result<()> {
    let Some(file) = part.as_stored_file() else {
        part.set_file_aside();
        return Ok(());
    };
    let brought = match file.source {
        None => StoredFile::new(from.files.load(head.id, file).await?),
        // A fetched file may be too large for memory, so stream it.
        Some(_) => {
            to.files
                .save_stream(&head.owner, head.id, from.files.read(head.id, file, 0..file.size).await?)
                .await?
        }
    };
    if brought.digest != file.digest {
        return Err("one of its files is damaged".into());
    }
    if file.source.is_none() {
        part.content = Some(Content::from(brought));
    }
    Ok(())
}

async fn append(
    from: &Storage,
    to: &Storage,
    head: &Head,
    encoder: &mut RowEncoder,
    fold: &Fold,
    mut events: Vec<Event>,
) -> Result<()> {
    let (position, is_first) = (fold.position(), fold.position() == events.len() as Position);
    let run = encoder.records(&mut events);
    let row = encoder.row(&run, fold, position == head.position);
    let mut append = Append::new(Head { position, ..head.clone() }, events.into(), row);
    let key = if is_first { from.store.retry_key(head.id).await? } else { None };
    append.claim = key.map(|key| Claim { key, replaces: Replaces::Nothing });
    // Attempts at one message share a key, and they may be copied in any order.
    loop {
        match (to.append(append.clone()).await, key) {
            (Err(StoreError::Claimed(other)), Some(key)) => {
                let is_holder = from.store.claimed(key).await? == Some(head.id);
                append.claim = is_holder.then_some(Claim { key, replaces: Replaces::Attempt(other) });
            }
            (outcome, _) => return Ok(outcome?),
        }
    }
}

/// A digest of the copy's events, and how many files it has. Each of those is read and checked too.
async fn read_back(to: &Storage, head: &Head) -> Result<(blake3::Hash, usize)> {
    let mut log =
        StoredLog::new(to, head.id, 0, Detail::Whole, to.budget.reservation_for_work(&Default::default()));
    let (mut digest, mut files) = (blake3::Hasher::new(), HashSet::new());
    while log.position() < head.position {
        let event = log.next().await?.ok_or("its copy ends early")?;
        digest.update(&cbor::encode(&event, 256));
        for file in
            event.parts().iter().filter_map(Part::as_stored_file).filter(|file| files.insert(file.digest))
        {
            let (mut pieces, mut content) =
                (to.files.read(head.id, file, 0..file.size).await?, blake3::Hasher::new());
            while let Some(piece) = pieces.try_next().await? {
                content.update(&piece);
            }
            if content.finalize() != file.digest {
                return Err("the copy of one of its files differs from the original".into());
            }
        }
    }
    Ok((digest.finalize(), files.len()))
}
