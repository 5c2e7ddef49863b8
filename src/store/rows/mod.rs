//! How a task's events become the rows that a store keeps. No I/O.
//!
//! A row is a [header](header) followed by one record for each event. An artifact, a status or a message is written
//! as a [difference](slots) from the previous one of its kind. So a token takes its text and two bytes, and a text
//! that repeats the previous one takes only what is new. A token that comes as a status with its own message id
//! takes about 35 bytes, of which 16 are the UUID. Small rows are later [replaced by one](encoder) with the same
//! records. The records of a row over 256 KiB are stored as a file, always in the store and never in a bucket.
//!
//! Format 1 wrote a row as two CBOR arrays. Those are still read, so an upgrade rewrites no log.

pub(super) mod cbor;
mod decoder;
mod encoder;
pub(super) mod frames;
mod header;
mod run;
mod slots;
#[cfg(test)]
mod tests;

pub(super) use decoder::{Opening, RowDecoder};
pub(super) use encoder::LARGEST_MERGED;
pub(crate) use encoder::RowEncoder;
pub(super) use header::move_to_file;
pub(crate) use run::RecordRun;

use crate::task::Summary;

/// `None` if it cannot be decoded. That is not an error, since a summary only repeats what is in the log.
pub(crate) fn read_summary(bytes: &[u8]) -> Option<Summary> {
    cbor::decode(bytes).ok()
}
