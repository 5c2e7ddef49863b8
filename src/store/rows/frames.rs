//! Encrypts the records of a row, and leaves its header readable.
//!
//! The records become one *frame*, after its length. A store joins increments without a key, so a row may have several.

use bytes::Bytes;
use prost::encoding::encode_varint;

use super::header::{Header, Records, read_field};
use super::run::RecordRun;
use crate::store::keys::{ENCRYPTION_OVERHEAD, Keys};
use crate::store::{Result, StoreError};
use crate::task::{Position, TaskId};

/// `end` is the position of the row's last event. A row that only names a file has no content of its own.
pub(in crate::store) fn encrypt_row(keys: &Keys, task: TaskId, end: Position, row: Bytes) -> Result<Bytes> {
    let Some((header, Records::Here(records))) = Header::read(row.clone())? else { return Ok(row) };
    let mut encrypted = Vec::with_capacity(row.len() + 2 * ENCRYPTION_OVERHEAD);
    Header { is_encrypted: true, ..header }.write(&mut encrypted);
    add_frame(&mut encrypted, keys, task, end, &records);
    Ok(encrypted.into())
}

pub(in crate::store) fn encrypt_run(keys: &Keys, task: TaskId, run: &RecordRun) -> RecordRun {
    let mut records = Vec::with_capacity(run.size() + 2 * ENCRYPTION_OVERHEAD);
    add_frame(&mut records, keys, task, run.end, &run.records);
    RecordRun { is_encrypted: true, records, ..*run }
}

/// A row from before the store was encrypted stays as it is.
pub(in crate::store) fn decrypt_row(keys: &Keys, task: TaskId, row: Bytes) -> Result<Bytes> {
    let Some((header @ Header { is_encrypted: true, .. }, Records::Here(frames))) =
        Header::read(row.clone())?
    else {
        return Ok(row);
    };
    let (mut plain, mut frames) = (Vec::with_capacity(row.len()), &frames[..]);
    Header { is_encrypted: false, ..header }.write(&mut plain);
    while !frames.is_empty() {
        plain.extend(
            keys.decrypt(task.0.as_bytes(), read_field(&mut frames)?).ok_or_else(StoreError::no_key)?,
        );
    }
    Ok(plain.into())
}

/// The position goes into the nonce, so that equal tokens encrypt differently.
fn add_frame(out: &mut Vec<u8>, keys: &Keys, task: TaskId, end: Position, records: &[u8]) {
    encode_varint((records.len() + ENCRYPTION_OVERHEAD) as u64, out);
    keys.encrypt_into(out, task.0.as_bytes(), &end.to_le_bytes(), records);
}
