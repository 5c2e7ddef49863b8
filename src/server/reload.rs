//! Reloads the settings file while the gateway runs.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::signals::ReloadSignals;
use super::webhooks::WebhookWorker;
use super::{Running, parts};
use crate::config::{Inputs, Revision};

/// How often the files are checked for changes. Polling works on every file system, and change notifications do
/// not.
const FILE_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// How long the files must stay unchanged after they were read, so that a half-written file is not used.
const SETTLE_TIME: Duration = Duration::from_millis(500);

impl Running {
    /// Reloads on SIGHUP, and when a file changes. It never returns.
    pub(super) async fn follow_settings(&mut self, mut reload_signals: ReloadSignals) {
        // After a failed reload, try again at every poll. The fix may be in a file that only the new settings name,
        // which is not being watched yet.
        let mut problem = None;
        loop {
            let is_asked = timeout(FILE_POLL_INTERVAL, reload_signals.next()).await.is_ok();
            let config = self.registry.config();
            if config.file.is_none() {
                if is_asked {
                    tracing::warn!("SIGHUP does nothing, since there is no settings file");
                }
            } else if is_asked || problem.is_some() || have_changed(&config.inputs).await {
                let found = self.reload().await.err();
                if let Some(problem) = found.as_ref().filter(|_| is_asked || found != problem) {
                    tracing::error!(problem, "cannot reload the settings; the old ones stay");
                }
                problem = found;
            }
        }
    }

    async fn reload(&mut self) -> Result<(), String> {
        loop {
            let (config, members, rules) =
                (self.registry.config(), self.registry.members_in_file(), self.access.rules());
            let revision = blocking(move || config.revise(&members, &rules)).await;
            let revision = revision.map_err(|error| error.to_string())?;
            sleep(SETTLE_TIME).await;
            if !have_changed(&revision.config.inputs).await {
                self.adopt(revision).await;
                return Ok(());
            }
        }
    }

    async fn adopt(&mut self, Revision { config, roster, postponed }: Revision) {
        let for_bindings = parts::for_bindings(&config, &roster, &self.url);
        // Replace the webhook worker first, so that the old one never refuses a webhook that only the new settings
        // allow.
        if config.push != self.registry.config().push {
            self.webhooks.stop().await;
            self.webhooks = WebhookWorker::start(&self.engine, parts::for_webhooks(&config), &self.stop);
        }
        let agents: Vec<_> = roster.members.iter().map(|member| member.hosted.name.clone()).collect();
        self.engine.reconfigure(parts::for_engine(&config, &roster));
        self.service.reconfigure(for_bindings);
        self.registry.adopt(config, roster).await;
        parts::warn_of_useless_entries(&self.registry, &self.access.rules());

        if !postponed.is_empty() {
            tracing::warn!(keys = postponed.join(", "), "these settings change only at a restart");
        }
        tracing::info!(agents = agents.join(", "), "reloaded the settings");
    }
}

async fn have_changed(inputs: &Inputs) -> bool {
    let inputs = inputs.clone();
    blocking(move || inputs.have_changed()).await
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
