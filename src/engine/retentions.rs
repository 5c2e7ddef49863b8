//! How long each agent's tasks are kept. The store remembers it, so that a start without the settings erases nothing.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::settings::Settings;
use crate::store::{DocumentKind, Result, Store};

const DEFAULT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Default)]
pub(super) struct Retentions {
    by_agent: HashMap<String, Duration>,
    /// The agents whose unknown retention has been logged.
    unknown: HashSet<String>,
}

impl Retentions {
    /// Only settings that name an agent and set a retention can shorten the one that is stored.
    pub(super) async fn update(&mut self, store: &dyn Store, settings: &Settings) -> Result<()> {
        // Read each time, since another gateway may have lengthened one. If that fails, nothing expires.
        self.by_agent.clear();
        let mut stored = HashMap::new();
        for agent in store.document_names(DocumentKind::Retention).await? {
            let content = store.document(DocumentKind::Retention, &agent).await?.unwrap_or_default();
            stored.extend(
                serde_json::from_slice(&content).ok().map(|millis| (agent, Duration::from_millis(millis))),
            );
        }
        let mut changed = Vec::new();
        for hosted in &settings.agents {
            let known = stored.get(&*hosted.name).copied();
            let retention = hosted
                .policy
                .retention
                .or(settings.retention)
                .unwrap_or(known.unwrap_or_default().max(DEFAULT));
            if known.is_none_or(|known| known.as_millis() != retention.as_millis()) {
                changed.push((hosted.name.clone(), retention));
            }
            stored.insert(hosted.name.to_string(), retention);
        }
        self.by_agent = stored;
        for (agent, retention) in changed {
            let millis = u64::try_from(retention.as_millis()).unwrap_or(u64::MAX);
            store.put_document(DocumentKind::Retention, &agent, millis.to_string().into()).await?;
        }
        Ok(())
    }

    /// `None` for an agent that no gateway of this version has served. Its tasks stay.
    pub(super) fn of(&mut self, agent: &str) -> Option<Duration> {
        let retention = self.by_agent.get(agent).copied();
        if retention.is_none() && !self.by_agent.is_empty() && self.unknown.insert(agent.to_owned()) {
            tracing::warn!(
                agent,
                "this agent's retention is unknown, so its tasks are kept; name it in the settings once to set one"
            );
        }
        retention
    }

    pub(super) fn shortest(&self) -> Duration {
        self.by_agent.values().copied().min().unwrap_or(DEFAULT)
    }
}
