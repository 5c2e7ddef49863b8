//! Makes the row for each of a task's appends.

use super::cbor;
use super::header::Header;
use super::slots::{MESSAGES, Record, Split, Written};
use crate::store::NewRow;
use crate::task::{Event, Fold, Position};

/// A stream's small rows are replaced by one when there are this many, or when they hold this many bytes.
const MERGED_ROWS: usize = 128;
const MERGED_SIZE: usize = 16 << 10;

/// At the end of a turn that is worth it from this many rows on.
const FEWEST_MERGED_ROWS: usize = 4;

/// A larger row is never replaced.
pub(in crate::store) const LARGEST_MERGED: usize = 64 << 10;

/// How far a reader may have to go back for a difference: this many bytes, or twice the text that it keeps.
const LOOK_BACK: usize = 64 << 10;

/// How much a log grows before it gets a new summary. A shorter one is read as quickly as a summary.
const SUMMARY_INTERVAL: usize = 4 << 10;

/// It starts afresh with each runner, so what it writes never depends on what an earlier one wrote.
pub(crate) struct Encoder {
    position: Position,
    /// In the order of their last use.
    chains: Vec<Chain>,
    /// The rows that the next may replace.
    tail: Rows,
    written: usize,
    unsummarized: usize,
}

/// Records of one slot, each of which is a difference from the one before.
struct Chain {
    slot: u8,
    /// `None` for statuses and messages.
    artifact_id: Option<String>,
    /// `None` until it has a record.
    last: Option<Written>,
    start: ChainStart,
}

#[derive(Clone, Copy)]
struct ChainStart {
    /// The position before the row that has the chain's first record.
    after: Position,
    /// How many bytes were written by then.
    written: usize,
}

/// Consecutive rows as one.
#[derive(Default)]
struct Rows {
    count: usize,
    after: Position,
    /// Where a reader has to start.
    base: Position,
    has_only_artifacts: bool,
    records: Vec<u8>,
}

impl Encoder {
    /// For a log that ends at `position`.
    pub(crate) fn new(position: Position) -> Self {
        // Many short turns make a long log too.
        let unsummarized = position as usize * 128;
        Self { position, chains: Vec::new(), tail: Rows::default(), written: 0, unsummarized }
    }

    /// How many bytes of records it has made.
    pub(crate) fn written(&self) -> usize {
        self.written
    }

    /// `task` is as the events leave it. If it `is_idle`, no further events are expected for now.
    ///
    /// The events end up unchanged: see [`Split::of`].
    pub(crate) fn encode(&mut self, events: &mut [Event], task: &Fold, is_idle: bool) -> NewRow {
        let mut new = self.records(events);
        self.position += events.len() as Position;
        self.written += new.records.len();
        self.unsummarized += new.records.len();

        let (count, size) = (self.tail.count + 1, self.tail.records.len() + new.records.len());
        let is_complete = is_idle || count >= MERGED_ROWS || size >= MERGED_SIZE;
        let merges = is_complete && count >= FEWEST_MERGED_ROWS && size <= LARGEST_MERGED;
        if merges {
            self.tail.add(&new);
            new = std::mem::take(&mut self.tail);
            if !is_idle && size < MERGED_SIZE {
                // It goes into the next one too, since small rows leave the database's pages half empty.
                self.tail.add(&new);
            }
        } else if is_complete || new.after == 0 {
            // The first row has the task's retry key, and stays.
            self.tail = Rows::default();
        } else {
            self.tail.add(&new);
        }

        let mut bytes = Vec::with_capacity(new.records.len() + 16);
        let (events, look_back) = (self.position - new.after, new.after - new.base);
        Header { events, look_back, has_only_artifacts: new.has_only_artifacts }.write(&mut bytes);
        bytes.extend_from_slice(&new.records);
        let summary = if is_complete { self.summary(task, is_idle) } else { None };
        NewRow { bytes: bytes.into(), replaces_after: merges.then_some(new.after), summary }
    }

    fn records(&mut self, events: &mut [Event]) -> Rows {
        let has_only_artifacts = events.iter().all(|event| matches!(event, Event::Artifact(_)));
        let (after, records) = (self.position, Vec::with_capacity(256));
        let mut row = Rows { count: 1, after, base: after, has_only_artifacts, records };
        for event in events {
            let here = ChainStart { after, written: self.written };
            let chain = match event {
                Event::Artifact(change) => self.take_chain(Some(&change.artifact.artifact_id), here),
                Event::Said { .. } => self.take_chain(None, here),
                Event::Status(change) if change.status.message.is_some() => self.take_chain(None, here),
                _ => {
                    Record::write_whole(&mut row.records, event);
                    continue;
                }
            };
            self.write(&mut row, Split::of(event), chain, here);
        }
        row
    }

    fn write(&mut self, row: &mut Rows, next: Split, mut chain: Chain, here: ChainStart) {
        let is_near = |(_, kept): &(_, usize)| self.written - chain.start.written <= LOOK_BACK.max(2 * kept);
        let earlier = chain.last.as_ref().map(|last| (last, next.kept_of(last))).filter(is_near);
        match next.write(&mut row.records, chain.slot, earlier) {
            true => row.base = row.base.min(chain.start.after),
            false => chain.start = here,
        }
        self.chains.push(Chain { last: Some(next.into_written()), ..chain });
    }

    /// A new artifact gets a free slot, or else that of the one which has been still for longest.
    fn take_chain(&mut self, artifact_id: Option<&str>, start: ChainStart) -> Chain {
        if let Some(index) = self.chains.iter().position(|chain| chain.artifact_id.as_deref() == artifact_id)
        {
            return self.chains.remove(index);
        }
        let mut slot = MESSAGES;
        if artifact_id.is_some() {
            let free = (0..MESSAGES).find(|slot| self.chains.iter().all(|chain| chain.slot != *slot));
            slot = free
                .or(self.chains.iter().map(|chain| chain.slot).find(|slot| *slot != MESSAGES))
                .unwrap_or(0);
            self.chains.retain(|chain| chain.slot != slot);
        }
        Chain { slot, artifact_id: artifact_id.map(str::to_owned), last: None, start }
    }

    /// A turn that had summaries on its way ends with one, so that a listing reads none of its rows.
    fn summary(&mut self, task: &Fold, is_idle: bool) -> Option<Vec<u8>> {
        let saved = if is_idle { self.unsummarized.max(self.written) } else { self.unsummarized };
        if saved < SUMMARY_INTERVAL {
            return None;
        }
        let summary = cbor::encode(&task.summary()?, 1024);
        // One that is nearly as long as the log would save nothing.
        (2 * summary.len() <= saved).then(|| {
            self.unsummarized = 0;
            summary
        })
    }
}

impl Rows {
    fn add(&mut self, row: &Self) {
        if self.count == 0 {
            (self.after, self.base, self.has_only_artifacts) = (row.after, row.base, true);
        }
        self.count += 1;
        self.base = self.base.min(row.base);
        self.has_only_artifacts &= row.has_only_artifacts;
        self.records.extend_from_slice(&row.records);
    }
}
