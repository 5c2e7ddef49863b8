//! A gateway from its start to its shutdown.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::listener::Listener;
use super::{Cause, StartError, screen};
use crate::access::Access;
use crate::agents::Remote;
use crate::bindings::{self, PublicUrl, Service};
use crate::config::{ADMIN_LISTEN, Config, Setting};
use crate::engine::{self, Engine};
use crate::telemetry::Telemetry;
use crate::{admin, push, store};

/// How long calls in flight get to finish by themselves. Those cut off lose nothing: a retry joins its task.
const GRACE: Duration = Duration::from_secs(2);

/// How long clients then get to read their last error.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// A gateway that serves. Call [`shutdown`](Self::shutdown) to stop it in good order.
pub struct Running {
    address: SocketAddr,
    admin_address: SocketAddr,
    pub(super) url: PublicUrl,
    /// Whether the default admin port was taken.
    pub(super) admin_moved: bool,
    /// Each agent's name, with its client if it is remote.
    pub(super) agents: Vec<(Arc<str>, Option<Arc<Remote>>)>,
    pub(super) engine: Engine,
    stop: DropGuard,
    /// The listeners with their connections, and webhook delivery.
    workers: TaskTracker,
}

impl Running {
    pub(super) async fn start(mut config: Config) -> Result<Self, StartError> {
        let roster = config.resolve()?;
        let store = store::open(&config.store).await.map_err(Cause::Store)?;
        let main = bind(config.listen.value, "--listen")?;
        let (admin, admin_moved) = bind_admin(config.admin_listen.as_ref())?;
        let (address, admin_address) = (main.address(), admin.address());

        let rules = roster.rules;
        let url = local_url(if rules.tls.is_some() { "https" } else { "http" }, address);
        if rules.signs_cards() && config.public_url.is_none() && address.ip().is_unspecified() {
            tracing::warn!("signed cards will name {url}, where no client can call; set public_url");
        }

        let members = roster.members.iter();
        let agents =
            members.clone().map(|member| (member.hosted.name.clone(), member.remote.clone())).collect();
        let settings = bindings::Settings {
            public_url: config.public_url.map(|url| url.value),
            local_url: url.clone(),
            default_agent: roster.default_agent,
            offers: members.map(|member| (member.hosted.name.to_string(), member.offer.clone())).collect(),
        };
        let guard = push::Guard::new(&config.push);
        let usual = engine::Limits::default();
        let telemetry = Arc::new(Telemetry::from_env());
        let engine = Engine::new(
            store.clone(),
            engine::Settings {
                agents: roster.members.into_iter().map(|member| member.hosted.into()).collect(),
                retention: config.retention,
                limits: engine::Limits {
                    open_tasks: rules.limits.open_tasks.unwrap_or(usual.open_tasks),
                    streams: rules.limits.streams.unwrap_or(usual.streams),
                },
                vault: config.push.vault.clone(),
                authenticates: rules.authenticates(),
                check_webhook: Arc::new(move |webhook| guard.check(webhook)),
                ..engine::Settings::default()
            },
            telemetry.clone(),
        );
        engine.start().await.map_err(Cause::Recovery)?;

        let (stop, workers) = (CancellationToken::new(), TaskTracker::new());
        let access = Arc::new(Access::new(rules));
        let service = Arc::new(Service::new(engine.clone(), access.clone(), settings));
        let clients = screen::clients(access.clone(), bindings::router(service.clone()).await);
        let operators =
            admin::router(engine.clone(), Arc::new(move |agent, card| service.publish(agent, card)));
        let operators = screen::operators(access.clone(), operators);
        workers.spawn(main.serve(clients, move || access.rules().tls.clone(), stop.clone()));
        workers.spawn(admin.serve(operators, || None, stop.clone()));
        workers.spawn(push::run(store, telemetry.clone(), config.push, stop.clone()));
        workers.spawn(telemetry.run(stop.clone()));
        workers.close();
        Ok(Self {
            address,
            admin_address,
            url,
            admin_moved,
            agents,
            engine,
            stop: stop.drop_guard(),
            workers,
        })
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where operators connect.
    pub fn admin_address(&self) -> SocketAddr {
        self.admin_address
    }

    /// Stops within a few seconds. Open tasks stay in the store, and go on at the next start.
    pub async fn shutdown(self) {
        tracing::info!("shutting down");
        drop(self.stop);
        _ = timeout(GRACE, self.workers.wait()).await;
        self.engine.shutdown().await;
        _ = timeout(LAST_WORDS, self.workers.wait()).await;
        _ = timeout(LAST_WORDS, self.engine.telemetry().flush()).await;
    }
}

pub(super) fn local_url(scheme: &str, address: SocketAddr) -> PublicUrl {
    // Rebuilt without an IPv6 scope, which a URL cannot hold.
    let address = SocketAddr::new(address.ip(), address.port());
    format!("{scheme}://{address}").parse().expect("a socket address is a URL's host and port")
}

fn bind(address: SocketAddr, flag: &'static str) -> Result<Listener, Cause> {
    Listener::bind(address).map_err(|error| Cause::Listen { address, flag, error })
}

/// Nobody asked for the default port, so a second gateway on the machine takes another.
fn bind_admin(chosen: Option<&Setting<SocketAddr>>) -> Result<(Listener, bool), Cause> {
    let bind = |address| bind(address, "--admin-listen");
    match bind(chosen.map_or(ADMIN_LISTEN, |chosen| chosen.value)) {
        Err(Cause::Listen { error, .. }) if chosen.is_none() && error.kind() == ErrorKind::AddrInUse => {
            Ok((bind((ADMIN_LISTEN.ip(), 0).into())?, true))
        }
        bound => Ok((bound?, false)),
    }
}
