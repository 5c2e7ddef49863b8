//! A gateway from its start to its shutdown.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::connection::ListenerShutdown;
use super::error::{StartError, StartFailure};
use super::listener::HttpListener;
use super::webhooks::WebhookWorker;
use super::{counts, origin_guard, parts};
use crate::access::Access;
use crate::admin::MadeToken;
use crate::bindings::{self, PublicUrl, Service};
use crate::config::{ADMIN_LISTEN, Config, Setting};
use crate::engine::Engine;
use crate::registry::Registry;
use crate::store::{Buckets, Storage};
use crate::telemetry::Telemetry;
use crate::{admin, delegation, store};

/// A gateway that is serving. Call [`shutdown`](Self::shutdown) to stop it gracefully.
pub struct Running {
    address: SocketAddr,
    admin_address: SocketAddr,
    pub(super) url: PublicUrl,
    /// Whether the default admin port was taken.
    pub(super) admin_moved: bool,
    /// Holds the current settings and agents.
    pub(super) registry: Arc<Registry>,
    pub(super) made_token: Arc<MadeToken>,
    pub(super) engine: Engine,
    pub(super) access: Arc<Access>,
    pub(super) service: Arc<Service>,
    pub(super) webhooks: WebhookWorker,
    pub(super) stop: CancellationToken,
    /// Closes the main listener.
    pub(super) clients: ListenerShutdown,
    /// A gateway that is dropped stops too.
    _guards: [DropGuard; 2],
    /// The listeners with their connections, and the background work.
    pub(super) workers: TaskTracker,
}

impl Running {
    pub(super) async fn start(mut config: Config) -> Result<Self, StartError> {
        let roster = config.resolve(&[])?;
        let buckets =
            Buckets::new(config.files.as_deref(), config.proxy.clone()).map_err(StartFailure::Files)?;
        let store = store::open(&config.store, &config.encryption).await.map_err(StartFailure::Store)?;
        let main = bind(config.listen.value, "--listen")?;
        let (admin, admin_moved) = bind_admin(config.admin_listen.as_ref())?;
        let (address, admin_address) = (main.address(), admin.address());
        // Record the key only after binding. Otherwise a start that failed on a busy port would leave an
        // unencrypted store that demands the key.
        config.encryption.record_key(&*store).await.map_err(StartFailure::Key)?;

        let url = local_url(if roster.rules.tls.is_some() { "https" } else { "http" }, address);
        let settings = parts::for_bindings(&config, &roster, &url);
        let telemetry = Arc::new(Telemetry::from_env(config.proxy.clone()));
        let engine =
            Engine::new(Storage::new(store, buckets), parts::for_engine(&config, &roster), telemetry);
        let access = Arc::new(Access::new(roster.rules));
        let service = Arc::new(Service::new(engine.clone(), access.clone(), settings));
        let registry =
            Registry::open(config, roster.members, engine.clone(), access.clone(), service.clone());
        let registry = registry.await.map_err(StartFailure::Registry)?;
        let config = registry.config();
        parts::warn_of_useless_entries(&registry, &access.rules());
        engine.start().await.map_err(StartFailure::Recovery)?;

        let (stop, workers) = (CancellationToken::new(), TaskTracker::new());
        let (clients, current) = (ListenerShutdown::new(stop.child_token()), access.clone());
        let routes = origin_guard::clients(access.clone(), bindings::router(service.clone()).await);
        workers.spawn(main.serve(
            routes,
            move || current.rules().tls.clone(),
            config.idle_timeout,
            clients.clone(),
        ));
        let (made_token, current) =
            (Arc::new(MadeToken::new(&config.store, admin_address.port())), access.clone());
        let routes = admin::router(
            engine.clone(),
            access.clone(),
            service.clone(),
            registry.clone(),
            made_token.clone(),
        );
        workers.spawn(admin.serve(
            origin_guard::operators(access.clone(), routes),
            move || current.rules().admin.tls.clone(),
            config.idle_timeout,
            ListenerShutdown::new(stop.child_token()),
        ));
        workers.spawn(stop.clone().run_until_cancelled_owned(registry.clone().run()));
        workers.spawn(stop.clone().run_until_cancelled_owned(regulate_starts(engine.clone())));
        workers.spawn(stop.clone().run_until_cancelled_owned(delegation::run_cascades(engine.clone())));
        workers.spawn(stop.clone().run_until_cancelled_owned(counts::write_forever(engine.clone())));
        workers.spawn(stop.clone().run_until_cancelled_owned(admin::share_figures(engine.clone())));
        workers.close();
        Ok(Self {
            address,
            admin_address,
            url,
            admin_moved,
            webhooks: WebhookWorker::start(&engine, parts::for_webhooks(&config), &stop),
            _guards: [&stop, &service.leaving].map(|token| token.clone().drop_guard()),
            made_token,
            registry,
            clients,
            engine,
            access,
            service,
            stop,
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
}

pub(super) fn local_url(scheme: &str, address: SocketAddr) -> PublicUrl {
    // Rebuilt without an IPv6 scope, which a URL cannot hold.
    let address = SocketAddr::new(address.ip(), address.port());
    format!("{scheme}://{address}").parse().expect("a socket address is a URL's host and port")
}

fn bind(address: SocketAddr, flag: &'static str) -> Result<HttpListener, StartFailure> {
    HttpListener::bind(address).map_err(|error| StartFailure::Listen { address, flag, error })
}

/// Binds the admin port. If the operator chose none and the default is in use, as with a second gateway on the
/// machine, it takes a free port and returns `true`.
fn bind_admin(chosen: Option<&Setting<SocketAddr>>) -> Result<(HttpListener, bool), StartFailure> {
    let bind = |address| bind(address, "--admin-listen");
    match bind(chosen.map_or(ADMIN_LISTEN, |chosen| chosen.value)) {
        Err(StartFailure::Listen { error, .. })
            if chosen.is_none() && error.kind() == ErrorKind::AddrInUse =>
        {
            Ok((bind((ADMIN_LISTEN.ip(), 0).into())?, true))
        }
        bound => Ok((bound?, false)),
    }
}

async fn regulate_starts(engine: Engine) {
    if let Err(error) = engine.start_gate.regulate().await {
        tracing::warn!(%error, "new tasks are no longer held back when the gateway is overloaded");
    }
}
