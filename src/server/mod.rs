//! Starts, reloads and stops a gateway: its settings, store, engine, webhooks and two listeners.

mod banner;
mod connection;
mod counts;
mod error;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod listener;
mod origin_guard;
mod parts;
mod reload;
mod running;
mod shutdown;
mod signals;
mod webhooks;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join;

use crate::agents::Agent;
use crate::config::{Config, Setting};
use crate::store::Location;
use error::StartFailure;

pub(crate) use banner::{printable, say};
pub use error::StartError;
pub use running::Running;

/// A gateway that has not started yet.
///
/// The methods set what a program most often needs. All other settings, such as a PostgreSQL store, TLS and
/// callers, come [from a file](Self::from_file).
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
    pub fn listen(self, address: impl Into<SocketAddr>) -> Self {
        let address = address.into();
        self.with(move |config| config.listen = Setting::new(address, "listen"))
    }

    /// Where operators connect. Port 0 picks a free one.
    pub fn admin_listen(self, address: impl Into<SocketAddr>) -> Self {
        let address = address.into();
        self.with(move |config| config.admin_listen = Some(Setting::new(address, "admin_listen")))
    }

    /// Serves callers that have no credentials, even off loopback.
    pub fn allow_anonymous(self) -> Self {
        self.with(|config| config.access.value.auth.anonymous = true)
    }

    /// Keeps tasks in this file.
    pub fn store(self, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        self.with(move |config| config.store = Location::File(path.clone()))
    }

    /// Keeps tasks in memory, so that they end with the process.
    pub fn in_memory(self) -> Self {
        self.with(|config| config.store = Location::Memory)
    }

    /// Serves an agent of this process at `/name`.
    pub fn agent(self, name: &str, agent: impl Agent) -> Self {
        let (name, agent) = (name.to_owned(), Arc::new(agent));
        self.with(move |config| config.add_local(&name, agent.clone()))
    }

    /// Serves the A2A agent whose base URL or card is `url` at `/name`.
    pub fn remote_agent(self, name: &str, url: impl Into<String>) -> Self {
        let (name, url) = (name.to_owned(), url.into());
        self.with(move |config| config.add_remote(&name, url.clone(), "remote_agent"))
    }

    fn with(mut self, change: impl Fn(&mut Config) + Send + Sync + 'static) -> Self {
        self.config.overrule(change);
        self
    }

    /// Opens the store and starts to serve, in the background.
    pub async fn start(self) -> Result<Running, StartError> {
        Running::start(self.config).await
    }

    /// Starts, prints where it listens, reloads the settings file when it changes, and serves until SIGINT or
    /// SIGTERM. A second signal cuts the shutdown short.
    pub async fn serve(self) -> Result<(), StartError> {
        // Install the handlers before printing the addresses, since whoever reads those may send a signal at once.
        let mut stop_signals = signals::StopSignals::watch().map_err(StartFailure::Signals)?;
        let reload_signals = signals::ReloadSignals::watch().map_err(StartFailure::Signals)?;
        let mut running = self.start().await?;
        let agents = banner::print(&running);
        tokio::select! {
            () = stop_signals.next() => {}
            _ = join(agents, running.follow_settings(reload_signals)) => {}
        }
        running.shutdown_unless(stop_signals.next()).await;
        Ok(())
    }
}

impl From<Config> for Gateway {
    fn from(config: Config) -> Self {
        Self { config }
    }
}
