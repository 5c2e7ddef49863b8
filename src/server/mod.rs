//! Puts the parts together: settings, store, engine, webhooks and the two listeners.

mod banner;
mod listener;
mod running;
mod screen;

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::agents::Agent;
use crate::config::{Config, ConfigError, Setting};
use crate::protocol;
use crate::store::{Location, OpenError};

pub(crate) use banner::say;
pub use running::Running;

/// A gateway that has not started yet.
///
/// ```no_run
/// # async fn run() -> Result<(), a2a_gateway::StartError> {
/// use a2a_gateway::{Gateway, agents::Demo};
///
/// Gateway::new().agent("demo", Demo::new()).remote_agent("review", "http://127.0.0.1:9999").serve().await
/// # }
/// ```
#[derive(Default)]
#[must_use]
pub struct Gateway {
    config: Config,
}

impl Gateway {
    /// A gateway with the defaults of `a2a-gateway serve`.
    pub fn new() -> Self {
        Self::default()
    }

    /// A gateway with the settings in a TOML file. The methods below override them.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, StartError> {
        Ok(Config::load(path.as_ref())?.into())
    }

    /// Where clients connect. Port 0 picks a free one.
    pub fn listen(mut self, address: impl Into<SocketAddr>) -> Self {
        self.config.listen = Setting::new(address.into(), "listen");
        self
    }

    /// Where operators connect. Port 0 picks a free one.
    pub fn admin_listen(mut self, address: impl Into<SocketAddr>) -> Self {
        self.config.admin_listen = Some(Setting::new(address.into(), "admin_listen"));
        self
    }

    /// Serves callers that have no credentials, even off loopback.
    pub fn allow_anonymous(mut self) -> Self {
        self.config.access.value.auth.anonymous = true;
        self
    }

    /// Keeps tasks in this file.
    pub fn store(mut self, path: impl Into<PathBuf>) -> Self {
        self.config.store = Location::File(path.into());
        self
    }

    /// Keeps tasks in memory, so that they end with the process.
    pub fn in_memory(mut self) -> Self {
        self.config.store = Location::Memory;
        self
    }

    /// Serves an agent of this process at `/name`.
    pub fn agent(mut self, name: &str, agent: impl Agent) -> Self {
        self.config.add_local(name, Arc::new(agent));
        self
    }

    /// Serves the A2A agent whose base URL or card is `url` at `/name`.
    pub fn remote_agent(mut self, name: &str, url: impl Into<String>) -> Self {
        self.config.add_remote(name, url.into(), "remote_agent");
        self
    }

    /// Opens the store and starts to serve, in the background.
    pub async fn start(self) -> Result<Running, StartError> {
        Running::start(self.config).await
    }

    /// Starts, prints where it listens, and serves until SIGINT or SIGTERM.
    pub async fn serve(self) -> Result<(), StartError> {
        // Before the addresses are printed, since whoever reads them may signal at once.
        let stop = stop_signal().map_err(Cause::Signals)?;
        let running = self.start().await?;
        tokio::select! {
            () = stop => {}
            () = async { banner::print(&running).await; std::future::pending().await } => {}
        }
        running.shutdown().await;
        Ok(())
    }
}

impl From<Config> for Gateway {
    fn from(config: Config) -> Self {
        Self { config }
    }
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

/// Why a gateway did not start. Its message is meant for the operator.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct StartError(Box<Cause>);

/// The message alone, since `main` prints this when it returns the error.
impl std::fmt::Debug for StartError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Config(ConfigError),
    #[error(transparent)]
    Store(OpenError),
    #[error("cannot listen on {address}: {error}; choose another address with {flag}")]
    Listen { address: SocketAddr, flag: &'static str, error: io::Error },
    #[error("cannot resume the stored tasks: {0}")]
    Recovery(protocol::Error),
    #[error("cannot watch for signals: {0}")]
    Signals(io::Error),
}

impl From<Cause> for StartError {
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl From<ConfigError> for StartError {
    fn from(error: ConfigError) -> Self {
        Cause::Config(error).into()
    }
}
