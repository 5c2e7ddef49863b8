//! The writer's thread. It commits each group of writes in one transaction, and in between it indexes, sweeps the
//! journal and checkpoints.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::ErrorCode;

use super::classes::TaskClasses;
use super::file::StoreFile;
use super::job::{Job, WriterCommand};
use super::readers::{self, Readers};
use super::space::Space;
use super::sql::Sql;
use super::stale::{Stale, TopicHash};
use super::transaction::{Journal, WriteTransaction};
use super::unindexed::Unindexed;
use crate::store::outbox::Wakeups;
use crate::store::{Result, StoreError};

/// The most commands handled together. It bounds how long a read waits for the indexing that they share.
const COMMANDS_AT_ONCE: usize = 1024;

/// After this long with no command the backlog is indexed, so that the next read need not wait for that.
const IDLE_BEFORE_INDEXING: Duration = Duration::from_millis(100);

/// Constantly overlapping readers keep the write-ahead log from being reset. Past this size, the writer waits for
/// them.
const LOG_LIMIT: u64 = 64 << 20;

const LOG_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Committer {
    // Fields drop in this order. The writer's connection must close last, which checkpoints the write-ahead log.
    readers: Readers,
    file: StoreFile,
    wakeups: Arc<Wakeups>,
    stale: Arc<Stale>,
    classes: TaskClasses,
    unindexed: Unindexed,
    journal: Journal,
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
            wakeups,
            stale,
            classes: TaskClasses::default(),
            unindexed: Unindexed::default(),
            journal: Journal::default(),
            space: Space::default(),
            syncs: true,
            log_checked: Instant::now(),
            failing: false,
        }
    }

    pub(super) fn run(mut self, queue: &Receiver<WriterCommand>) {
        let mut stopping = false;
        while !stopping && let Some(first) = self.next_command(queue) {
            let (mut reads, mut topics) = (Vec::new(), Vec::new());
            for command in
                [first].into_iter().chain(queue.try_iter().take(COMMANDS_AT_ONCE)).collect::<Vec<_>>()
            {
                match command {
                    WriterCommand::Commit(mut jobs, reply) => {
                        self.write(&mut jobs);
                        let _ = reply.send(jobs);
                    }
                    WriterCommand::Read(read, its_topics) => {
                        reads.push(read);
                        topics.extend(its_topics);
                    }
                    WriterCommand::Stop => stopping = true,
                }
            }
            if !reads.is_empty() || self.unindexed.is_full() {
                self.index(reads, &topics);
            }
            self.sweep_if_due();
            self.bound_log();
        }
        // The next start does whatever this leaves undone.
        let _ = self.transact(false, |batch| batch.empty_journal().and_then(|()| batch.catch_up()));
    }

    fn next_command(&mut self, queue: &Receiver<WriterCommand>) -> Option<WriterCommand> {
        while !self.unindexed.is_empty() || self.journal.sweep_due().is_some() {
            match queue.recv_timeout(IDLE_BEFORE_INDEXING) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received.ok(),
            }
            self.sweep_if_due();
            if !self.unindexed.is_empty() && self.index_and_read(Vec::new(), &[]).is_err() {
                break;
            }
        }
        queue.recv().ok()
    }

    fn write(&mut self, jobs: &mut [Job]) {
        self.space.measure_if_due(&self.file);
        let commit = self.transact(true, |batch| jobs.iter_mut().try_for_each(|job| job.change.apply(batch)));
        let is_locked = |error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        let may_be_one_jobs_fault = jobs.len() > 1 && commit.as_ref().is_err_and(|error| !is_locked(error));
        // Retry the jobs one by one, so that one cannot fail the others. But not if even an empty transaction
        // fails, since each job would then repeat the recovery in vain.
        if may_be_one_jobs_fault && self.transact(true, |_| Ok(())).is_ok() {
            return jobs.chunks_mut(1).for_each(|job| self.write(job));
        }
        let commit = commit.map_err(StoreError::from);
        self.report(&commit);
        if let Err(error) = commit {
            jobs.iter_mut().for_each(|job| job.change.fail(error.clone()));
        }
    }

    /// Indexes the backlog and the tails with these `topics`, and then starts `reads`. It needs no sync, since
    /// indexing that a power cut loses is redone.
    fn index(&mut self, reads: Vec<readers::ReadJob>, topics: &[TopicHash]) {
        if self.index_and_read(Vec::new(), topics).is_ok() {
            return reads.into_iter().for_each(|read| self.readers.start(read));
        }
        // Nothing can be committed on a full disk, so run the reads inside the transaction, and keep that in
        // memory.
        let _ = self.file.db.pragma_update(None, "cache_spill", false);
        let _ = self.index_and_read(reads, topics);
        let _ = self.file.db.pragma_update(None, "cache_spill", true);
    }

    fn index_and_read(&mut self, reads: Vec<readers::ReadJob>, topics: &[TopicHash]) -> rusqlite::Result<()> {
        self.transact(false, |batch| {
            batch.settle_topics(topics)?;
            batch.catch_up()?;
            batch.classes.save_counts(batch.db)?;
            reads.into_iter().for_each(|read| read(batch.db));
            Ok(())
        })
    }

    /// It needs no sync either, since a power cut that undoes the settling undoes the deleting too.
    fn sweep_if_due(&mut self) {
        if self.journal.sweep_due().is_some_and(|due| due <= Instant::now()) {
            #[expect(
                clippy::redundant_closure_for_method_calls,
                reason = "it must take a batch of any lifetime"
            )]
            let swept_to = self.transact(false, |batch| batch.sweep_journal());
            self.journal.note_swept(swept_to.ok());
        }
    }

    fn transact<T>(
        &mut self,
        syncs: bool,
        work: impl FnOnce(&mut WriteTransaction) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        self.commit(syncs, work).inspect_err(|_| {
            // This fails only if the error has ended the transaction already.
            let _ = self.file.db.run("ROLLBACK", []);
            (self.classes, self.unindexed, self.journal.tails) = Default::default();
            // On a full disk the write-ahead log cannot grow, but after a checkpoint its space is reused.
            self.checkpoint("PASSIVE");
        })
    }

    fn commit<T>(
        &mut self,
        syncs: bool,
        work: impl FnOnce(&mut WriteTransaction) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let db = &self.file.db;
        if self.syncs != syncs {
            db.pragma_update(None, "synchronous", if syncs { "FULL" } else { "NORMAL" })?;
            self.syncs = syncs;
        }
        // Indexing may find nothing to do, and then needs no lock.
        db.run(if syncs { "BEGIN IMMEDIATE" } else { "BEGIN" }, [])?;
        let mut batch = WriteTransaction {
            db,
            classes: &mut self.classes,
            unindexed: &mut self.unindexed,
            journal: &mut self.journal,
            entry: None,
            stale: &self.stale,
            tail_changes: Vec::new(),
            space: &mut self.space,
            has_caught_up: false,
            woken: Vec::new(),
            empties_log: false,
        };
        if batch.unindexed.after.is_none() {
            batch.catch_up()?;
            batch.recover_journal()?;
        }
        let value = work(&mut batch)?;
        batch.write_entry()?;
        if batch.has_caught_up {
            batch.catch_up()?;
        }
        batch.classes.save_counts(db)?;
        db.run("COMMIT", [])?;
        self.stale.note_commit(batch.has_caught_up, batch.tail_changes);
        batch.woken.into_iter().for_each(|receiver| self.wakeups.add(receiver));
        if batch.empties_log {
            self.checkpoint("TRUNCATE");
        }
        Ok(value)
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

    /// Nothing is lost if this fails: the data stays in the write-ahead log until a later checkpoint.
    fn checkpoint(&self, mode: &str) {
        if let Err(error) = self.file.db.execute_batch(&format!("PRAGMA wal_checkpoint({mode})")) {
            tracing::debug!(%error, "cannot fold the write-ahead log into the store");
        }
    }
}
