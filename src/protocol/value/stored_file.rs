//! A file that a task refers to and does not contain.
//!
//! The generated `Part` has no member for one, so it is carried in a part's `data`. No JSON or protobuf decodes to
//! it, so neither a client nor an agent can forge one. Neither ever sees one.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) type FileDigest = [u8; 32];

/// Clones share their contents.
#[derive(Clone)]
pub(crate) struct StoredFile {
    pub digest: FileDigest,
    pub size: usize,
    /// For a fetched file, a hash of its URL.
    pub source: Option<u64>,
    /// Its bytes, until the store has them.
    unsaved: Arc<Mutex<Option<Bytes>>>,
}

/// The form in which a log stores it.
#[derive(Serialize, Deserialize)]
struct Reference {
    file: String,
    size: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source: Option<u64>,
}

impl StoredFile {
    pub(crate) fn new(bytes: Bytes) -> Self {
        let saved = Self::saved(blake3::hash(&bytes).into(), bytes.len(), None);
        Self { unsaved: Arc::new(Some(bytes).into()), ..saved }
    }

    pub(crate) fn saved(digest: FileDigest, size: usize, source: Option<u64>) -> Self {
        Self { digest, size, source, unsaved: Arc::default() }
    }

    pub(crate) fn unsaved(&self) -> Option<Bytes> {
        self.unsaved.lock().clone()
    }

    /// Takes the bytes once the store has them, which frees them in every clone.
    pub(crate) fn take_unsaved(&self) -> Option<Bytes> {
        self.unsaved.lock().take()
    }

    pub(super) fn to_reference(&self) -> Box<RawValue> {
        let file = blake3::Hash::from(self.digest).to_string();
        let reference = Reference { file, size: self.size, source: self.source };
        serde_json::value::to_raw_value(&reference).expect("it is a small object")
    }

    pub(super) fn from_reference(text: &str) -> Option<Self> {
        let Reference { file, size, source } = serde_json::from_str(text).ok()?;
        Some(Self::saved(blake3::Hash::from_hex(file).ok()?.into(), size, source))
    }
}
