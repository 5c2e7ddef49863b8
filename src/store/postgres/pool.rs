//! A pool of connections that are opened as needed, with a time-out for calls that make no progress.
//!
//! Pool libraries lend a connection to one caller at a time, so with a distant database they allow only a few reads
//! for each round trip. Here a connection may carry several statements, which the driver pipelines.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Error, Row};

use super::connection::{Connection, DatabaseConnector, Params};
use crate::net;
use crate::store::{Result, StoreError};

/// How long a call waits without any statement being answered, first for a connection and then for its result.
pub(super) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(4);

/// How many times a statement is tried if it keeps conflicting with other nodes.
const STATEMENT_ATTEMPTS: usize = 4;

/// When a call last failed with an unknown outcome.
pub(super) type LastFailure = Arc<Mutex<Option<Instant>>>;

#[derive(Clone, Copy)]
pub(super) struct PoolSize {
    pub connections: usize,
    /// Statements in flight on each.
    pub depth: usize,
}

pub(super) struct Pool {
    connector: DatabaseConnector,
    size: PoolSize,
    open: Arc<OpenConnections>,
    permits: Semaphore,
    /// Allows one handshake at a time. They are costly, and on a busy machine many at once would all time out.
    handshake: Arc<Semaphore>,
    answered: Mutex<Instant>,
    last_failure: LastFailure,
}

#[derive(Default)]
struct OpenConnections {
    /// Each statement in flight holds a clone.
    connections: Mutex<Vec<Arc<Connection>>>,
    has_changed: Notify,
}

/// Why a statement failed.
pub(super) enum StatementError {
    /// The server refused this statement, but the connection is fine.
    Statement(StoreError),
    Server(StoreError),
}

impl From<StatementError> for StoreError {
    fn from((StatementError::Statement(error) | StatementError::Server(error)): StatementError) -> Self {
        error
    }
}

impl Pool {
    pub(super) fn new(connector: DatabaseConnector, size: PoolSize, last_failure: LastFailure) -> Self {
        let (permits, handshake) = (Semaphore::new(size.connections * size.depth), Semaphore::new(1).into());
        Self {
            connector,
            size,
            open: Arc::default(),
            permits,
            handshake,
            answered: Instant::now().into(),
            last_failure,
        }
    }

    pub(super) async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        Ok(self.try_query(sql, params).await?)
    }

    pub(super) async fn try_query(
        &self,
        sql: &'static str,
        params: &Params<'_>,
    ) -> Result<Vec<Row>, StatementError> {
        let checkout =
            while_answering(&self.answered, self.borrow()).await.and_then(|checkout| Ok(checkout?));
        let Checkout { connection, .. } = &checkout.map_err(StatementError::Server)?;
        let failure = match while_answering(&connection.answered, run(connection, sql, params)).await {
            Ok(Ok(rows)) => {
                *self.answered.lock() = Instant::now();
                return Ok(rows);
            }
            Ok(Err(error)) if is_about_statement(&error) => {
                return Err(StatementError::Statement(error.into()));
            }
            Ok(Err(error)) => error.into(),
            Err(late) => late,
        };
        *self.last_failure.lock() = Some(Instant::now());
        // Drop the connection, since its server may be frozen, gone, or no longer the primary.
        self.open.connections.lock().retain(|other| !Arc::ptr_eq(other, connection));
        Err(StatementError::Server(failure))
    }

    /// Statements in flight go on.
    pub(super) fn close_all(&self) {
        self.open.connections.lock().clear();
    }

    /// Reads each row of the result.
    pub(super) async fn all<T>(
        &self,
        sql: &'static str,
        params: &Params<'_>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(sql, params).await?.iter().map(read).collect()
    }

    pub(super) async fn one<T>(
        &self,
        sql: &'static str,
        params: &Params<'_>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.query(sql, params).await?.first().map(read).transpose()
    }

    /// Waits for a connection with spare capacity, or for a new one, whichever comes first.
    async fn borrow(&self) -> Result<Checkout<'_>, Error> {
        let _permit = self.permits.acquire().await.ok();
        loop {
            let has_changed = self.open.has_changed.notified();
            if let Some(connection) = self.least_busy() {
                return Ok(Checkout { connection, _notice: NotifyOnDrop(&self.open), _permit });
            }
            tokio::select! {
                biased;
                () = has_changed => {}
                outcome = self.grow() => outcome?,
            }
        }
    }

    fn least_busy(&self) -> Option<Arc<Connection>> {
        let mut connections = self.open.connections.lock();
        connections.retain(|connection| !connection.client.is_closed());
        let in_flight = |connection: &&Arc<Connection>| Arc::strong_count(connection) - 1;
        // While the pool can grow, prefer a new connection to queueing behind a possibly slow statement.
        let depth = if connections.len() < self.size.connections { 1 } else { self.size.depth };
        connections.iter().min_by_key(in_flight).filter(|connection| in_flight(connection) < depth).cloned()
    }

    /// Opens another connection. The handshake continues even if this future is dropped.
    async fn grow(&self) -> Result<(), Error> {
        let turn = self.handshake.clone().acquire_owned().await;
        if self.open.connections.lock().len() >= self.size.connections {
            drop(turn);
            return std::future::pending().await;
        }
        let (connector, open) = (self.connector.clone(), self.open.clone());
        let connecting = tokio::spawn(timeout(2 * STATEMENT_TIMEOUT, async move {
            let (_turn, connection) = (turn, connector.connect(|_| {}).await?);
            open.connections.lock().push(connection.into());
            open.has_changed.notify_waiters();
            Ok(())
        }));
        if let Ok(Ok(outcome)) = connecting.await { outcome } else { Ok(()) }
    }
}

