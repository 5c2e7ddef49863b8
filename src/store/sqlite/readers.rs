//! Connections that read, used off the async threads.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::oneshot;

use super::file::connect;
use super::sql::Sql;
use crate::store::{Result, StoreError};

/// Enough that a long read does not hold up the short ones.
const CONNECTIONS: usize = 4;

type Job = Box<dyn FnOnce(&Connection) + Send>;

pub(super) struct Readers(Arc<Mutex<Desk>>);

struct Desk {
    idle: Vec<Connection>,
    waiting: VecDeque<Job>,
}

impl Readers {
    pub(super) fn open(path: &Path) -> rusqlite::Result<Self> {
        let idle = (0..CONNECTIONS).map(|_| connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY));
        Ok(Self(Arc::new(Mutex::new(Desk {
            idle: idle.collect::<Result<_, _>>()?,
            waiting: VecDeque::new(),
        }))))
    }

    /// Runs `query` on one snapshot of the store.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.start(Box::new(move |db| {
            if !reply.is_closed() {
                let result = db.run("BEGIN", []).and_then(|_| query(db));
                // This fails only if an error has ended the transaction already.
                let _ = db.run("ROLLBACK", []);
                let _ = reply.send(result);
            }
        }));
        Ok(answer.await.map_err(|_| StoreError::Unavailable("its readers have stopped".into()))??)
    }

    fn start(&self, job: Job) {
        let mut desk = self.0.lock();
        desk.waiting.push_back(job);
        if let Some(db) = desk.idle.pop() {
            drop(desk);
            let desk = self.0.clone();
            tokio::task::spawn_blocking(move || work(&desk, db));
        }
    }
}

/// Goes from one read to the next by itself, since a busy runtime would be slow to hand the connection on.
fn work(desk: &Mutex<Desk>, db: Connection) {
    loop {
        let mut desk = desk.lock();
        let Some(job) = desk.waiting.pop_front() else { return desk.idle.push(db) };
        drop(desk);
        job(&db);
    }
}
