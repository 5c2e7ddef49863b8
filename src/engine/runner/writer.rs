//! Writes a task's events to the store, one append at a time, and tells its listeners once they are durable.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::engine::handle::Engine;
use crate::engine::live::Notice;
use crate::store::{Append, Result, StoreError};
use crate::task::{Position, TaskRecord};
use crate::telemetry::TaskWatch;

/// How much may wait for the append in flight. Past it the agent is no longer read, and TCP slows it down.
const UNWRITTEN_LIMIT: usize = 1 << 20;

/// The pause before an append that the store could not take is tried again.
const APPEND_RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct LogWriter {
    engine: Engine,
    pub telemetry: TaskWatch,
    notices: broadcast::Sender<Notice>,
    stored: Position,
    /// The log's weight when the last append started.
    written_weight: usize,
    /// The append in flight. Its future gives the time that it took.
    in_flight: Option<(Append, BoxFuture<'static, Result<Duration>>)>,
}

impl LogWriter {
    /// For a log that is stored as far as `record`.
    pub(super) fn new(engine: &Engine, record: &TaskRecord, notices: broadcast::Sender<Notice>) -> Self {
        let turn_began =
            record.messages.latest().filter(|_| record.has_open_turn()).map(|message| message.at);
        Self {
            engine: engine.clone(),
            telemetry: engine.telemetry().watch_task(&record.owner.agent, turn_began),
            notices,
            stored: record.position(),
            written_weight: record.weight,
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
        record.weight - self.written_weight < UNWRITTEN_LIMIT
    }

    /// Starts to store an append that brings the log up to `record`.
    pub(super) fn write(&mut self, append: Append, record: &TaskRecord) {
        self.written_weight = record.weight;
        self.start(append, Duration::ZERO);
    }

    /// Waits for the append in flight. If the store was unavailable, it is already being tried again.
    pub(super) async fn written(&mut self) -> Result<()> {
        let Some((_, write)) = &mut self.in_flight else { return Ok(()) };
        let result = write.await;
        let Some((append, _)) = self.in_flight.take() else { return result.map(drop) };
        match &result {
            Ok(took) => {
                self.telemetry.stored(&append, *took, self.engine.now());
                let _ = self.notices.send(Notice::Stored { after: self.stored, events: append.events });
                self.stored = append.head.position;
            }
            Err(StoreError::Unavailable(_) | StoreError::Damaged(_)) => {
                self.telemetry.store_failed();
                self.start(append, APPEND_RETRY_PAUSE);
            }
            Err(StoreError::Fenced | StoreError::Claimed(_)) => {}
        }
        result.map(drop)
    }

    fn start(&mut self, append: Append, delay: Duration) {
        let (store, copy) = (self.engine.store().clone(), append.clone());
        let write = async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let started = Instant::now();
            store.append(copy).await.map(|()| started.elapsed())
        };
        self.in_flight = Some((append, write.boxed()));
    }
}
