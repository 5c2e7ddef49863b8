//! The store: an append-only log in SQLite, with group commit.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result};
use rusqlite::Connection;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use uuid::Uuid;

/// Every commit is synced to the write-ahead log before it returns.
const SCHEMA: &str = "
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 500;
    CREATE TABLE log (position INTEGER PRIMARY KEY, writes BLOB);";

/// A commit of fewer writes shows that the load is light, so no pause follows it.
const WRITES_BEFORE_PAUSE: usize = 4;

/// The hash by which a retry of a message would be recognized.
pub type RetryKey = [u8; 16];

/// One thread takes all the writes that are waiting, and commits them together as a single row.
pub struct Log {
    writer: Option<Sender<Write>>,
}

struct Write {
    task_id: Uuid,
    retry_key: Option<RetryKey>,
    content: Vec<u8>,
    synced: oneshot::Sender<()>,
}

impl Log {
    /// Must be called on the runtime whose tasks will append.
    pub fn create(path: &Path, pause: Duration) -> Result<Self> {
        let database = Connection::open(path)?;
        database.execute_batch(SCHEMA)?;
        let (writer, writes) = mpsc::channel();
        let runtime = Handle::current();
        thread::spawn(move || {
            if let Err(error) = commit_until_closed(&database, &writes, &runtime, pause) {
                eprintln!("cannot commit: {error}");
            }
        });
        Ok(Self { writer: Some(writer) })
    }

    /// A log that stores nothing, and acknowledges at once.
    pub fn discarding() -> Self {
        Self { writer: None }
    }

    /// Returns once `content` is on disk.
    pub async fn append(&self, task_id: Uuid, retry_key: Option<RetryKey>, content: Vec<u8>) -> Result<()> {
        let Some(writer) = &self.writer else { return Ok(()) };
        let (synced, acknowledged) = oneshot::channel();
        writer.send(Write { task_id, retry_key, content, synced }).context("the writer has stopped")?;
        acknowledged.await.context("the commit failed")
    }
}

fn commit_until_closed(
    database: &Connection,
    writes: &Receiver<Write>,
    runtime: &Handle,
    pause: Duration,
) -> Result<()> {
    let mut insert = database.prepare("INSERT INTO log (writes) VALUES (?)")?;
    for oldest in writes {
        let group: Vec<Write> = iter::once(oldest).chain(writes.try_iter()).collect();
        insert.execute([encode(&group)])?;
        let should_pause = group.len() >= WRITES_BEFORE_PAUSE;
        // Acknowledging from inside the runtime wakes its thread once for the group, not once for each write.
        runtime.spawn(async move { group.into_iter().for_each(|write| _ = write.synced.send(())) });
        if should_pause {
            thread::sleep(pause);
        }
    }
    Ok(())
}

/// For each write: its task's id, its retry key or zeros, the length of its content, and the content.
fn encode(group: &[Write]) -> Vec<u8> {
    let mut row = Vec::new();
    for write in group {
        row.extend_from_slice(write.task_id.as_bytes());
        row.extend_from_slice(&write.retry_key.unwrap_or_default());
        row.extend_from_slice(&write.content.len().to_le_bytes());
        row.extend_from_slice(&write.content);
    }
    row
}
