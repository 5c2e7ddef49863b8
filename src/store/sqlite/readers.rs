//! Connections that read, used off the async threads.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Semaphore;

use super::file::connect;
use super::sql::Sql;
use crate::store::{Result, StoreError};

/// Enough that a long read does not hold up the short ones.
const CONNECTIONS: usize = 4;

pub(super) struct Readers {
    idle: Arc<Mutex<Vec<Connection>>>,
    /// One permit for each idle connection.
    turns: Arc<Semaphore>,
}

impl Readers {
    pub(super) fn open(path: &Path) -> rusqlite::Result<Self> {
        let idle = (0..CONNECTIONS).map(|_| connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY));
        let idle = Arc::new(Mutex::new(idle.collect::<Result<_, _>>()?));
        Ok(Self { idle, turns: Arc::new(Semaphore::new(CONNECTIONS)) })
    }

    /// Runs `query` on one snapshot of the store.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let stopped = || StoreError::Unavailable("its readers have stopped".into());
        let turn = self.turns.clone().acquire_owned().await.map_err(|_| stopped())?;
        let idle = self.idle.clone();
        let read = tokio::task::spawn_blocking(move || {
            let db = idle.lock().pop().ok_or_else(stopped)?;
            let result = db.run("BEGIN", []).and_then(|_| query(&db));
            // This fails only if an error has ended the transaction already.
            let _ = db.run("ROLLBACK", []);
            idle.lock().push(db);
            drop(turn);
            Ok(result?)
        });
        read.await.map_err(|_| stopped())?
    }
}
