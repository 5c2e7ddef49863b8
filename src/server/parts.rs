//! Derives each component's settings from the configuration, at the start and at every reload.

use std::sync::Arc;

use crate::access::AccessRules;
use crate::bindings::{self, PublicUrl};
use crate::config::{Config, Roster};
use crate::registry::Registry;
use crate::{engine, push};

pub(super) fn for_engine(config: &Config, roster: &Roster) -> engine::Settings {
    let (guard, usual, limits) =
        (push::WebhookGuard::new(&config.push), engine::Limits::default(), &roster.rules.limits);
    engine::Settings {
        retention: config.retention,
        drain: config.drain,
        limits: engine::Limits {
            open_tasks: limits.open_tasks.unwrap_or(usual.open_tasks),
            streams: limits.streams.unwrap_or(usual.streams),
            in_flight: limits.in_flight,
            delegation_tasks: limits.delegation_tasks,
        },
        quotas: config.quotas.clone(),
        vault: config.push.vault.clone(),
        check_webhook: Arc::new(move |webhook| guard.check(webhook)),
    }
}

pub(super) fn for_bindings(config: &Config, roster: &Roster, local_url: &PublicUrl) -> bindings::Settings {
    if roster.rules.signs_cards() && config.public_url.is_none() && config.listen.value.ip().is_unspecified()
    {
        tracing::warn!("signed cards will name {local_url}, where no client can call; set public_url");
    }
    bindings::Settings {
        public_url: config.public_url.as_ref().map(|url| url.value.clone()),
        local_url: local_url.clone(),
        filters: config.filters.clone(),
        default_agent: roster.default_agent.clone(),
    }
}

pub(super) fn for_webhooks(config: &Config) -> push::Settings {
    push::Settings { proxy: config.proxy.clone(), ..config.push.clone() }
}

/// Call this only after the registry has been read, since an entry may refer to a registered key or agent.
pub(super) fn warn_of_useless_entries(registry: &Registry, rules: &AccessRules) {
    let (config, agents) = (registry.config(), registry.names());
    let agents: Vec<_> = agents.iter().map(|name| &**name).collect();
    let problems = config.useless_entries(rules).into_iter().chain(config.unmatched_filter_entries(&agents));
    problems.for_each(|problem| tracing::warn!("{problem}"));
}
