//! Group commit: one thread runs all the writes that are waiting in one transaction, with one sync.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::file::{Refusal, StoreFile};
use super::shelves::Shelves;
use super::sql::Sql;
use super::unindexed::{Stale, Topic, Unindexed};
use crate::store::outbox::Wakeups;
use crate::store::packed::Packed;
use crate::store::{Append, Result, StoreError};

/// Writes in one transaction. It bounds how long the first waits for the last.
const BATCH: usize = 1024;

/// Under load, how long a transaction waits for more writes. A commit costs as much CPU as many writes do.
const GATHER: Duration = Duration::from_millis(2);

/// A transaction with at least this many writes shows that there is load.
pub(super) const BUSY: usize = 4;

/// Readers that always overlap keep the write-ahead log from starting over. Past this size we wait for them.
const LOG_LIMIT: u64 = 64 << 20;

const LOG_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The open transaction. A write that refuses does so before it changes anything, so none needs a savepoint.
pub(super) struct Batch<'a> {
    pub db: &'a Connection,
    pub shelves: &'a mut Shelves,
    pub unindexed: &'a mut Unindexed,
    pub stale: &'a Stale,
    /// Whether it is to leave no backlog.
    pub keeps_up: bool,
    /// Receivers to wake after the commit.
    pub woken: Vec<String>,
    empties_log: bool,
}

pub(super) struct Writer {
    /// `None` asks the thread to stop.
    jobs: mpsc::Sender<Option<Box<dyn Job>>>,
    stale: Arc<Stale>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    /// A transaction of at least `defers_from` writes may leave a backlog.
    pub(super) fn start(file: StoreFile, wakeups: Arc<Wakeups>, defers_from: usize) -> Result<Self, Refusal> {
        let (jobs, queue) = mpsc::channel();
        let stale = Arc::<Stale>::default();
        let mut committer = Committer {
            runtime: Handle::current(),
            file,
            wakeups,
            shelves: Shelves::default(),
            unindexed: Unindexed::default(),
            stale: stale.clone(),
            defers_from,
            log_checked: Instant::now(),
            failing: false,
        };
        // Indexes what a crash left in the backlog.
        committer.commit(&mut [])?;
        let thread =
            thread::Builder::new().name("store-writer".into()).spawn(move || committer.run(&queue))?;
        Ok(Self { jobs, stale, thread: Some(thread) })
    }

    pub(super) async fn append(&self, append: Append, packed: Packed) -> Result<()> {
        self.submit(move |batch| batch.append(&append, &packed)).await?
    }

    /// Any other change, which finds the indexes up to date.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        mut change: impl FnMut(&mut Batch) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(move |batch| batch.catch_up().and_then(|()| change(batch))).await
    }

    /// Returns once the indexes hold every append so far that bears on `topic`.
    pub(super) async fn index(&self, topic: Topic<'_>) -> Result<()> {
        if !self.stale.includes(topic) {
            return Ok(());
        }
        let before = self.stale.clearings();
        // On a full disk the writes beside this one fail it, and the recovery then does its work.
        self.write(|_| Ok(()))
            .await
            .or_else(|error| if self.stale.clearings() > before { Ok(()) } else { Err(error) })
    }

    /// Returns once `change` is on disk. An error from it fails every write of its transaction.
    async fn submit<T: Send + 'static>(
        &self,
        change: impl FnMut(&mut Batch) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let stopped = || StoreError::Unavailable("its writer has stopped".into());
        let (reply, answer) = oneshot::channel();
        self.jobs.send(Some(Box::new(Write { change, value: None, reply }))).map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }

    /// Drops the old copies of pages that the write-ahead log holds, unless another program is reading them.
    pub(super) async fn empty_log(&self) -> Result<()> {
        self.write(|batch| {
            batch.empties_log = true;
            Ok(())
        })
        .await
    }
}

impl Drop for Writer {
    /// Waits, so that the file is closed and free for the next gateway.
    fn drop(&mut self) {
        let _ = self.jobs.send(None);
        self.thread.take().map(JoinHandle::join);
    }
}

trait Job: Send {
    fn apply(&mut self, batch: &mut Batch) -> rusqlite::Result<()>;

    fn answer(self: Box<Self>, commit: Result<()>);
}

struct Write<F, T> {
    change: F,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&mut Batch) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
    fn apply(&mut self, batch: &mut Batch) -> rusqlite::Result<()> {
        self.value = Some((self.change)(batch)?);
        Ok(())
    }

    fn answer(self: Box<Self>, commit: Result<()>) {
        let Self { value, reply, .. } = *self;
        if let Some(answer) = commit.map(|()| value).transpose() {
            let _ = reply.send(answer);
        }
    }
}

struct Committer {
    runtime: Handle,
    file: StoreFile,
    wakeups: Arc<Wakeups>,
    shelves: Shelves,
    unindexed: Unindexed,
    stale: Arc<Stale>,
    defers_from: usize,
    log_checked: Instant,
    failing: bool,
}

impl Committer {
    fn run(mut self, queue: &mpsc::Receiver<Option<Box<dyn Job>>>) {
        let (mut is_busy, mut stopping) = (false, false);
        while !stopping {
            if is_busy {
                // Asleep, and not waiting on the queue, so that the writes do not wake this thread.
                thread::sleep(GATHER);
            }
            // When the load ends, a transaction with no writes indexes the backlog.
            let first = (!is_busy).then(|| queue.recv().unwrap_or_default());
            let mut jobs = Vec::new();
            for job in first.into_iter().chain(queue.try_iter()).take(BATCH) {
                stopping |= job.is_none();
                jobs.extend(job);
            }
            let commit = self.commit(&mut jobs).map_err(StoreError::from);
            if commit.is_err() {
                self.recover();
            }
            if !jobs.is_empty() {
                self.report(&commit);
            }
            is_busy = (BUSY..BATCH).contains(&jobs.len());
            // On the runtime, so that it is woken once and not for each write.
            self.runtime.spawn(async move { jobs.into_iter().for_each(|job| job.answer(commit.clone())) });
            self.bound_log();
        }
    }

    fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> rusqlite::Result<()> {
        let db = &self.file.db;
        db.run("BEGIN IMMEDIATE", [])?;
        let mut batch = Batch {
            db,
            shelves: &mut self.shelves,
            unindexed: &mut self.unindexed,
            stale: &self.stale,
            keeps_up: jobs.len() < self.defers_from,
            woken: Vec::new(),
            empties_log: false,
        };
        if batch.unindexed.after.is_none() {
            batch.catch_up()?;
        }
        jobs.iter_mut().try_for_each(|job| job.apply(&mut batch))?;
        if batch.keeps_up || batch.unindexed.is_full() {
            batch.catch_up()?;
        }
        batch.shelves.save_counts(db)?;
        db.run("COMMIT", [])?;
        if batch.keeps_up {
            self.stale.clear();
        }
        batch.woken.into_iter().for_each(|receiver| self.wakeups.add(receiver));
        if batch.empties_log {
            self.checkpoint("TRUNCATE");
        }
        Ok(())
    }

    fn recover(&mut self) {
        self.roll_back();
        // On a full disk the log cannot grow, but once it is folded into the file its space is used again.
        self.checkpoint("PASSIVE");
        // By itself, since reads go on only once the backlog is indexed.
        if self.commit(&mut []).is_err() {
            self.roll_back();
        }
    }

    fn roll_back(&mut self) {
        // This fails only if the error has ended the transaction already.
        let _ = self.file.db.run("ROLLBACK", []);
        (self.shelves, self.unindexed) = Default::default();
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
