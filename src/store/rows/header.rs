//! A row's header, which comes before its records.

use bytes::{Buf, Bytes};
use prost::encoding::{decode_varint, encode_varint};

use crate::protocol::{FileDigest, StoredFile};
use crate::store::{Result, StoreError};
use crate::task::Position;

/// The bits of a row's first byte. A row of format 1 begins with a CBOR array, which sets the highest.
const FORMAT_1: u8 = 0x80;
const IN_FILE: u8 = 1;
const ONLY_ARTIFACTS: u8 = 2;
const ENCRYPTED: u8 = 4;

#[derive(Clone, Copy)]
pub(in crate::store) struct Header {
    pub events: Position,
    /// How many events before the row a reader must start, to have everything that its differences refer to.
    pub look_back: Position,
    pub has_only_artifacts: bool,
    /// Whether the records are in [encrypted frames](super::frames).
    pub is_encrypted: bool,
}

pub(in crate::store) enum Records {
    Here(Bytes),
    InFile(StoredFile),
}

impl Header {
    pub(super) fn write(self, out: &mut Vec<u8>) {
        let flag = |is_set, bit| if is_set { bit } else { 0 };
        out.push(flag(self.has_only_artifacts, ONLY_ARTIFACTS) | flag(self.is_encrypted, ENCRYPTED));
        encode_varint(self.events, out);
        encode_varint(self.look_back, out);
    }

    /// For a row that ends at `end`: the position before its first event, and the position after which a reader
    /// must start.
    pub(super) fn positions(self, end: Position) -> Result<(Position, Position)> {
        let after = end.checked_sub(self.events).ok_or_else(damaged)?;
        Ok((after, after.checked_sub(self.look_back).ok_or_else(damaged)?))
    }

    /// `None` for a row of format 1.
    pub(in crate::store) fn read(mut row: Bytes) -> Result<Option<(Self, Records)>> {
        let flags = row.try_get_u8().map_err(|_| damaged())?;
        if flags & FORMAT_1 != 0 {
            return Ok(None);
        }
        let (events, look_back) = (number(&mut row)?, number(&mut row)?);
        let header = Self {
            events,
            look_back,
            has_only_artifacts: flags & ONLY_ARTIFACTS != 0,
            is_encrypted: flags & ENCRYPTED != 0,
        };
        if flags & IN_FILE == 0 {
            return Ok(Some((header, Records::Here(row))));
        }
        let size = number(&mut row)? as usize;
        let digest = FileDigest::try_from(&row[..]).map_err(|_| damaged())?;
        Ok(Some((header, Records::InFile(StoredFile::saved(digest, size, None)))))
    }
}

/// Moves a row's records to a file. Returns a small row that refers to the file, and the file.
pub(in crate::store) fn move_to_file(row: Bytes) -> Result<(Bytes, StoredFile)> {
    let Some((header, Records::Here(records))) = Header::read(row)? else { return Err(damaged()) };
    let (mut small, file) = (Vec::new(), StoredFile::new(records));
    header.write(&mut small);
    small[0] |= IN_FILE;
    encode_varint(file.size as u64, &mut small);
    small.extend_from_slice(&file.digest);
    Ok((small.into(), file))
}

pub(super) fn number(bytes: &mut impl Buf) -> Result<u64> {
    decode_varint(bytes).map_err(|_| damaged())
}

/// Appends `bytes` after their length.
pub(super) fn write_field(out: &mut Vec<u8>, bytes: &[u8]) {
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

pub(super) fn read_field<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = number(bytes)? as usize;
    bytes.split_off(..length).ok_or_else(damaged)
}

pub(super) fn damaged() -> StoreError {
    StoreError::Damaged("a row cannot be decoded".into())
}
