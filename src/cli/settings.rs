//! The flags and environment variables with which `serve` and `check` override the settings file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::error::Result;
use crate::access::Secret;
use crate::bindings::PublicUrl;
use crate::config::{self, Config, Setting};

/// Values are strings here, since clap's own errors would quote a secret.
///
/// No variable's name ends in `_PORT` or `_HOST`: Kubernetes sets those for a service named `a2a-gateway`.
#[derive(clap::Args)]
pub(super) struct SettingsFlags {
    /// A TOML file of settings, which flags and variables override
    #[arg(long, value_name = "FILE", env = "A2A_GATEWAY_CONFIG")]
    config: Option<PathBuf>,

    /// Where clients connect [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDRESS", env = "A2A_GATEWAY_LISTEN")]
    listen: Option<String>,

    /// The address in cards, when a proxy stands in front
    #[arg(long, value_name = "URL", env = "A2A_GATEWAY_PUBLIC_URL")]
    public_url: Option<String>,

    /// Where operators connect [default: 127.0.0.1:8081, or a free port]
    #[arg(long, value_name = "ADDRESS", env = "A2A_GATEWAY_ADMIN_LISTEN")]
    admin_listen: Option<String>,

    /// The token that operators must send; prefer the variable, which `ps` does not show
    #[arg(long, value_name = "TOKEN", env = "A2A_GATEWAY_ADMIN_TOKEN", hide_env_values = true)]
    admin_token: Option<String>,

    /// Serve callers that have no credentials, even off loopback
    #[arg(long, value_name = "BOOL", env = "A2A_GATEWAY_ALLOW_ANONYMOUS")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_anonymous: Option<String>,

    /// An agent to serve at /NAME, by its base URL or its card's; repeat a NAME for replicas
    #[arg(long, value_name = "NAME=URL", env = "A2A_GATEWAY_AGENTS", hide_env_values = true)]
    #[arg(value_delimiter = ',')]
    agent: Vec<String>,

    /// Who answers a request that names no agent
    #[arg(long, value_name = "NAME", env = "A2A_GATEWAY_DEFAULT_AGENT")]
    default_agent: Option<String>,

    /// Where tasks are kept: a file, a postgres:// URL, or `memory` [default: a2a-gateway.db]
    #[arg(long, value_name = "PATH|URL", env = "A2A_GATEWAY_STORE", hide_env_values = true)]
    store: Option<String>,

    /// How long idle tasks are kept [default: 7d]
    #[arg(long, value_name = "DURATION", env = "A2A_GATEWAY_RETENTION")]
    retention: Option<String>,

    /// How long a stopping gateway serves on while it reports not ready [default: 0s]
    #[arg(long, value_name = "DURATION", env = "A2A_GATEWAY_SHUTDOWN_DELAY")]
    shutdown_delay: Option<String>,

    /// How long it then waits for calls in flight, and for tasks that it cannot hand over [default: 20s]
    #[arg(long, value_name = "DURATION", env = "A2A_GATEWAY_DRAIN")]
    drain: Option<String>,
}

impl SettingsFlags {
    pub(super) fn read(self) -> Result<Config> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        let base = &mut config;
        apply_flag(base, "listen", self.listen, config::listen_address, |to, it| to.listen = it)?;
        apply_flag(base, "public-url", self.public_url, str::parse::<PublicUrl>, |to, it| {
            to.public_url = Some(it);
        })?;
        apply_flag(base, "admin-listen", self.admin_listen, config::listen_address, |to, it| {
            to.admin_listen = Some(it);
        })?;
        apply_flag(base, "admin-token", self.admin_token, str::parse::<Secret>, |to, it| {
            to.admin.value.token = Some(it.value);
        })?;
        apply_flag(base, "allow-anonymous", self.allow_anonymous, boolean, |to, it| {
            to.access.value.auth.anonymous = it.value;
        })?;
        let name = |name: &str| Ok(name.to_owned());
        apply_flag(base, "default-agent", self.default_agent, name, |to, it| to.default_agent = Some(it))?;
        let location = |text: &str| config::store_location(text, Path::new(""));
        apply_flag(base, "store", self.store, location, |to, it| to.store = it.value)?;
        apply_flag(base, "retention", self.retention, config::nonzero_duration, |to, it| {
            to.retention = Some(it.value);
        })?;
        apply_flag(base, "shutdown-delay", self.shutdown_delay, config::duration, |to, it| {
            to.shutdown_delay = it.value;
        })?;
        apply_flag(base, "drain", self.drain, config::duration, |to, it| to.drain = it.value)?;
        add_agents(base, &self.agent)?;
        Ok(config)
    }
}

/// Overrides one setting with a flag. An empty value counts as not given.
fn apply_flag<T: Clone + Send + Sync + 'static>(
    config: &mut Config,
    flag: &str,
    text: Option<String>,
    convert: impl FnOnce(&str) -> std::result::Result<T, String>,
    set: fn(&mut Config, Setting<T>),
) -> Result {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(()) };
    let place = format!("--{flag} or A2A_GATEWAY_{}", flag.replace('-', "_").to_uppercase());
    let setting = Setting::new(convert(text.trim()).map_err(|why| format!("{place}: {why}"))?, place);
    config.overrule(move |config| set(config, setting.clone()));
    Ok(())
}

fn add_agents(config: &mut Config, agents: &[String]) -> Result {
    const PLACE: &str = "--agent or A2A_GATEWAY_AGENTS";
    let mut names = HashSet::new();
    for agent in agents.iter().map(|agent| agent.trim()).filter(|agent| !agent.is_empty()) {
        let named = agent.split_once('=').filter(|(name, _)| !name.contains("://"));
        let (name, url) = named
            .ok_or_else(|| format!("{PLACE}: expected NAME=URL, such as review=http://127.0.0.1:9999"))?;
        let (is_first, name, url) = (names.insert(name), name.to_owned(), url.to_owned());
        config.overrule(move |config| match is_first {
            true => config.add_remote(&name, url.clone(), PLACE),
            false => config.add_replica(&name, url.clone()),
        });
    }
    Ok(())
}

fn boolean(text: &str) -> std::result::Result<bool, String> {
    match &*text.to_ascii_lowercase() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("{text:?} is not `true` or `false`")),
    }
}
