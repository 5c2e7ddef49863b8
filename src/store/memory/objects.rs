//! Objects, and the pieces of those that are not in a bucket.

use std::collections::HashMap;
use std::ops::Bound;

use async_trait::async_trait;
use bytes::Bytes;

use super::tables::LiveObject;
use super::{Memory, MemoryState};
use crate::protocol::FileDigest;
use crate::store::*;
use crate::task::TaskId;

#[async_trait]
impl Objects for Memory {
    async fn find(&self, key: FileKey) -> Result<Option<Object>> {
        let table = &self.state.lock().objects;
        Ok(table.by_key.get(&key).map(|id| table.live[id].object.clone()))
    }

    async fn record(&self, object: Object) -> Result<()> {
        let table = &mut self.state.lock().objects;
        if table.unused.contains_key(&object.id) {
            return Err(StoreError::ObjectGone);
        }
        let new = || {
            table.unfinished.insert(object.id);
            LiveObject { object: object.clone(), key: None, tasks: 0, pieces: HashMap::new() }
        };
        table.live.entry(object.id).or_insert_with(new).object.pieces = object.pieces;
        Ok(())
    }

    async fn extend(&self, id: ObjectId, pieces: u32) -> Result<()> {
        self.state.lock().objects.live.get_mut(&id).ok_or(StoreError::ObjectGone)?.object.pieces = pieces;
        Ok(())
    }

    async fn put_piece(&self, id: ObjectId, number: u32, bytes: Bytes) -> Result<()> {
        let mut state = self.state.lock();
        let slack = state.capacity / 4;
        state.make_room(None, bytes.len(), slack)?;
        // A copy, since the piece may be a slice of something much larger.
        let piece = Bytes::copy_from_slice(&bytes);
        let old = state.objects.live.get_mut(&id).ok_or(StoreError::ObjectGone)?.pieces.insert(number, piece);
        state.weight = state.weight + bytes.len() - old.map_or(0, |old| old.len());
        Ok(())
    }

    async fn piece(&self, id: ObjectId, number: u32) -> Result<Option<Bytes>> {
        Ok(self.state.lock().objects.live.get(&id).and_then(|live| live.pieces.get(&number).cloned()))
    }

    async fn attach(&self, task: TaskId, file: Attachment) -> Result<()> {
        let mut state = self.state.lock();
        state.tasks.get(&task).ok_or(StoreError::Fenced)?;
        state.check_objects(&[file])?;
        state.attach(task, file);
        Ok(())
    }

    async fn of_task(&self, task: TaskId, digest: FileDigest) -> Result<Option<Object>> {
        let state = self.state.lock();
        let id = state.tasks.get(&task).and_then(|stored| stored.files.get(&digest));
        Ok(id.map(|id| state.objects.live[id].object.clone()))
    }

    async fn unfinished(&self) -> Result<Vec<ObjectId>> {
        Ok(self.state.lock().objects.unfinished.iter().copied().collect())
    }

    async fn abandon(&self, id: ObjectId) -> Result<()> {
        let mut state = self.state.lock();
        if state.objects.unfinished.remove(&id) {
            state.make_unused(id);
        }
        Ok(())
    }

    async fn unused(&self, after: ObjectId, limit: usize) -> Result<Vec<Object>> {
        let state = self.state.lock();
        let later = state.objects.unused.range((Bound::Excluded(after), Bound::Unbounded));
        Ok(later.take(limit).map(|(_, object)| object.clone()).collect())
    }

    async fn remove(&self, id: ObjectId) -> Result<bool> {
        self.state.lock().objects.unused.remove(&id);
        Ok(true)
    }
}

impl MemoryState {
    pub(super) fn check_objects(&self, files: &[Attachment]) -> Result<()> {
        let are_live = files.iter().all(|file| self.objects.live.contains_key(&file.object));
        if are_live { Ok(()) } else { Err(StoreError::ObjectGone) }
    }

    pub(super) fn attach(&mut self, task: TaskId, Attachment { digest, key, object }: Attachment) {
        if let (Some(stored), Some(live)) = (self.tasks.get_mut(&task), self.objects.live.get_mut(&object))
            && !stored.files.contains_key(&digest)
        {
            stored.files.insert(digest, object);
            (live.key, live.tasks) = (Some(key), live.tasks + 1);
            self.objects.by_key.insert(key, object);
            self.objects.unfinished.remove(&object);
        }
    }

    /// Notes that one of the object's tasks is gone.
    pub(super) fn detach(&mut self, id: ObjectId) {
        if let Some(live) = self.objects.live.get_mut(&id) {
            live.tasks -= 1;
            if live.tasks == 0 {
                self.make_unused(id);
            }
        }
    }

    /// Frees its pieces at once, since its task may have been evicted to free memory.
    fn make_unused(&mut self, id: ObjectId) {
        let Some(LiveObject { object, key, pieces, .. }) = self.objects.live.remove(&id) else { return };
        if let Some(key) = key.filter(|key| self.objects.by_key.get(key) == Some(&id)) {
            self.objects.by_key.remove(&key);
        }
        self.weight -= pieces.values().map(Bytes::len).sum::<usize>();
        self.objects.unused.insert(id, object);
    }
}
