//! Group commit: all the writes that are waiting share one transaction, and one sync.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};
use tokio::runtime::Handle;

use super::file::StoreFile;
use super::readers::{self, Readers};
use super::shelves::Shelves;
use super::space::Space;
use super::sql::Sql;
use super::unindexed::{Stale, Unindexed};
use super::writer::{Job, Order};
use crate::store::outbox::Wakeups;
use crate::store::{Result, StoreError};

/// Writes in one transaction. It bounds how long the first waits for the last.
const BATCH: usize = 1024;
const BATCH_SIZE: usize = 2 << 20;

/// Under load, how long a transaction waits for more writes. A commit costs as much CPU as many writes do.
const GATHER: Duration = Duration::from_millis(2);

/// A transaction with at least this many writes shows that there is load.
const BUSY: usize = 4;

/// A pause this long is used to index the backlog, so that the next read need not wait for that.
const LULL: Duration = Duration::from_millis(100);

/// Readers that always overlap keep the write-ahead log from starting over. Past this size we wait for them.
const LOG_LIMIT: u64 = 64 << 20;

const LOG_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The open transaction. A write that refuses does so before it changes anything, so none needs a savepoint.
pub(super) struct Batch<'a> {
    pub db: &'a Connection,
    pub shelves: &'a mut Shelves,
    pub unindexed: &'a mut Unindexed,
    pub stale: &'a Stale,
    pub space: &'a mut Space,
    /// Whether it has indexed the backlog. It then leaves none, so that no topic stays stale.
    pub has_caught_up: bool,
    /// Receivers to wake after the commit.
    pub woken: Vec<String>,
    pub empties_log: bool,
}

pub(super) struct Committer {
    // The writer's connection closes last, which folds the write-ahead log into the file.
    readers: Readers,
    file: StoreFile,
    runtime: Handle,
    wakeups: Arc<Wakeups>,
    stale: Arc<Stale>,
    shelves: Shelves,
    unindexed: Unindexed,
    space: Space,
    syncs: bool,
    log_checked: Instant,
    failing: bool,
}

impl Committer {
    pub(super) fn new(file: StoreFile, readers: Readers, wakeups: Arc<Wakeups>, stale: Arc<Stale>) -> Self {
        Self {
            readers,
            file,
            runtime: Handle::current(),
            wakeups,
            stale,
            shelves: Shelves::default(),
            unindexed: Unindexed::default(),
            space: Space::default(),
            syncs: true,
            log_checked: Instant::now(),
            failing: false,
        }
    }

    pub(super) fn run(mut self, queue: &Receiver<Order>) {
        let mut stopping = false;
        while !stopping && let Some(first) = self.next_order(queue) {
            let (mut writes, mut reads, mut size) = (Vec::new(), Vec::new(), 0);
            for order in [first].into_iter().chain(queue.try_iter()).take(BATCH) {
                match order {
                    Order::Write(write) => {
                        size += write.size();
                        writes.push(write);
                    }
                    Order::Read(read) => reads.push(read),
                    Order::Stop => stopping = true,
                }
                if size >= BATCH_SIZE {
                    break;
                }
            }
            let is_busy = (BUSY..BATCH).contains(&writes.len()) && size < BATCH_SIZE / 2;
            if !writes.is_empty() {
                self.write(writes);
            }
            if !reads.is_empty() || self.unindexed.is_full() || stopping {
                self.index(reads);
            }
            self.bound_log();
            if is_busy {
                // Asleep, and not waiting on the queue, so that the writes do not wake this thread.
                thread::sleep(GATHER);
            }
        }
    }

    fn next_order(&mut self, queue: &Receiver<Order>) -> Option<Order> {
        if !self.unindexed.is_empty() {
            match queue.recv_timeout(LULL) {
                Err(RecvTimeoutError::Timeout) => self.index(Vec::new()),
                received => return received.ok(),
            }
        }
        queue.recv().ok()
    }

