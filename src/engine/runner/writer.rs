//! Writes a task's events to the store, one append at a time, and tells its listeners once they are durable.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::broadcast;
use tokio::time::{Instant, Sleep, sleep};

use super::outcome_slot::{OutcomeSlot, WakeOn};
use crate::budget::Reservation;
use crate::engine::handle::Engine;
use crate::engine::live::LogNotice;
use crate::engine::machine::NextWrite;
use crate::store::{Result, StoreError};
use crate::task::{Event, Position, Size, TaskRecord};
use crate::telemetry::TaskWatch;
use crate::usage::Meter;

/// How much may wait for the append in flight. Past it the agent is no longer read, and TCP slows it down.
const UNWRITTEN_LIMIT: usize = 256 << 10;

/// Larger appends are kept for listeners only for a moment.
const LARGE_APPEND: usize = 128 << 10;
const LARGE_APPEND_KEPT: Duration = Duration::from_millis(20);

/// The pause before a write that the store could not take is tried again.
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct LogWriter {
    engine: Engine,
    pub telemetry: TaskWatch,
    meter: Meter,
    notices: broadcast::Sender<LogNotice>,
    stored: Position,
    /// The log's size when the last append started.
    written: Size,
    /// The memory that the append in flight takes.
    size_in_flight: usize,
    /// What the agent's replies take of the memory budget.
    reservation: Reservation,
    /// How many of those bytes go back with the append in flight, and how many with the next.
    received: (usize, usize),
    in_flight: Option<(NextWrite, Progress)>,
    slot: Arc<OutcomeSlot>,
}

enum Progress {
    /// The future gives the time that the append took.
    Appending(BoxFuture<'static, Result<Duration>>),
    /// The increment's outcome will be in the slot, and by then its listeners have been told.
    Extending,
    /// The store has not taken it, and it is tried again after this.
    Paused(Pin<Box<Sleep>>),
}

impl LogWriter {
    /// For a log that is stored as far as `record`.
    pub(super) fn new(
        engine: &Engine,
        record: &TaskRecord,
        notices: broadcast::Sender<LogNotice>,
        reservation: Reservation,
    ) -> Self {
        let turn_began =
            record.messages.latest().filter(|_| record.has_open_turn()).map(|message| message.at);
        Self {
            engine: engine.clone(),
            telemetry: engine.telemetry().watch_task(&record.owner.agent, turn_began),
            meter: Meter::new(record),
            notices,
            stored: record.position(),
            written: record.log_size,
            size_in_flight: 0,
            reservation,
            received: (0, 0),
            in_flight: None,
            slot: Arc::default(),
        }
    }

    pub(super) fn stored(&self) -> Position {
        self.stored
    }

    pub(super) fn has_listeners(&self) -> bool {
        self.notices.receiver_count() > 0
    }

    /// Whether others may be waiting for the memory that goes back with its writes.
    pub(super) fn holds_memory(&self) -> bool {
        self.reservation.is_large()
    }

    pub(super) fn is_writing(&self) -> bool {
        self.in_flight.is_some()
    }

    pub(super) fn has_room(&self, record: &TaskRecord) -> bool {
        record.log_size.with_files() - self.written.with_files() < UNWRITTEN_LIMIT
    }

    /// These bytes of the agent's replies have gone into `record`. They count until that is stored.
    pub(super) fn note_received(&mut self, bytes: usize, record: &TaskRecord) {
        match record.log_size == self.written {
            true => self.reservation.remove(bytes),
            false => self.received.1 += bytes,
        }
    }

    /// Starts to store an append that brings the log up to `record`.
    pub(super) fn write(&mut self, write: NextWrite, record: &TaskRecord) {
        (self.size_in_flight, self.written) = (record.log_size.memory - self.written.memory, record.log_size);
        self.received = (self.received.0 + self.received.1, 0);
        let events = match &write {
            NextWrite::Append(append) => &append.events,
            NextWrite::Increment(_, events) => events,
        };
        self.meter.count(&self.engine.usage, events, record, || self.engine.now());
        self.engine.refund_refused(events, record);
        self.start(write);
    }

    /// Waits for the write in flight. If the store was unavailable, that is already due to be tried again.
    ///
    /// `wake_on` only decides which outcomes wake the runner. Any outcome is returned at the next poll.
    pub(super) async fn written(&mut self, wake_on: WakeOn) -> Result<()> {
        let result = loop {
            match &mut self.in_flight {
                None => return Ok(()),
                Some((_, Progress::Appending(outcome))) => break outcome.await,
                Some((_, Progress::Extending)) => break poll_fn(|cx| self.slot.poll_take(cx, wake_on)).await,
                Some((_, Progress::Paused(pause))) => pause.await,
            }
            if let Some((write, _)) = self.in_flight.take() {
                self.start(write);
            }
        };
        let Some((write, _)) = self.in_flight.take() else { return result.map(drop) };
        match &result {
            Ok(took) => self.note_stored(write, *took),
            Err(
                StoreError::Unavailable(_)
                | StoreError::Damaged(_)
                | StoreError::ObjectGone
                | StoreError::NoRoom,
            ) => {
                self.telemetry.store_failed();
                self.in_flight = Some((write, Progress::Paused(Box::pin(sleep(RETRY_PAUSE)))));
            }
            Err(StoreError::Fenced | StoreError::Claimed(_) | StoreError::Tree(_)) => {}
        }
        result.map(drop)
    }

    fn note_stored(&mut self, write: NextWrite, took: Duration) {
        self.telemetry.committed(took);
        self.reservation.remove(std::mem::take(&mut self.received.0));
        self.stored = match write {
            NextWrite::Append(append) => {
                self.telemetry.stored(&append, self.engine.now());
                if append.cascades {
                    self.engine.has_cascade.notify_one();
                }
                tell_listeners(&self.notices, self.stored, append.events, self.size_in_flight);
                append.head.position
            }
            NextWrite::Increment(increment, _) => increment.events.end,
        };
    }

    fn start(&mut self, write: NextWrite) {
        let (storage, started) = (self.engine.storage(), Instant::now());
        let progress = match &write {
            NextWrite::Append(append) => {
                let (storage, append) = (storage.clone(), append.clone());
                Progress::Appending(
                    async move { storage.append(*append).await.map(|()| started.elapsed()) }.boxed(),
                )
            }
            NextWrite::Increment(increment, events) => {
                let (slot, notices, events) = (self.slot.clone(), self.notices.clone(), events.clone());
                let (after, size) = (self.stored, self.size_in_flight);
                storage.extend(increment.clone(), move |result| {
                    if result.is_ok() {
                        tell_listeners(&notices, after, events, size);
                    }
                    slot.fill(result.map(|()| started.elapsed()));
                });
                Progress::Extending
            }
        };
        self.in_flight = Some((write, progress));
    }
}

/// The events take `size` bytes of memory.
fn tell_listeners(
    notices: &broadcast::Sender<LogNotice>,
    after: Position,
    events: Arc<[Event]>,
    size: usize,
) {
    if size <= LARGE_APPEND {
        let _ = notices.send(LogNotice::Stored { after, events });
    } else if notices.send(LogNotice::StoredLarge { after, events: Arc::downgrade(&events), size }).is_ok() {
        tokio::spawn(sleep(LARGE_APPEND_KEPT).map(|()| drop(events)));
    }
}
