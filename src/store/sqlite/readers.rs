//! Connections that read, used off the async threads.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::file::connect;
use super::sql::Sql;
use crate::store::{Result, StoreError};

/// Enough that a long read does not hold up the short ones.
const CONNECTIONS: usize = 4;

/// A query that sends its own result. It runs inside a transaction.
pub(super) type ReadJob = Box<dyn FnOnce(&Connection) + Send>;

#[derive(Clone)]
pub(super) struct Readers {
    pool: Arc<Mutex<ReaderPool>>,
    runtime: Handle,
}

struct ReaderPool {
    idle: Vec<Connection>,
    waiting: VecDeque<ReadJob>,
}

/// Gives `query` to `start` as a job, and waits for its answer.
pub(super) async fn ask<T: Send + 'static>(
    query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    start: impl FnOnce(ReadJob),
) -> Result<T> {
    let (reply, answer) = oneshot::channel();
    start(Box::new(move |db| {
        if !reply.is_closed() {
            let _ = reply.send(query(db));
        }
    }));
    Ok(answer.await.map_err(|_| StoreError::Unavailable("it cannot be read".into()))??)
}

impl Readers {
    pub(super) fn open(path: &Path) -> rusqlite::Result<Self> {
        let idle = (0..CONNECTIONS).map(|_| connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY));
        let pool = ReaderPool { idle: idle.collect::<Result<_, _>>()?, waiting: VecDeque::new() };
        Ok(Self { pool: Arc::new(pool.into()), runtime: Handle::current() })
    }

    /// Runs `query` on one snapshot of the store.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        ask(query, |job| self.start(job)).await
    }

    pub(super) fn start(&self, job: ReadJob) {
        let mut pool = self.pool.lock();
        pool.waiting.push_back(job);
        if let Some(db) = pool.idle.pop() {
            drop(pool);
            let pool = self.pool.clone();
            self.runtime.spawn_blocking(move || work(&pool, db));
        }
    }
}

/// Runs waiting reads until none is left. The thread keeps its connection between reads, since a busy runtime would
/// be slow to pass it on.
fn work(pool: &Mutex<ReaderPool>, db: Connection) {
    loop {
        let mut pool = pool.lock();
        let Some(job) = pool.waiting.pop_front() else { return pool.idle.push(db) };
        drop(pool);
        if db.run("BEGIN", []).is_ok() {
            // A panic fails only that read, and must not lose the connection.
            let _ = catch_unwind(AssertUnwindSafe(|| job(&db)));
        }
        // This fails only if an error has ended the transaction already.
        let _ = db.run("ROLLBACK", []);
    }
}
