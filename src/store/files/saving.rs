//! Lets tasks that bring the same file at the same time share one object.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::upload::Upload;
use crate::store::{FileKey, ObjectId};

#[derive(Default)]
pub(super) struct Saving(Mutex<HashMap<FileKey, Weak<OnceCell<Written>>>>);

pub(super) enum Written {
    Earlier(ObjectId),
    Now(Upload),
}

impl Saving {
    /// The cell for this key, which the first caller fills. It lives until the last caller has attached the file to
    /// its task.
    pub(super) fn join(&self, key: FileKey) -> Arc<OnceCell<Written>> {
        let mut cells = self.0.lock();
        if cells.len() == cells.capacity() {
            cells.retain(|_, cell| cell.strong_count() > 0);
        }
        let entry = cells.entry(key).or_default();
        let cell = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&cell);
        cell
    }

    pub(super) fn forget(&self, key: FileKey) {
        self.0.lock().remove(&key);
    }
}

impl Written {
    pub(super) fn object(&self) -> ObjectId {
        match self {
            Self::Earlier(id) => *id,
            Self::Now(upload) => upload.object.id,
        }
    }
}
