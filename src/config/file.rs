//! The keys of the settings file. Their doc comments are the descriptions in its [schema](super::schema).

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::{AdminTlsTable, TlsTable};
use super::agent_table::AgentTable;
use super::document::{self, Document, Spanned, Text, value};
use super::values::{duration, listen_address, nonzero_duration, store_location};
use super::{Config, ConfigError, RegistrySettings, Setting};
use crate::access::{self, AdminSettings, AdminUser, Auth, Cors, Limits, Network, OidcSettings, Secret};
use crate::bindings::PublicUrl;
use crate::filters::{FilterSettings, Filters};
use crate::net::{DirectHosts, Proxy};
use crate::push;
use crate::quota::{QuotaRules, QuotaSettings};
use crate::signing::Signer;
use crate::store::{Bucket, Encryption};

/// The settings file of a2a-gateway. `${NAME}` in a string is an environment variable, and paths are relative to the file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "a2a-gateway settings")]
pub(super) struct File {
    /// Where clients connect. Port 0 picks a free one.
    #[schemars(extend("default" = "127.0.0.1:8080"))]
    listen: Text,
    /// The address in cards. It may have a path, which the proxy must strip. Otherwise the request's `Host`.
    pub public_url: Text,
    /// The gRPC address in cards, if it is not the host and port of `public_url`.
    pub public_grpc_url: Text,
    /// Where tasks are kept: a file, a `postgres://` URL, or `memory`. The default is in the working directory.
    #[schemars(extend("default" = "a2a-gateway.db"))]
    pub store: Text,
    /// Where large files are kept: a folder, or an `s3://`, `gs://` or `az://` URL. Otherwise in the store.
    files: Text,
    /// Keys for all content in the store and in `files`. The first encrypts, and each decrypts.
    #[schemars(with = "Vec<String>")]
    encryption_keys: Encryption,
    /// How long idle tasks and dead letters are kept.
    #[schemars(extend("default" = "7d"))]
    pub retention: Text,
    /// How long a stopping gateway serves on while it reports not ready.
    #[schemars(extend("default" = "0s"))]
    shutdown_delay: Text,
    /// How long it then waits for calls in flight, and for tasks that it cannot hand over.
    #[schemars(extend("default" = "20s"))]
    drain: Text,
    /// Who answers a request that names no agent. Otherwise the only agent, if there is just one.
    default_agent: Text,
    /// The networks whose `X-Forwarded-For` is believed.
    #[schemars(with = "Vec<String>")]
    trusted_proxies: Vec<Network>,
    /// An `http://` proxy for outgoing calls, with any `user:password@`. Empty for none.
    proxy: Text,
    /// The domains, addresses and networks that are reached without it.
    #[schemars(with = "Vec<String>")]
    no_proxy: Vec<DirectHosts>,
    /// How long a client's connection may go without a call.
    #[schemars(extend("default" = "620s"))]
    idle_timeout: Text,
    /// The listener for the console, the admin API and metrics.
    admin: Admin,
    /// TLS on the main listener.
    tls: Option<TlsTable>,
    /// Who may call.
    auth: Auth,
    /// What callers may use.
    limits: Limits,
    /// Web pages that may call the gateway.
    cors: Cors,
    /// Webhooks.
    push: push::Settings,
    /// Signs cards, and the tokens that name callers to agents.
    signing: Option<Signing>,
    /// Agents and keys that are added while the gateway runs.
    registry: Option<RegistrySettings>,
    /// What a caller or a group may use.
    quotas: Vec<Spanned<QuotaSettings>>,
    /// What content is blocked or masked.
    filters: Vec<Spanned<FilterSettings>>,
    /// The agents by name. Each is served at `/NAME`.
    #[schemars(with = "BTreeMap<String, AgentTable>")]
    agents: IndexMap<toml::Spanned<String>, AgentTable>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct Admin {
    /// Where operators connect. If the default is taken, a free port is used.
    #[schemars(extend("default" = "127.0.0.1:8081"))]
    listen: Text,
    /// The bearer token of the operator `admin`, who may do everything.
    token: Option<Secret>,
    /// Operators, each with a role.
    users: Vec<AdminUser>,
    /// The provider at which operators sign in.
    oidc: Option<OidcSettings>,
    /// TLS on the admin listener.
    tls: Option<AdminTlsTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `key`")]
struct Signing {
    /// A PEM file with a PKCS#8 private key.
    key: Spanned<String>,
}

impl Config {
    pub(crate) fn load(path: &Path) -> Result<Self, ConfigError> {
        let document = Document::open(path)?;
        let file: File = document.parse(|name| env::var(name).ok())?;
        let defaults = Self::default();
        let mut agents: Vec<_> = file.agents.into_iter().collect();
        agents.sort_by_key(|(name, _)| name.span().start);
        let agents = agents.into_iter().map(|(name, agent)| {
            let agent = Setting::new(agent.read(&document)?, document.place(&name.span()));
            Ok((name.into_inner(), agent))
        });
        let public_url = document.read(file.public_url, str::parse::<PublicUrl>)?;
        let with_grpc = document.read(file.public_grpc_url, |address| {
            let base = public_url.as_ref().ok_or("`public_grpc_url` needs a `public_url`")?;
            base.value.clone().with_grpc(address)
        })?;
        let store = document.read(file.store, |text| store_location(text, document.folder()))?;
        let table = |name: &str| format!("{}, [{name}]", path.display());
        let load_tls = |tls: Option<TlsTable>, name| {
            let loaded = tls.map(|tls| tls.load(document.folder())).transpose();
            loaded.map_err(|problem| ConfigError { place: table(name), problem })
        };
        let Admin { listen: admin_listen, token, users, mut oidc, tls } = file.admin;
        oidc.iter_mut().for_each(|oidc| oidc.ca = oidc.ca.take().map(|file| document.named(file)));
        let admin = AdminSettings { token, users, oidc, tls: load_tls(tls.map(Into::into), "admin.tls")? };
        let access = access::Settings {
            tls: load_tls(file.tls, "tls")?,
            auth: file.auth.with_paths(|file| document.named(file), document.folder()),
            limits: file.limits,
            cors: file.cors,
            trusted_proxies: file.trusted_proxies,
            ..Default::default()
        };
        let proxy =
            value(document.read(file.proxy, |url| Proxy::new(url, &file.no_proxy))?).unwrap_or_default();
        let (mut quotas, mut quota_holders, mut filters) =
            (QuotaRules::default(), Vec::new(), Filters::default());
        for quota in file.quotas {
            let holders = Setting::new(quota.get_ref().callers.clone().into(), document.place(&quota.span()));
            quotas.add(quota.into_inner()).map_err(|problem| holders.error(problem))?;
            quota_holders.push(holders);
        }
        let mut filtered_agents = Vec::new();
        for filter in file.filters {
            let place = document.place(&filter.span());
            filtered_agents
                .extend(filter.get_ref().agents().iter().map(|it| Setting::new(it.clone(), &place)));
            let added = filters.add(filter.into_inner(), &proxy, |file| document.named(file));
            added.map_err(|problem| ConfigError { place, problem })?;
        }
        Ok(Self {
            listen: document.read(file.listen, listen_address)?.unwrap_or(defaults.listen),
            admin_listen: document.read(admin_listen, listen_address)?,
            admin: Setting::new(admin, table("admin")),
            public_url: with_grpc.or(public_url),
            access: Setting::new(access, table("auth")),
            store: value(store).unwrap_or(defaults.store),
            files: value(document.read(file.files, |text| Bucket::url_of(text, document.folder()))?),
            encryption: file.encryption_keys,
            retention: value(document.read(file.retention, nonzero_duration)?),
            shutdown_delay: value(document.read(file.shutdown_delay, duration)?)
                .unwrap_or(defaults.shutdown_delay),
            drain: value(document.read(file.drain, duration)?).unwrap_or(defaults.drain),
            idle_timeout: value(document.read(file.idle_timeout, nonzero_duration)?)
                .unwrap_or(defaults.idle_timeout),
            proxy,
            quotas,
            quota_holders,
            filters,
            filtered_agents,
            push: file.push,
            signer: value(document.read(file.signing.map(|it| it.key), |key| signer(&document.named(key)))?),
            default_agent: document.read(file.default_agent, |name| Ok(name.to_owned()))?,
            agents: agents.collect::<Result<_, _>>()?,
            registry: file.registry,
            has_stored_keys: false,
            is_demo: false,
            file: Some(path.to_owned()),
            is_blank: document.is_blank(),
            // After all that names a file.
            inputs: document.inputs(),
            overrides: Vec::new(),
        })
    }
}

fn signer(path: &Path) -> Result<Arc<Signer>, String> {
    // The path is not quoted, since the key itself may have been put in its place.
    let pem = document::read_text(path).map_err(|error| format!("cannot read the key's file: {error}"))?;
    Signer::from_pem(&pem).map(Arc::new)
}