/// One statement's use of a connection. It also ends if the call is dropped, and the driver then discards the
/// result.
struct Checkout<'a> {
    // Fields drop in this order, so a woken caller finds the connection free.
    connection: Arc<Connection>,
    _notice: NotifyOnDrop<'a>,
    _permit: Option<SemaphorePermit<'a>>,
}

struct NotifyOnDrop<'a>(&'a OpenConnections);

impl Drop for NotifyOnDrop<'_> {
    fn drop(&mut self) {
        self.0.has_changed.notify_waiters();
    }
}

/// Runs `call`, and times out if no statement has been `answered` for [`STATEMENT_TIMEOUT`]. So waiting behind
/// statements that make progress is not a failure.
async fn while_answering<T>(answered: &Mutex<Instant>, call: impl Future<Output = T>) -> Result<T> {
    let (mut call, mut since) = (pin!(call), Instant::now());
    loop {
        if let Ok(outcome) = timeout_at(since + STATEMENT_TIMEOUT, &mut call).await {
            return Ok(outcome);
        }
        let latest = *answered.lock();
        if latest <= since {
            return Err(late());
        }
        since = latest;
    }
}

/// Whether the SQLSTATE class blames the statement: bad data, a broken constraint, an exceeded limit, an error in a
/// trigger, or an unavailable lock.
fn is_about_statement(error: &Error) -> bool {
    error.code().is_some_and(|code| ["22", "23", "40", "54", "55", "P0", "XX"].contains(&&code.code()[..2]))
}

fn late() -> StoreError {
    StoreError::Unavailable(format!("the database did not answer within {STATEMENT_TIMEOUT:?}"))
}

async fn run(connection: &Connection, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>, Error> {
    for _ in 1..STATEMENT_ATTEMPTS {
        match connection.query(sql, params).await {
            Err(error) if lost_a_race(&error) => {}
            outcome => return outcome,
        }
    }
    connection.query(sql, params).await
}

/// Whether the statement conflicted with another node's, as when both start a task with one id. It was rolled back,
/// and will see the other's result when retried.
fn lost_a_race(error: &Error) -> bool {
    matches!(error.code(), Some(&SqlState::UNIQUE_VIOLATION | &SqlState::T_R_DEADLOCK_DETECTED))
}

pub(super) async fn with_statement_timeout<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T> {
    Ok(timeout(STATEMENT_TIMEOUT, call).await.map_err(|_| late())??)
}

/// A server's error without its detail, which may quote a row.
pub(super) fn describe(error: &Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {}", net::root_cause(cause)),
        (None, None) => error.to_string(),
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        Self::Unavailable(describe(&error))
    }
}
