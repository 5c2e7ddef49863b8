//! Puts a [`StoredFile`] into a part, and finds it there.

use std::sync::Arc;

use super::stored_file::StoredFile;
use super::{Forms, Json};
use crate::protocol::{Content, Part};

/// A raw part of at least this many bytes is stored as a file.
pub(crate) const SMALLEST_FILE: usize = 32 << 10;

impl From<StoredFile> for Content {
    fn from(file: StoredFile) -> Self {
        let forms = Forms { text: file.to_reference().into(), file: Some(file.into()), ..Forms::default() };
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
