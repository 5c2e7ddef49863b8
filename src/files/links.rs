//! The links by which clients download files.

use std::time::Duration;

use base64_simd::URL_SAFE_NO_PAD;
use uuid::Uuid;

use crate::protocol::FileDigest;
use crate::store::{Result, Storage};
use crate::task::{Millis, Position, TaskId};

/// How long a link is valid. Reading the task again gives a new one.
const LINK_LIFETIME: Duration = Duration::from_secs(3600);

/// Identifies one file of a task as of one position. A later event may replace the file, but this id still means
/// the old one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileId {
    pub task: TaskId,
    pub(super) position: Position,
    /// Derived from the file's [digest](super::chunks::digest).
    pub(super) digest: [u8; 16],
}

/// The key that signs links. It is derived from the store's secret, so all nodes have the same one.
pub(crate) struct LinkKey([u8; 32]);

impl FileId {
    pub(super) fn new(task: TaskId, position: Position, digest: &FileDigest) -> Self {
        // Include the task, so that the same file in two tasks does not get the same mask.
        let digest = blake3::Hasher::new().update(task.0.as_bytes()).update(digest).finalize();
        Self { task, position, digest: std::array::from_fn(|index| digest.as_bytes()[index]) }
    }
}

impl LinkKey {
    pub(crate) async fn of(storage: &Storage) -> Result<Self> {
        storage.secret().await.map(|secret| Self(blake3::derive_key("a2a-gateway links to files", secret)))
    }

    /// `base_url` is the agent's address on the gateway.
    pub(super) fn link(&self, base_url: &str, file: FileId, now: Millis) -> String {
        let rest = [&file.position.to_be_bytes()[..], &file.digest].concat();
        let task = self.mask(file.task.0.into_bytes(), &rest);
        let id = URL_SAFE_NO_PAD.encode_to_string([&task[..], &rest].concat());
        let expires = now / 1000 + LINK_LIFETIME.as_secs() as i64;
        format!("{base_url}/files/{id}?expires={expires}&signature={}", self.signature(&id, expires))
    }

    pub(crate) fn read_id(&self, id: &str) -> Option<FileId> {
        let bytes = URL_SAFE_NO_PAD.decode_to_vec(id).ok()?;
        let (task, rest) = bytes.split_first_chunk()?;
        let (position, digest) = rest.split_first_chunk()?;
        let task = TaskId(Uuid::from_bytes(self.mask(*task, rest)));
        Some(FileId { task, position: Position::from_be_bytes(*position), digest: digest.try_into().ok()? })
    }

    pub(crate) fn is_valid(&self, id: &str, expires: &str, signature: &str, now: Millis) -> bool {
        let Ok(expires) = expires.parse::<i64>() else { return false };
        // Hashes are compared in constant time.
        blake3::Hash::from_hex(signature).is_ok_and(|it| it == self.signature(id, expires))
            && now / 1000 < expires
    }

    fn signature(&self, id: &str, expires: i64) -> blake3::Hash {
        blake3::keyed_hash(&self.0, format!("signature {expires} {id}").as_bytes())
    }

    /// XORs a task's id with a keyed hash, which hides it or reveals it again. A link must not show the id, because
    /// anyone who knows it can read an anonymous caller's task.
    fn mask(&self, task: [u8; 16], rest: &[u8]) -> [u8; 16] {
        let mask = blake3::Hasher::new_keyed(&self.0).update(b"mask ").update(rest).finalize();
        std::array::from_fn(|index| task[index] ^ mask.as_bytes()[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_holds_for_an_hour_and_only_as_it_was_made() {
        let (key, file) = (LinkKey([1; 32]), FileId::new(TaskId::new(), 7, &[2; 32]));
        let link = url::Url::parse(&key.link("http://gateway/a", file, 5000)).unwrap();
        let id = link.path().strip_prefix("/a/files/").unwrap();
        let [expires, signature] = &link.query_pairs().map(|(_, value)| value).collect::<Vec<_>>()[..] else {
            panic!()
        };
        assert_eq!(key.read_id(id), Some(file));
        assert_ne!(&URL_SAFE_NO_PAD.decode_to_vec(id).unwrap()[..16], file.task.0.as_bytes());

        assert!(key.is_valid(id, expires, signature, 3_604_999));
        assert!(!key.is_valid(id, expires, signature, 3_605_000));
        assert!(!key.is_valid(id, "9999", signature, 5000));
        assert!(!key.is_valid(&id[1..], expires, signature, 5000));
        assert!(!LinkKey([2; 32]).is_valid(id, expires, signature, 5000));
    }
}
