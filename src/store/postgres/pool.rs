//! Connections that are made as needed, and calls on them that never wait for long.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Error, Row};

use super::connection::{Connection, Connector, Params};
use crate::net;
use crate::store::{Result, StoreError};

/// How long a call may take, with its wait for a connection.
pub(super) const PATIENCE: Duration = Duration::from_secs(4);

/// How often a statement is run that keeps losing races with other nodes.
const ATTEMPTS: usize = 4;

/// When a call last failed. It may have taken effect all the same, or be about to.
pub(super) type LastFailure = Arc<Mutex<Option<Instant>>>;

pub(super) struct Pool {
    connector: Connector,
    idle: Mutex<Vec<Connection>>,
    places: Semaphore,
    last_failure: LastFailure,
}

impl Pool {
    pub(super) fn new(connector: Connector, size: usize, last_failure: LastFailure) -> Self {
        Self { connector, idle: Mutex::default(), places: Semaphore::new(size), last_failure }
    }

    pub(super) async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        let outcome = in_time(self.run(sql, params)).await;
        if outcome.is_err() {
            *self.last_failure.lock() = Some(Instant::now());
            // They may lead to a server that is frozen, gone, or no longer the primary.
            self.idle.lock().clear();
        }
        outcome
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

    async fn run(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>, Error> {
        let _place = self.places.acquire().await;
        let mut loan = Loan { pool: self, connection: None };
        let connection = loan.connection.insert(match self.take_idle() {
            Some(connection) => connection,
            // Boxed, so that the rare handshake does not make every call's future large.
            None => Box::pin(self.connector.connect(|_| {})).await?,
        });
        for _ in 1..ATTEMPTS {
            match connection.query(sql, params).await {
                Err(error) if lost_a_race(&error) => {}
                outcome => return outcome,
            }
        }
        connection.query(sql, params).await
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop()).find(|connection| !connection.client.is_closed())
    }
}

/// Gives a connection back even if its caller hangs up. The driver then skips the answer.
struct Loan<'a> {
    pool: &'a Pool,
    connection: Option<Connection>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().extend(self.connection.take());
    }
}

/// Two nodes started a task of one id. The loser's statement was undone, and will see the winner's next time.
fn lost_a_race(error: &Error) -> bool {
    matches!(error.code(), Some(&SqlState::UNIQUE_VIOLATION | &SqlState::T_R_DEADLOCK_DETECTED))
}

pub(super) async fn in_time<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T> {
    let late = |_| StoreError::Unavailable(format!("the database did not answer within {PATIENCE:?}"));
    Ok(timeout(PATIENCE, call).await.map_err(late)??)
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
