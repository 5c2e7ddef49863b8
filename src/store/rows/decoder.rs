//! Reads rows back, one event at a time, since a small row may stand for very many or very long events.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};

use super::cbor;
use super::header::{Header, Records, damaged};
use super::slots::{MESSAGES, NO_SLOT, Record, Slot};
use crate::protocol::StoredFile;
use crate::store::{Detail, Result, Row, StoreError};
use crate::task::{ArtifactChange, Event, Position};

pub(in crate::store) struct RowDecoder {
    detail: Detail,
    /// The position of the last event that was returned. Events up to it are decoded only because later differences
    /// depend on them.
    position: Position,
    /// The slots reflect the events after `start`, up to `end`.
    start: Position,
    end: Position,
    slots: Vec<Option<Slot>>,
    unread: Unread,
}

/// What is left of the open row.
enum Unread {
    Records(Bytes),
    /// A row of format 1.
    Events(VecDeque<Event>),
    /// This many artifact events, whose content the reader does not want.
    Artifacts(Position),
}

pub(in crate::store) enum Opening {
    Done,
    /// The row depends on earlier ones, so rows must be read again from [`RowDecoder::reads_after`].
    GoBack,
    /// The row must be opened again, with the bytes of this file.
    NeedsFile(StoredFile),
}

impl RowDecoder {
    /// For the events after `position`.
    pub(in crate::store) fn new(position: Position, detail: Detail) -> Self {
        let unread = Unread::Artifacts(0);
        Self { detail, position, start: position, end: position, slots: Vec::new(), unread }
    }

    pub(in crate::store) fn position(&self) -> Position {
        self.position
    }

    /// The next row is the first that ends past this.
    pub(in crate::store) fn reads_after(&self) -> Position {
        self.end
    }

    /// The bytes that it holds between rows.
    pub(in crate::store) fn size(&self) -> usize {
        self.slots.iter().flatten().map(Slot::size).sum()
    }

    /// Starts on `row`. The previous row must have no more events.
    pub(in crate::store) fn open(&mut self, row: &Row, file: Option<Bytes>) -> Result<Opening> {
        let Some((header, records)) = Header::read(row.bytes.clone())? else {
            return self.open_format_1(row).map(|()| Opening::Done);
        };
        if header.is_encrypted {
            return Err(StoreError::no_key());
        }
        let (after, base) = header.positions(row.position)?;
        if after > self.end {
            return Err(damaged());
        }
        if self.detail == Detail::Outline && header.has_only_artifacts {
            self.end = self.end.max(self.position.min(row.position));
            self.unread = Unread::Artifacts(row.position - self.end);
            return Ok(Opening::Done);
        }
        if row.position > self.position && base < self.start {
            (self.start, self.end, self.slots) = (base, base, Vec::new());
            if base < after {
                return Ok(Opening::GoBack);
            }
        }
        let mut records = match (records, file) {
            (Records::Here(records), _) | (_, Some(records)) => records,
            (Records::InFile(file), None) => return Ok(Opening::NeedsFile(file)),
        };
        // Skip the records that were already read from rows that this one has replaced.
        let mut rest = &records[..];
        (after..self.end).try_for_each(|_| Record::read(&mut rest).map(drop))?;
        records.advance(records.len() - rest.len());
        self.unread = Unread::Records(records);
        Ok(Opening::Done)
    }

    /// The open row's next event.
    pub(in crate::store) fn next(&mut self) -> Result<Option<Event>> {
        let event = loop {
            let is_wanted = self.end == self.position;
            let event = match &mut self.unread {
                Unread::Records(records) if !records.is_empty() => {
                    let mut rest = &records[..];
                    let event = take(&mut self.slots, &Record::read(&mut rest)?, self.detail, is_wanted)?;
                    // An empty slice releases the row, which may be large.
                    *records = records.slice_ref(rest);
                    event
                }
                Unread::Events(events) if !events.is_empty() => events.pop_front().filter(|_| is_wanted),
                Unread::Artifacts(count @ 1..) => {
                    *count -= 1;
                    Some(Event::Artifact(Box::default()))
                }
                _ => {
                    self.unread = Unread::Artifacts(0);
                    return Ok(None);
                }
            };
            self.end += 1;
            if let Some(event) = event {
                break event;
            }
        };
        self.position += 1;
        Ok(Some(event))
    }

    /// A row of format 1 has its events with null in place of each artifact, and the artifacts separately.
    fn open_format_1(&mut self, row: &Row) -> Result<()> {
        let outline: Vec<Option<Event>> = cbor::decode(&row.bytes)?;
        let artifacts: Option<Vec<Box<ArtifactChange>>> =
            row.artifacts.as_deref().map(cbor::decode).transpose()?;
        let mut artifacts = artifacts.into_iter().flatten();
        let read = outline.len().checked_sub((row.position - self.end) as usize).ok_or_else(damaged)?;
        let fill = |event: Option<Event>| {
            event.unwrap_or_else(|| Event::Artifact(artifacts.next().unwrap_or_default()))
        };
        self.unread = Unread::Events(outline.into_iter().map(fill).skip(read).collect());
        Ok(())
    }
}

/// Applies the record to its slot, and returns its event if that `is_wanted`.
fn take(
    slots: &mut Vec<Option<Slot>>,
    record: &Record,
    detail: Detail,
    is_wanted: bool,
) -> Result<Option<Event>> {
    if record.slot() == NO_SLOT {
        return is_wanted.then(|| record.whole_event()).transpose();
    }
    if detail == Detail::Outline && record.slot() != MESSAGES {
        return Ok(is_wanted.then(|| Event::Artifact(Box::default())));
    }
    slots.resize_with(NO_SLOT.into(), || None);
    let slot = &mut slots[usize::from(record.slot())];
    *slot = Slot::after(slot.take(), record)?;
    is_wanted.then(|| slot.as_mut().ok_or_else(damaged)?.event()).transpose()
}
