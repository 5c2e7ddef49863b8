//! The messages that a task has had, even those that have left its history. It tells what is new in a snapshot.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::protocol::Message;

/// An answer may come as one message for each token, so this holds only a hash of each id, and a length.
#[derive(Default)]
pub(crate) struct KnownMessages {
    /// The hash is held as bytes, which need no padding beside the length.
    lengths: HashMap<[u8; 8], u32>,
    hasher: RandomState,
}

impl KnownMessages {
    pub(crate) fn contains(&self, id: &str) -> bool {
        self.lengths.contains_key(&self.key(id))
    }

    /// Whether the message is known, and now has more than it had.
    pub(crate) fn has_grown(&self, message: &Message) -> bool {
        self.lengths.get(&self.key(&message.message_id)).is_some_and(|known| length(message) > *known)
    }

    pub(super) fn insert(&mut self, message: &Message) {
        self.lengths.insert(self.key(&message.message_id), length(message));
    }

    pub(super) fn add_piece(&mut self, piece: &Message) {
        let known = self.lengths.entry(self.key(&piece.message_id)).or_default();
        *known = known.saturating_add(length(piece));
    }

    fn key(&self, id: &str) -> [u8; 8] {
        self.hasher.hash_one(id).to_le_bytes()
    }
}

/// It does not depend on where the text is cut into parts.
fn length(message: &Message) -> u32 {
    let length: usize = message.parts.iter().map(|part| part.as_text().map_or(1, str::len)).sum();
    length.try_into().unwrap_or(u32::MAX)
}