    fn write(&mut self, mut writes: Vec<Box<dyn Job>>) {
        self.space.measure_if_due(&self.file);
        let commit = self.transact(true, |batch| writes.iter_mut().try_for_each(|write| write.apply(batch)));
        let is_locked = |error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        if writes.len() > 1 && commit.as_ref().is_err_and(|error| !is_locked(error)) {
            // It may be the fault of one, which must not fail the others.
            return writes.into_iter().for_each(|write| self.write(vec![write]));
        }
        let commit = commit.map_err(StoreError::from);
        self.report(&commit);
        // On the runtime, so that it is woken once and not for each write.
        self.runtime.spawn(async move { writes.into_iter().for_each(|write| write.answer(commit.clone())) });
    }

    /// Indexes the backlog, and then starts `reads`. It needs no sync: what a power cut undoes is done again.
    fn index(&mut self, reads: Vec<readers::Job>) {
        if self.index_and_read(Vec::new()).is_ok() {
            return reads.into_iter().for_each(|read| self.readers.start(read));
        }
        // A full disk takes no commit, so the reads go on inside the transaction, which stays in memory.
        let _ = self.file.db.pragma_update(None, "cache_spill", false);
        let _ = self.index_and_read(reads);
        let _ = self.file.db.pragma_update(None, "cache_spill", true);
    }

    fn index_and_read(&mut self, reads: Vec<readers::Job>) -> rusqlite::Result<()> {
        self.transact(false, |batch| {
            batch.catch_up()?;
            batch.shelves.save_counts(batch.db)?;
            reads.into_iter().for_each(|read| read(batch.db));
            Ok(())
        })
    }

    fn transact(
        &mut self,
        syncs: bool,
        work: impl FnOnce(&mut Batch) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        self.commit(syncs, work).inspect_err(|_| {
            // This fails only if the error has ended the transaction already.
            let _ = self.file.db.run("ROLLBACK", []);
            (self.shelves, self.unindexed) = Default::default();
            // On a full disk the log cannot grow, but once it is folded into the file its space is used again.
            self.checkpoint("PASSIVE");
        })
    }

    fn commit(
        &mut self,
        syncs: bool,
        work: impl FnOnce(&mut Batch) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        let db = &self.file.db;
        if self.syncs != syncs {
            db.pragma_update(None, "synchronous", if syncs { "FULL" } else { "NORMAL" })?;
            self.syncs = syncs;
        }
        // Indexing may find nothing to do, and then needs no lock.
        db.run(if syncs { "BEGIN IMMEDIATE" } else { "BEGIN" }, [])?;
        let mut batch = Batch {
            db,
            shelves: &mut self.shelves,
            unindexed: &mut self.unindexed,
            stale: &self.stale,
            space: &mut self.space,
            has_caught_up: false,
            woken: Vec::new(),
            empties_log: false,
        };
        if batch.unindexed.after.is_none() {
            batch.catch_up()?;
        }
        work(&mut batch)?;
        if batch.has_caught_up {
            batch.catch_up()?;
        }
        batch.shelves.save_counts(db)?;
        db.run("COMMIT", [])?;
        if batch.has_caught_up {
            self.stale.clear();
        }
        batch.woken.into_iter().for_each(|receiver| self.wakeups.add(receiver));
        if batch.empties_log {
            self.checkpoint("TRUNCATE");
        }
        Ok(())
    }

    /// Logs when writes start to fail and when they work again, not each failure.
    fn report(&mut self, commit: &Result<()>) {
        match (commit, self.failing) {
            (Err(error), false) => tracing::error!(%error, "cannot write to the store; new work is refused"),
            (Ok(()), true) => tracing::info!("the store takes writes again"),
            _ => {}
        }
        self.failing = commit.is_err();
    }

    fn bound_log(&mut self) {
        if self.log_checked.elapsed() >= LOG_CHECK_INTERVAL {
            if self.file.log_size() > LOG_LIMIT {
                self.checkpoint("TRUNCATE");
            }
            self.log_checked = Instant::now();
        }
    }

    /// Nothing is lost if this fails: the log keeps what it has, and a later checkpoint takes it.
    fn checkpoint(&self, mode: &str) {
        if let Err(error) = self.file.db.execute_batch(&format!("PRAGMA wal_checkpoint({mode})")) {
            tracing::debug!(%error, "cannot fold the write-ahead log into the store");
        }
    }
}
