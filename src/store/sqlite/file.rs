//! Opens the database file: locks it, refuses one that is not a gateway's store, and migrates its schema.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as KEEP_LOG_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::sql::{Sql, value};
use crate::task::TaskId;

/// The schema's version is the number of these that have run. Never change one that was released.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/001.sql"), include_str!("migrations/002.sql")];

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"A2AG");

/// `synchronous` and `fullfsync` make a commit survive a power cut, and `secure_delete` overwrites what is erased.
/// Pages of 8 KiB halve the system calls for large parts, and larger pages would make each retry key expensive to
/// write. The write-ahead log is checkpointed at 4 MiB, and truncated if it grew past 32 MiB.
const WRITER_SETTINGS: &str = "
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 500;
    PRAGMA journal_size_limit = 33554432;
    PRAGMA cache_size = -4096;
    PRAGMA temp_store = MEMORY;";

/// How long a connection waits for another program's lock. All writes wait with it.
const LOCK_WAIT: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub(crate) enum SqliteOpenError {
    #[error("another gateway is using it")]
    InUse,
    #[error("it is a SQLite database of another program; it was left untouched")]
    Foreign,
    #[error(
        "it was written by a newer version of the gateway (format {0}, and this one reads up to {known}); \
         it was left untouched",
        known = MIGRATIONS.len()
    )]
    Newer(u32),
    #[error("it is damaged, or is not a store ({0}); it was left untouched, so restore it from a backup")]
    Damaged(String),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<rusqlite::Error> for SqliteOpenError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Sqlite(error),
        }
    }
}

/// The connection that writes, and the lock that makes it the only one.
pub(super) struct StoreFile {
    pub db: Connection,
    pub path: PathBuf,
    _lock: File,
}

impl StoreFile {
    pub(super) fn open(path: &Path) -> Result<Self, SqliteOpenError> {
        // SQLite gives its own files beside this one the same permissions.
        if !path.is_file() {
            create_private(path)?;
        }
        let path = fs::canonicalize(path)?;
        // Lock a separate file. On some systems a lock on the database itself would conflict with SQLite's, and
        // block backups.
        let lock = create_private(&beside(&path, "-lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => SqliteOpenError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;

        let mut db = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.set_db_config(KEEP_LOG_ON_CLOSE, true)?;
        let version = inspect(&db)?;
        db.set_db_config(KEEP_LOG_ON_CLOSE, false)?;
        db.execute_batch(WRITER_SETTINGS)?;
        migrate(&mut db, version)?;
        // A gateway that was killed may have written a commit without syncing it. Sync it before anyone can read
        // it.
        create_private(&beside(&path, "-wal"))?.sync_all()?;
        Ok(Self { db, path, _lock: lock })
    }

    pub(super) fn log_size(&self) -> u64 {
        fs::metadata(beside(&self.path, "-wal")).map_or(0, |log| log.len())
    }
}

/// Writes a consistent copy of a store that may be in use, and changes nothing in that store. Blocks.
pub(in crate::store) fn snapshot(path: &Path, copy: &Path) -> Result<(), SqliteOpenError> {
    fs::metadata(path)?;
    let db = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    inspect(&db)?;
    Ok(db.execute("VACUUM INTO ?", [copy.to_string_lossy()]).map(drop)?)
}

/// Whether the file has tasks. It changes nothing, works on any format, and blocks.
pub(in crate::store) fn has_tasks(path: &Path) -> Result<bool, SqliteOpenError> {
    if !path.exists() {
        return Ok(false);
    }
    let db = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    Ok(inspect(&db)? > 0 && db.one("SELECT 1 FROM appends", [], |_| Ok(()))?.is_some())
}

/// Whether a store that may be in use has this task now. Blocks.
pub(in crate::store) fn has_task(path: &Path, task: TaskId) -> Result<bool, SqliteOpenError> {
    let db = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let find = "SELECT 1 FROM tasks WHERE id = ?1
        UNION ALL SELECT 1 FROM appends WHERE id > (SELECT up_to FROM indexed) AND task = ?1";
    Ok(db.one(find, [task], |_| Ok(()))?.is_some())
}

pub(super) fn connect(path: &Path, access: OpenFlags) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_timeout(LOCK_WAIT)?;
    db.set_prepared_statement_cache_capacity(64);
    Ok(db)
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The file's schema version, if it can be used. Only reads, and only a few pages of each table.
fn inspect(db: &Connection) -> Result<usize, SqliteOpenError> {
    let application: i32 = db.pragma_query_value(None, "application_id", value)?;
    let version: u32 = db.pragma_query_value(None, "user_version", value)?;
    let tables: Vec<String> = db.all("SELECT name FROM sqlite_schema WHERE type = 'table'", [], value)?;
    if (application, version, tables.len()) == (0, 0, 0) {
        return Ok(0);
    }
    if application != APPLICATION_ID {
        return Err(SqliteOpenError::Foreign);
    }
    if version as usize > MIGRATIONS.len() {
        return Err(SqliteOpenError::Newer(version));
    }
    for table in &tables {
        db.prepare(&format!("SELECT * FROM {table:?} LIMIT 1"))?.exists([])?;
    }
    let indexes = "SELECT tbl_name, name, (SELECT name FROM pragma_index_info(s.name) WHERE seqno = 0)
        FROM sqlite_schema s WHERE type = 'index' AND coalesce(sql, '') NOT LIKE '% WHERE %'";
    for (table, index, column) in db.all(indexes, [], |row| <(String, String, String)>::try_from(row))? {
        db.prepare(&format!("SELECT max({column:?}) FROM {table:?} INDEXED BY {index:?}"))?.exists([])?;
    }
    Ok(version as usize)
}

fn migrate(db: &mut Connection, version: usize) -> rusqlite::Result<()> {
    for (number, migration) in (1..).zip(MIGRATIONS).skip(version) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", number)?;
        transaction.commit()?;
    }
    Ok(())
}
