//! A piece of a file is read, and encrypted, a block at a time. No I/O.

use std::ops::Range;

use bytes::Bytes;

use crate::store::keys::{ENCRYPTION_OVERHEAD, Keys};
use crate::store::{Object, ObjectId, Result, StoreError};

/// Bytes in each piece of an object but its last. They are part of the store's format.
const PIECE_IN_STORE: usize = 256 << 10;
const PIECE_IN_BUCKET: usize = 4 << 20;

/// The size of a block, and so the most that a reader holds at once. It divides the size of a piece in a bucket,
/// and is part of the format too.
pub(crate) const READ_AT_ONCE: usize = 1 << 20;

/// Where some bytes of a file are stored.
pub(super) struct Block {
    pub piece: u32,
    /// What has to be read of the piece.
    pub stored: Range<usize>,
    /// For an encrypted block: its encryption subject, and which of its decrypted bytes are wanted.
    encrypted: Option<(Vec<u8>, Range<usize>)>,
}

impl Object {
    pub(super) fn piece_size(&self) -> usize {
        if self.bucket.is_some() { PIECE_IN_BUCKET } else { PIECE_IN_STORE }
    }

    /// The blocks that hold `range` of a file of `size` bytes.
    pub(super) fn blocks(&self, size: usize, range: Range<usize>) -> impl Iterator<Item = Block> + use<> {
        let (&Self { id, is_encrypted, .. }, piece_size, step) = (self, self.piece_size(), self.block_size());
        (range.start / step * step..range.end).step_by(step).map(move |start| {
            let (piece, offset) = ((start / piece_size) as u32, start % piece_size);
            let wanted = start.max(range.start) - start..(start + step).min(range.end) - start;
            if !is_encrypted {
                return Block { piece, stored: offset + wanted.start..offset + wanted.end, encrypted: None };
            }
            let first = offset / step * (step + ENCRYPTION_OVERHEAD);
            let stored = first..first + step.min(size.saturating_sub(start)) + ENCRYPTION_OVERHEAD;
            Block { piece, stored, encrypted: Some((subject(id, start), wanted)) }
        })
    }

    pub(super) fn encrypt_piece(&self, keys: &Keys, number: u32, piece: &[u8]) -> Bytes {
        let (step, start) = (self.block_size(), number as usize * self.piece_size());
        let mut encrypted =
            Vec::with_capacity(piece.len() + piece.len().div_ceil(step) * ENCRYPTION_OVERHEAD);
        for (index, block) in piece.chunks(step).enumerate() {
            keys.encrypt_into(&mut encrypted, &subject(self.id, start + index * step), &[], block);
        }
        encrypted.into()
    }

    fn block_size(&self) -> usize {
        self.piece_size().min(READ_AT_ONCE)
    }
}

impl Block {
    /// The wanted bytes, from the `stored` ones.
    pub(super) fn content(self, keys: Option<&Keys>, stored: Bytes) -> Result<Bytes> {
        let Some((subject, wanted)) = self.encrypted else { return Ok(stored) };
        let plain =
            keys.and_then(|keys| keys.decrypt(&subject, &stored)).filter(|plain| plain.len() >= wanted.end);
        Ok(Bytes::from(plain.ok_or_else(StoreError::no_key)?).slice(wanted))
    }
}

/// Binds a block to its object and offset, so that it cannot be swapped for another.
fn subject(object: ObjectId, start: usize) -> Vec<u8> {
    [&object.as_bytes()[..], &(start as u64).to_le_bytes()].concat()
}
