//! Makes the row for each of a task's appends.

use super::cbor;
use super::run::RecordRun;
use super::slots::{LastRecord, MESSAGES, Record, Split};
use crate::store::NewRow;
use crate::task::{Event, Fold, Position};

/// A stream's small rows are replaced by one when there are this many, or when they hold this many bytes.
const MERGED_ROWS: usize = 128;
const MERGED_SIZE: usize = 16 << 10;

/// At the end of a turn, rows are merged only if there are at least this many.
const FEWEST_MERGED_ROWS: usize = 4;

/// A larger row is written as an append, not as an increment.
const LARGEST_INCREMENT: usize = 1 << 10;

/// A larger row is never replaced.
pub(in crate::store) const LARGEST_MERGED: usize = 64 << 10;

/// The furthest that a reader may have to go back to decode a difference: this many bytes, or twice the text that
/// the difference reuses.
const LOOK_BACK: usize = 64 << 10;

/// How much a log grows before it gets a new summary. A shorter one is read as quickly as a summary.
const SUMMARY_INTERVAL: usize = 4 << 10;

/// Encodes one task's events as rows. Each runner starts a new one, so its output never depends on an earlier
/// runner's.
///
/// For each write, call [`records`](Self::records), and pass the result to
/// [`take_as_increment`](Self::take_as_increment). If that returns false, pass it to [`row`](Self::row).
pub(crate) struct RowEncoder {
    position: Position,
    /// In the order of their last use.
    chains: Vec<Chain>,
    /// The rows that the next may replace, joined into one run, and their number.
    replaceable: Option<(RecordRun, usize)>,
    written: usize,
    unsummarized: usize,
}

/// Records of one slot, each of which is a difference from the one before.
struct Chain {
    slot: u8,
    /// `None` for statuses and messages.
    artifact_id: Option<String>,
    /// `None` until it has a record.
    last: Option<LastRecord>,
    start: ChainStart,
}

#[derive(Clone, Copy)]
struct ChainStart {
    /// The position before the row that has the chain's first record.
    after: Position,
    /// How many bytes were written by then.
    written: usize,
}

impl RowEncoder {
    /// For a log that ends at `position`.
    pub(crate) fn new(position: Position) -> Self {
        // Estimate the size of the existing log, so that a task of many short turns gets a summary too.
        let unsummarized = position as usize * 128;
        Self { position, chains: Vec::new(), replaceable: None, written: 0, unsummarized }
    }

    /// How many bytes of records it has made.
    pub(crate) fn written(&self) -> usize {
        self.written
    }

    /// Whether `run` may be stored as an [increment](crate::store::Increment). If not, it must become a
    /// [`row`](Self::row).
    ///
    /// A store may join consecutive increments, so the first of the rows that a merge will replace is never an
    /// increment. It follows that a runner's first write is an append, which ends any tail that the store remembers
    /// from an earlier runner.
    pub(crate) fn take_as_increment(&mut self, run: &RecordRun) -> bool {
        let fits = |(earlier, count): &&mut (RecordRun, usize)| {
            run.size() <= LARGEST_INCREMENT
                && count + 1 < MERGED_ROWS
                && earlier.size() + run.size() < MERGED_SIZE
        };
        let Some((earlier, count)) = self.replaceable.as_mut().filter(fits) else { return false };
        earlier.add(run);
        *count += 1;
        true
    }

    /// Makes the row for an append. `task` is the task after these events, and `is_idle` means that no more are
    /// expected for now.
    pub(crate) fn row(&mut self, run: &RecordRun, task: &Fold, is_idle: bool) -> NewRow {
        let (mut all, earlier_rows) = self.replaceable.take().unwrap_or((RecordRun::empty_at(run.after), 0));
        let (count, size) = (earlier_rows + 1, all.size() + run.size());
        let is_complete = is_idle || count >= MERGED_ROWS || size >= MERGED_SIZE;
        let merges = is_complete && count >= FEWEST_MERGED_ROWS && size <= LARGEST_MERGED;
        // The first row holds the task's retry key, so it is never replaced.
        let can_be_replaced = !is_complete && run.after > 0;
        if merges || can_be_replaced {
            all.add(run);
        }
        let row = NewRow {
            bytes: if merges { &all } else { run }.to_row().into(),
            replaces_after: merges.then_some(all.after),
            summary: if is_complete { self.summary(task, is_idle) } else { None },
        };
        if can_be_replaced {
            self.replaceable = Some((all, count));
        } else if merges && !is_idle && size < MERGED_SIZE {
            // The merged row is still small, so merge it again later. Small rows leave the database's pages half
            // empty.
            self.replaceable = Some((all, 1));
        }
        row
    }

    /// Encodes events as records. They are borrowed mutably but left unchanged: see [`Split::of`].
    pub(crate) fn records(&mut self, events: &mut [Event]) -> RecordRun {
        let (after, has_only_artifacts) =
            (self.position, events.iter().all(|it| matches!(it, Event::Artifact(_))));
        self.position += events.len() as Position;
        let mut row = RecordRun { end: self.position, has_only_artifacts, ..RecordRun::empty_at(after) };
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
        self.written += row.size();
        self.unsummarized += row.size();
        row
    }

    fn write(&mut self, row: &mut RecordRun, next: Split, mut chain: Chain, here: ChainStart) {
        let is_near = |(_, kept): &(_, usize)| self.written - chain.start.written <= LOOK_BACK.max(2 * kept);
        let earlier = chain.last.as_ref().map(|last| (last, next.kept_of(last))).filter(is_near);
        match next.write(&mut row.records, chain.slot, earlier) {
            true => row.base = row.base.min(chain.start.after),
            false => chain.start = here,
        }
        self.chains.push(Chain { last: Some(next.into_last_record()), ..chain });
    }

    /// Removes the chain for this artifact, or makes one. A new artifact gets a free slot, or else the least
    /// recently used one.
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

    /// A new summary, if the log has grown enough. A long turn also ends with one, so that listing the task reads
    /// none of its rows.
    fn summary(&mut self, task: &Fold, is_idle: bool) -> Option<Vec<u8>> {
        let saved = if is_idle { self.unsummarized.max(self.written) } else { self.unsummarized };
        if saved < SUMMARY_INTERVAL {
            return None;
        }
        let summary = cbor::encode(&task.summary()?, 1024);
        // A summary of more than half the size of those rows would save too little.
        (2 * summary.len() <= saved).then(|| {
            self.unsummarized = 0;
            summary
        })
    }
}
