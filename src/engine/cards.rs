//! An agent's cards as its clients get them.

use super::caller::Caller;
use super::forwarded;
use super::handle::Engine;
use super::policy::Policy;
use crate::agents::{AgentError, Call};
use crate::protocol::{AgentCapabilities, AgentCard, Error, ErrorKind, Result};

impl Engine {
    /// The agent's card with the gateway's capabilities. The bindings add addresses and security.
    pub(crate) async fn card(&self, agent: &str) -> Result<AgentCard> {
        let hosted = self.hosted(agent)?;
        let card = hosted.agent.card().await.map_err(AgentError::into_error)?;
        let has_extended = card.capabilities.as_ref().is_some_and(AgentCapabilities::extended_agent_card);
        Ok(for_clients(&card, &hosted.policy, has_extended && self.settings().authenticates))
    }

    /// The agent's own extended card, treated like its public one.
    pub(crate) async fn extended_card(&self, caller: &Caller) -> Result<AgentCard> {
        let card = self.card(&caller.owner.agent).await?;
        if !card.capabilities.is_some_and(|capabilities| capabilities.extended_agent_card()) {
            return Err(Error::new(ErrorKind::UnsupportedOperation, "this agent has no extended card"));
        }
        if !caller.is_authenticated() {
            return Err(Error::new(ErrorKind::Unauthenticated, "the extended card needs credentials"));
        }
        let hosted = self.hosted(&caller.owner.agent)?;
        let call = Call {
            caller: caller.owner.caller.clone(),
            headers: caller.headers.clone(),
            has_own_credentials: forwarded::any_in(&caller.headers, &hosted.policy),
            ..Call::default()
        };
        let card = hosted.agent.extended_card(call).await.map_err(AgentError::into_error)?;
        Ok(for_clients(&card, &hosted.policy, true))
    }
}

/// The card claims what the gateway does, whatever the agent can do itself.
fn for_clients(card: &AgentCard, policy: &Policy, has_extended: bool) -> AgentCard {
    let mut extensions = card.capabilities.as_ref().map(|c| c.extensions.clone()).unwrap_or_default();
    if let Some(schemas) = policy.schemas.extension() {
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
