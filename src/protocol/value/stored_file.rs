//! A file that a task refers to and does not contain.
//!
//! The generated `Part` has no member for one, so it is carried in a part's `data`. No JSON or protobuf decodes to
//! it, so neither a client nor an agent can forge one. Neither ever sees one.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Forms, Json};
use crate::protocol::{Content, Part};

/// A raw part of at least this many bytes is stored as a file.
pub(crate) const SMALLEST_FILE: usize = 32 << 10;

pub(crate) type Digest = [u8; 32];

/// Clones share their contents.
#[derive(Clone)]
pub(crate) struct StoredFile {
    pub digest: Digest,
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

    pub(crate) fn saved(digest: Digest, size: usize, source: Option<u64>) -> Self {
        Self { digest, size, source, unsaved: Arc::default() }
    }

    pub(crate) fn unsaved(&self) -> Option<Bytes> {
        self.unsaved.lock().clone()
    }

    /// Takes the bytes once the store has them, which frees them in every clone.
    pub(crate) fn take_unsaved(&self) -> Option<Bytes> {
        self.unsaved.lock().take()
    }

    pub(super) fn from_reference(text: &str) -> Option<Self> {
        let Reference { file, size, source } = serde_json::from_str(text).ok()?;
        Some(Self::saved(blake3::Hash::from_hex(file).ok()?.into(), size, source))
    }
}

impl From<StoredFile> for Content {
    fn from(file: StoredFile) -> Self {
        let (size, source) = (file.size, file.source);
        let reference = Reference { file: blake3::Hash::from(file.digest).to_string(), size, source };
        let text = serde_json::value::to_raw_value(&reference).expect("it is a small object");
        let forms = Forms { text: text.into(), file: Some(file.into()), ..Forms::default() };
        Self::Data(Json(Arc::new(forms)))
    }
}

impl Part {
    pub(crate) fn as_stored_file(&self) -> Option<&StoredFile> {
        match &self.content {
            Some(Content::Data(data)) => data.0.file.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn is_large_file(&self) -> bool {
        matches!(&self.content, Some(Content::Raw(bytes)) if bytes.len() >= SMALLEST_FILE)
    }

    /// Turns large raw content into a stored file.
    pub(crate) fn set_file_aside(&mut self) {
        if let Some(Content::Raw(bytes)) = self.content.as_ref().filter(|_| self.is_large_file()) {
            self.content = Some(StoredFile::new(bytes.clone()).into());
        }
    }

    /// Whether the two are equal, even if only one has been turned into a stored file.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let with_file_aside = |part: &Self| {
            let mut part = part.clone();
            part.set_file_aside();
            part
        };
        match self.is_large_file() == other.is_large_file() {
            true => self == other,
            false => with_file_aside(self) == with_file_aside(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_store_can_bring_one_back() {
        let raw = Part::from(Content::Raw(vec![7; SMALLEST_FILE].into()));
        let mut part = raw.clone();
        part.set_file_aside();
        assert!(part.is_same_as(&raw));
        let stored = cbor4ii::serde::to_vec(Vec::new(), &part).unwrap();
        assert_eq!(cbor4ii::serde::from_slice::<Part>(&stored).unwrap(), part);

        let json = serde_json::to_string(&part).unwrap().replace(r#""data":"#, "\"data\":\t");
        let from_json: Part = serde_json::from_str(&json).unwrap();
        let from_protobuf: Part = prost::Message::decode(&*prost::Message::encode_to_vec(&part)).unwrap();
        for forged in [from_json, from_protobuf] {
            let stored = cbor4ii::serde::to_vec(Vec::new(), &forged).unwrap();
            let read: Part = cbor4ii::serde::from_slice(&stored).unwrap();
            assert!(read.as_stored_file().is_none() && read != part);
        }
    }
}
