//! The records of consecutive events, before they are given a header and become a row.

use bytes::Bytes;

use super::header::{Header, Records, damaged};
use crate::store::Result;
use crate::task::Position;

#[derive(Clone, Debug)]
pub(crate) struct RecordRun {
    /// It has the events after this position, up to `end`.
    pub after: Position,
    pub end: Position,
    /// The position after which a reader must start, to have everything that its differences refer to.
    pub(super) base: Position,
    pub(super) has_only_artifacts: bool,
    pub(super) is_encrypted: bool,
    pub(super) records: Vec<u8>,
}

impl RecordRun {
    pub(in crate::store) fn empty_at(position: Position) -> Self {
        Self {
            after: position,
            end: position,
            base: position,
            has_only_artifacts: true,
            is_encrypted: false,
            records: Vec::new(),
        }
    }

    /// The inverse of [`to_row`](Self::to_row).
    pub(in crate::store) fn of_row(row: Bytes, end: Position) -> Result<Self> {
        let Some((header, Records::Here(records))) = Header::read(row)? else { return Err(damaged()) };
        let (after, base) = header.positions(end)?;
        let Header { has_only_artifacts, is_encrypted, .. } = header;
        Ok(Self { after, end, base, has_only_artifacts, is_encrypted, records: records.into() })
    }

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.after == self.end
    }

    pub(in crate::store) fn size(&self) -> usize {
        self.records.len()
    }

    /// Appends `next`, which must begin where this ends and come from the same gateway.
    pub(in crate::store) fn add(&mut self, next: &Self) {
        (self.end, self.base) = (next.end, self.base.min(next.base));
        self.has_only_artifacts &= next.has_only_artifacts;
        self.is_encrypted = next.is_encrypted;
        self.records.extend_from_slice(&next.records);
    }

    pub(in crate::store) fn to_row(&self) -> Vec<u8> {
        let mut row = Vec::with_capacity(self.records.len() + 16);
        let (events, look_back) = (self.end - self.after, self.after - self.base);
        Header {
            events,
            look_back,
            has_only_artifacts: self.has_only_artifacts,
            is_encrypted: self.is_encrypted,
        }
        .write(&mut row);
        row.extend_from_slice(&self.records);
        row
    }
}
