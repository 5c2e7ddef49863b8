//! Reads a task's stored events in order, within the memory budget.

use std::collections::VecDeque;

use super::rows::{Opening, RowDecoder};
use super::{Detail, Result, Row, Storage};
use crate::budget::Reservation;
use crate::task::{Event, Position, TaskId};

/// The most decoder state that a reader keeps at the end of the log, to decode later differences.
const KEPT_WHILE_WAITING: usize = 16 << 10;

pub(crate) struct StoredLog {
    storage: Storage,
    task: TaskId,
    detail: Detail,
    decoder: RowDecoder,
    rows: VecDeque<Row>,
    reservation: Reservation,
    /// The bytes that the caller keeps of what it has read. They are reserved together with the next row.
    pub kept: usize,
}

impl StoredLog {
    pub(crate) fn new(
        storage: &Storage,
        task: TaskId,
        after: Position,
        detail: Detail,
        reservation: Reservation,
    ) -> Self {
        let (storage, decoder) = (storage.clone(), RowDecoder::new(after, detail));
        Self { storage, task, detail, decoder, rows: VecDeque::new(), reservation, kept: 0 }
    }

    /// Another reader of the same log, which shares this one's reservation.
    pub(crate) fn restarted(&self, after: Position, detail: Detail) -> Self {
        Self::new(&self.storage, self.task, after, detail, self.reservation.clone())
    }

    /// Starts with rows that have been read already.
    pub(crate) fn with_rows(self, rows: Vec<Row>) -> Self {
        Self { rows: rows.into(), ..self }
    }

    pub(crate) fn reservation(&self) -> &Reservation {
        &self.reservation
    }

    /// The position of the last event that was returned.
    pub(crate) fn position(&self) -> Position {
        self.decoder.position()
    }

    /// Continues after `position`, for a reader that got the events up to there from elsewhere.
    pub(crate) fn skip_to(&mut self, position: Position) {
        if position != self.position() {
            (self.decoder, self.rows) = (RowDecoder::new(position, self.detail), VecDeque::new());
        }
    }

    /// `None` at the end of what is stored now, and for a task that is gone. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<Option<Event>> {
        loop {
            if let Some(event) = self.decoder.next()? {
                return Ok(Some(event));
            }
            if self.rows.is_empty() {
                self.rows =
                    self.storage.store.read(self.task, self.decoder.reads_after(), self.detail).await?.into();
            }
            if self.rows.is_empty() {
                if self.decoder.size() > KEPT_WHILE_WAITING {
                    self.decoder = RowDecoder::new(self.position(), self.detail);
                }
                return Ok(None);
            }
            self.open_row().await?;
        }
    }

    async fn open_row(&mut self) -> Result<()> {
        let (row, held) = (&self.rows[0], self.kept.max(self.decoder.size()));
        if !self.reservation.try_resize(held + row.size()) {
            // A row of format 1 may be very large, so drop it while waiting for memory, and read it again.
            let size = held + row.size();
            self.rows.clear();
            return Ok(self.reservation.resize(size).await?);
        }
        let mut opening = self.decoder.open(row, None)?;
        if let Opening::NeedsFile(file) = &opening {
            self.reservation.resize(held + file.size).await?;
            // Boxed, so that this rare path does not add to the size of every reader's future.
            let records = Box::pin(self.storage.files.load(self.task, file)).await?;
            opening = self.decoder.open(row, Some(records))?;
        }
        match opening {
            Opening::GoBack => self.rows.clear(),
            _ => _ = self.rows.pop_front(),
        }
        Ok(())
    }
}
