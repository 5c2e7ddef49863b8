//! Connections that are made as needed, and calls on them that never wait for long.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Error, Row};

use super::connection::{Connection, Connector, Params};
use crate::net;
use crate::store::{Result, StoreError};

/// How long a call waits for a connection, and then for its answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(4);

/// How often a statement is run that keeps losing races with other nodes.
const ATTEMPTS: usize = 4;

/// When a call last failed. It may have taken effect all the same, or be about to.
pub(super) type LastFailure = Arc<Mutex<Option<Instant>>>;

pub(super) struct Pool {
    connector: Connector,
    idle: Arc<Idle>,
    places: Semaphore,
    /// Handshakes are costly, and many at once would keep a busy machine from finishing any.
    handshake: Arc<Semaphore>,
    last_failure: LastFailure,
}

#[derive(Default)]
struct Idle {
    connections: Mutex<Vec<Connection>>,
    added: Notify,
}

impl Idle {
    fn add(&self, connection: Connection) {
        self.connections.lock().push(connection);
        self.added.notify_one();
    }

    fn take(&self) -> Option<Connection> {
        let mut connections = self.connections.lock();
        std::iter::from_fn(|| connections.pop()).find(|connection| !connection.client.is_closed())
    }
}

impl Pool {
    pub(super) fn new(connector: Connector, size: usize, last_failure: LastFailure) -> Self {
        let (places, handshake) = (Semaphore::new(size), Semaphore::new(1).into());
        Self { connector, idle: Arc::default(), places, handshake, last_failure }
    }

    pub(super) async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        let mut loan = in_time(self.borrow()).await?;
        let Some(connection) = &mut loan.connection else { unreachable!("a new loan has its connection") };
        let outcome = in_time(run(connection, sql, params)).await;
        if outcome.is_err() {
            *self.last_failure.lock() = Some(Instant::now());
            // It may lead to a server that is frozen, gone, or no longer the primary.
            loan.connection = None;
        }
        outcome
    }

    pub(super) fn close_idle(&self) {
        self.idle.connections.lock().clear();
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

    /// Takes the first connection to come free or to be made.
    async fn borrow(&self) -> Result<Loan<'_>, Error> {
        let _place = self.places.acquire().await.ok();
        loop {
            if let connection @ Some(_) = self.idle.take() {
                return Ok(Loan { idle: &self.idle, connection, _place });
            }
            tokio::select! {
                biased;
                () = self.idle.added.notified() => {}
                outcome = self.grow() => outcome?,
            }
        }
    }

    /// A handshake that has begun goes on without its caller.
    async fn grow(&self) -> Result<(), Error> {
        let turn = self.handshake.clone().acquire_owned().await;
        if !self.idle.connections.lock().is_empty() {
            return Ok(());
        }
        let (connector, idle) = (self.connector.clone(), self.idle.clone());
        let connecting = tokio::spawn(timeout(2 * PATIENCE, async move {
            let _turn = turn;
            connector.connect(|_| {}).await.map(|connection| idle.add(connection))
        }));
        if let Ok(Ok(outcome)) = connecting.await { outcome } else { Ok(()) }
    }
}

/// Gives a connection back even if its caller hangs up. The driver then skips the answer.
struct Loan<'a> {
    idle: &'a Idle,
    connection: Option<Connection>,
    _place: Option<SemaphorePermit<'a>>,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.idle.add(connection);
        }
    }
}

async fn run(connection: &mut Connection, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>, Error> {
    for _ in 1..ATTEMPTS {
        match connection.query(sql, params).await {
            Err(error) if lost_a_race(&error) => {}
            outcome => return outcome,
        }
    }
    connection.query(sql, params).await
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
