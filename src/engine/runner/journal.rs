//! Writes a task's events to the store, one append at a time, and tells its readers once they are durable.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::engine::Engine;
use crate::engine::clock::Clock;
use crate::engine::live::Notice;
use crate::engine::machine::Machine;
use crate::store::{Append, Result, Store, StoreError};
use crate::task::Position;
use crate::telemetry::TaskWatch;

/// How much may wait for the append in flight. Past it the agent is no longer read, and TCP slows it down.
const BACKLOG: usize = 1 << 20;

/// The pause before an append that the store could not take is tried again.
const RETRY: Duration = Duration::from_millis(500);

/// How long a stopping gateway waits for the store.
const LAST_CHANCE: Duration = Duration::from_secs(5);

pub(super) struct Journal {
    store: Arc<dyn Store>,
    clock: Clock,
    pub watch: TaskWatch,
    notices: broadcast::Sender<Notice>,
    stored: Position,
    /// The log's weight when the last append started.
    written_weight: usize,
    /// The append in flight, which gives the time that it took.
    writing: Option<(Append, BoxFuture<'static, Result<Duration>>)>,
}

impl Journal {
    /// For a log that is stored up to `stored`, and weighs `weight`.
    pub(super) fn new(
        engine: &Engine,
        watch: TaskWatch,
        notices: broadcast::Sender<Notice>,
        stored: Position,
        weight: usize,
    ) -> Self {
        let (store, clock) = (engine.store().clone(), engine.0.clock.clone());
        Self { store, clock, watch, notices, stored, written_weight: weight, writing: None }
    }

    pub(super) fn stored(&self) -> Position {
        self.stored
    }

    pub(super) fn has_readers(&self) -> bool {
        self.notices.receiver_count() > 0
    }

    pub(super) fn is_writing(&self) -> bool {
        self.writing.is_some()
    }

    pub(super) fn has_room(&self, machine: &Machine) -> bool {
        machine.weight() - self.written_weight < BACKLOG
    }

    /// Starts to store the machine's new events.
    pub(super) fn write(&mut self, machine: &mut Machine) {
        let append = self.take_append(machine);
        self.start(append, Duration::ZERO);
    }

    pub(super) fn take_append(&mut self, machine: &mut Machine) -> Append {
        let (events, head, failure) = machine.take_events();
        self.written_weight = machine.weight();
        Append { head, events: events.into(), failure, claim: None, webhook: None }
    }

    pub(super) fn start(&mut self, append: Append, delay: Duration) {
        let (store, copy) = (self.store.clone(), append.clone());
        let write = async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let started = Instant::now();
            store.append(copy).await.map(|()| started.elapsed())
        };
        self.writing = Some((append, write.boxed()));
    }

    /// Waits for the append in flight. If the store was unavailable, it is already being tried again.
    pub(super) async fn written(&mut self) -> Result<()> {
        let Some((_, write)) = &mut self.writing else { return Ok(()) };
        let outcome = write.await;
        let Some((append, _)) = self.writing.take() else { return outcome.map(drop) };
        match &outcome {
            Ok(took) => {
                self.watch.stored(&append, *took, self.clock.now());
                let _ = self.notices.send(Notice::Stored { after: self.stored, events: append.events });
                self.stored = append.head.position;
            }
            Err(StoreError::Unavailable(_)) => {
                self.watch.store_failed();
                self.start(append, RETRY);
            }
            Err(StoreError::Fenced | StoreError::Claimed(_)) => {}
        }
        outcome.map(drop)
    }

    /// Stores what is left, if the store takes it soon. What it does not take is recovered from the agent later.
    pub(super) async fn finish(&mut self, machine: &mut Machine) {
        let flush = async {
            self.written().await?;
            if machine.has_events() {
                self.write(machine);
            }
            self.written().await
        };
        let _ = tokio::time::timeout(LAST_CHANCE, flush).await;
    }
}
