//! One session with the database.

use std::collections::HashMap;
use std::future::poll_fn;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Config, Error, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::DatabaseUrl;

/// The settings of each session. Statements are planned once, perhaps while the tables are empty, so the planner is
/// restricted to the index scans that they were written for. The server's time-out is a little shorter than the
/// gateway's.
const SETTINGS: &str = "
    SET search_path = a2a_gateway;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '3500ms';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SET a2a_gateway.format = 2;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// How long one host is tried before the next is tried as well. The driver's own time-out covers only the TCP
/// handshake, so it would wait forever on a frozen server.
const NEXT_HOST_DELAY: Duration = Duration::from_secs(1);

/// The time-out for each of a host's addresses, short enough to try the next before the waiting call times out.
const TCP_CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);

/// How long a gateway that starts waits for its first connection.
pub(super) const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A node's id, chosen at random at each start.
pub(super) type NodeId = i64;

pub(super) type Params<'a> = [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(super) struct DatabaseConnector {
    hosts: Vec<Config>,
    tls: MakeRustlsConnect,
}

impl DatabaseConnector {
    pub(super) fn new(address: &DatabaseUrl, node: NodeId) -> std::io::Result<Self> {
        let (mut hosts, mut tls) = (address.hosts.clone(), address.trust.client_config()?);
        for config in &mut hosts {
            // Other nodes use this name to find the sessions of a node whose lease has expired.
            config.application_name(format!("a2a-gateway {node}"));
            if config.get_connect_timeout().is_none() {
                config.connect_timeout(TCP_CONNECT_TIMEOUT);
            }
        }
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { hosts, tls: MakeRustlsConnect::new(tls) })
    }

    /// `on_notification` gets the payload of each notification.
    pub(super) async fn connect(
        &self,
        on_notification: impl Fn(&str) + Send + 'static,
    ) -> Result<Connection, Error> {
        let connection = self.open(on_notification).await?;
        connection.client.batch_execute(SETTINGS).await?;
        Ok(connection)
    }

    /// Whether each connection has its own server session. A pooler that shares sessions would lose the gateway's
    /// settings and notifications, and leak those settings to other programs.
    pub(super) async fn has_own_sessions(&self) -> Result<bool, Error> {
        self.open(|_| {}).await?.keeps_session_from(&self.open(|_| {}).await?).await
    }

    async fn open(&self, on_notification: impl Fn(&str) + Send + 'static) -> Result<Connection, Error> {
        let mut untried = self.hosts.iter();
        let mut attempts = FuturesUnordered::new();
        let (client, mut socket) = loop {
            if let Some(config) = untried.next() {
                attempts.push(config.connect(self.tls.clone()));
            }
            match timeout(NEXT_HOST_DELAY, attempts.next()).await {
                Ok(Some(Ok(connected))) => break connected,
                Ok(Some(Err(error))) if attempts.is_empty() && untried.len() == 0 => return Err(error),
                _ => {}
            }
        };
        let driver = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    on_notification(notification.payload());
                }
            }
        }));
        Ok(Connection {
            client,
            statements: Mutex::default(),
            answered: Instant::now().into(),
            _driver: driver,
        })
    }
}

/// Dropping it closes the socket, even if the server does not answer.
pub(super) struct Connection {
    pub client: Client,
    statements: Mutex<HashMap<&'static str, Statement>>,
    /// When it last finished a statement.
    pub answered: Mutex<Instant>,
    _driver: AbortOnDropHandle<()>,
}

impl Connection {
    /// Runs one statement as a transaction of its own, and returns once that has committed.
    pub(super) async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>, Error> {
        let known = self.statements.lock().get(sql).cloned();
        let statement = match known {
            Some(statement) => statement,
            None => {
                let statement = self.client.prepare(sql).await?;
                self.statements.lock().entry(sql).or_insert(statement).clone()
            }
        };
        self.client.query(&statement, params).await.inspect(|_| *self.answered.lock() = Instant::now())
    }

    /// Whether this connection keeps one session that `other` does not get. It catches both kinds of pooler: those
    /// that hand out the session last freed, and those that rotate.
    pub(super) async fn keeps_session_from(&self, other: &Self) -> Result<bool, Error> {
        let first = self.session().await?;
        Ok(self.session().await? == first && other.session().await? != first)
    }

    /// The session's process id. It uses no prepared statement, which a pooler might not support.
    async fn session(&self) -> Result<i32, Error> {
        self.client.query_typed_one("SELECT pg_backend_pid()", &[]).await?.try_get(0)
    }
}
