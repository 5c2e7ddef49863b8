//! Writes a task's events to the store, one append at a time, and tells its listeners once they are durable.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::budget::Room;
use crate::engine::handle::Engine;
use crate::engine::live::Notice;
use crate::engine::machine::Write;
use crate::store::{Result, StoreError};
use crate::task::{Event, Position, Size, TaskRecord};
use crate::telemetry::TaskWatch;

/// How much may wait for the append in flight. Past it the agent is no longer read, and TCP slows it down.
const UNWRITTEN_LIMIT: usize = 256 << 10;

/// Larger appends are kept for listeners only for a moment.
const LARGE_APPEND: usize = 128 << 10;
const LARGE_APPEND_KEPT: Duration = Duration::from_millis(20);

/// The pause before an append that the store could not take is tried again.
const APPEND_RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct LogWriter {
    engine: Engine,
    pub telemetry: TaskWatch,
    notices: broadcast::Sender<Notice>,
    stored: Position,
    /// The log's size when the last append started.
    written: Size,
    /// The memory that the append in flight takes.
    size_in_flight: usize,
    /// What the agent's replies take of the memory budget.
    room: Room,
    /// How many of those bytes go back with the append in flight, and how many with the next.
    received: (usize, usize),
    /// The append in flight. Its future gives the time that it took.
    in_flight: Option<(Write, BoxFuture<'static, Result<Duration>>)>,
}

impl LogWriter {
    /// For a log that is stored as far as `record`.
    pub(super) fn new(
        engine: &Engine,
        record: &TaskRecord,
        notices: broadcast::Sender<Notice>,
        room: Room,
    ) -> Self {
        let turn_began =
            record.messages.latest().filter(|_| record.has_open_turn()).map(|message| message.at);
        Self {
            engine: engine.clone(),
            telemetry: engine.telemetry().watch_task(&record.owner.agent, turn_began),
            notices,
            stored: record.position(),
            written: record.log_size,
            size_in_flight: 0,
            room,
            received: (0, 0),
            in_flight: None,
        }
    }

    pub(super) fn stored(&self) -> Position {
        self.stored
    }

    pub(super) fn has_listeners(&self) -> bool {
        self.notices.receiver_count() > 0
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
            true => self.room.remove(bytes),
            false => self.received.1 += bytes,
        }
    }

    /// Starts to store an append that brings the log up to `record`.
    pub(super) fn write(&mut self, write: Write, record: &TaskRecord) {
        (self.size_in_flight, self.written) = (record.log_size.memory - self.written.memory, record.log_size);
        self.received = (self.received.0 + self.received.1, 0);
        self.start(write, Duration::ZERO);
    }

    /// Waits for the append in flight. If the store was unavailable, it is already being tried again.
    pub(super) async fn written(&mut self) -> Result<()> {
        let Some((_, outcome)) = &mut self.in_flight else { return Ok(()) };
        let result = outcome.await;
        let Some((write, _)) = self.in_flight.take() else { return result.map(drop) };
        match &result {
            Ok(took) => {
                self.telemetry.committed(*took);
                self.room.remove(std::mem::take(&mut self.received.0));
                let events = match write {
                    Write::Append(append) => {
                        self.telemetry.stored(&append, self.engine.now());
                        append.events
                    }
                    Write::Increment(_, events) => events,
                };
                let end = self.stored + events.len() as Position;
                self.tell_listeners(events);
                self.stored = end;
            }
            Err(
                StoreError::Unavailable(_)
                | StoreError::Damaged(_)
                | StoreError::ObjectGone
                | StoreError::NoRoom,
            ) => {
                self.telemetry.store_failed();
                self.start(write, APPEND_RETRY_PAUSE);
            }
            Err(StoreError::Fenced | StoreError::Claimed(_)) => {}
        }
        result.map(drop)
    }

    fn tell_listeners(&self, events: Arc<[Event]>) {
        let (after, size) = (self.stored, self.size_in_flight);
        if size <= LARGE_APPEND {
            let _ = self.notices.send(Notice::Stored { after, events });
        } else if self
            .notices
            .send(Notice::StoredLarge { after, events: Arc::downgrade(&events), size })
            .is_ok()
        {
            tokio::spawn(tokio::time::sleep(LARGE_APPEND_KEPT).map(|()| drop(events)));
        }
    }

    fn start(&mut self, write: Write, delay: Duration) {
        let storage = self.engine.storage().clone();
        let outcome = match &write {
            Write::Append(append) => {
                let append = append.clone();
                timed(delay, || async move { storage.append(*append).await }).boxed()
            }
            Write::Increment(increment, _) => {
                let increment = increment.clone();
                timed(delay, || async move { storage.extend(increment).await }).boxed()
            }
        };
        self.in_flight = Some((write, outcome));
    }
}

/// It takes a closure, since a future that is passed in takes its room twice.
async fn timed<F: Future<Output = Result<()>>>(
    delay: Duration,
    write: impl FnOnce() -> F,
) -> Result<Duration> {
    if !delay.is_zero() {
        // Boxed, so that this rare path does not add to the size of every write's future.
        Box::pin(tokio::time::sleep(delay)).await;
    }
    let started = Instant::now();
    write().await.map(|()| started.elapsed())
}
