//! An agent as the engine knows it: by name, with the operator's rules for it.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName};

use super::{Caller, Schemas};
use crate::agents::{Agent, AgentError, Call};
use crate::protocol::{AgentCapabilities, AgentCard, Error, ErrorKind, Result};

pub(crate) struct Hosted {
    pub name: Arc<str>,
    pub agent: Arc<dyn Agent>,
    pub policy: Policy,
}

#[derive(Clone)]
pub(crate) struct Policy {
    /// For one turn of a task.
    pub timeout: Duration,
    /// How long after its turn has ended a repeated message still joins it.
    pub retry_window: Duration,
    pub retention: Option<Duration>,
    pub schemas: Schemas,
    /// How many turns the agent works on at once.
    pub concurrency: Option<NonZeroUsize>,
    /// How many more may wait for it.
    pub queue: usize,
    /// The caller's own headers that the agent needs.
    pub forward_headers: Vec<HeaderName>,
}

impl Default for Policy {
    fn default() -> Self {
        // Agents work for hours, and a client that lost a reply may not notice until the next day.
        let day = Duration::from_secs(24 * 3600);
        Self {
            timeout: day,
            retry_window: day,
            retention: None,
            schemas: Schemas::default(),
            concurrency: None,
            queue: 1000,
            forward_headers: Vec::new(),
        }
    }
}

impl Hosted {
    pub(super) async fn card(&self, authenticates: bool) -> Result<AgentCard> {
        let card = self.agent.card().await.map_err(AgentError::into_error)?;
        let has_extended = card.capabilities.as_ref().is_some_and(AgentCapabilities::extended_agent_card);
        Ok(self.present(&card, has_extended && authenticates))
    }

    pub(super) async fn extended_card(&self, caller: &Caller) -> Result<AgentCard> {
        let call =
            Call { caller: caller.owner.caller.clone(), headers: caller.headers.clone(), ..Call::default() };
        Ok(self.present(&self.agent.extended_card(call).await.map_err(AgentError::into_error)?, true))
    }

    pub(super) fn has_credentials(&self, headers: &HeaderMap) -> bool {
        self.policy.forward_headers.iter().any(|name| headers.contains_key(name))
    }

    /// The card claims what the gateway does, whatever the agent can do itself.
    fn present(&self, card: &AgentCard, has_extended: bool) -> AgentCard {
        let mut extensions = card.capabilities.as_ref().map(|c| c.extensions.clone()).unwrap_or_default();
        if let Some(schemas) = self.policy.schemas.extension() {
            extensions.retain(|extension| extension.uri != schemas.uri);
            extensions.push(schemas);
        }
        let mut card = AgentCard {
            capabilities: Some(AgentCapabilities {
                streaming: Some(true),
                push_notifications: Some(true),
                extended_agent_card: Some(has_extended),
                extensions,
            }),
            supported_interfaces: Vec::new(),
            security_schemes: Default::default(),
            security_requirements: Vec::new(),
            signatures: Vec::new(),
            ..card.clone()
        };
        card.skills.iter_mut().for_each(|skill| skill.security_requirements.clear());
        if card.skills.is_empty() {
            card.skills.push(card.whole_as_skill());
        }
        card
    }
}

/// Refuses a client that did not ask for an extension that the card requires.
pub(super) fn check_extensions(card: &AgentCard, requested: &[String]) -> Result<()> {
    let mut declared = card.capabilities.iter().flat_map(|capabilities| &capabilities.extensions);
    match declared.find(|extension| extension.required && !requested.contains(&extension.uri)) {
        Some(missing) => Err(Error::new(
            ErrorKind::ExtensionSupportRequired,
            format!("the agent requires the extension {}; name it in A2A-Extensions", missing.uri),
        )),
        None => Ok(()),
    }
}
