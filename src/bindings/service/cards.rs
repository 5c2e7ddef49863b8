//! An agent's cards as its clients get them.

use std::mem::take;
use std::sync::Arc;

use super::{Service, forwarded_security};
use crate::agents::{AgentError, Call, Policy};
use crate::bindings::listing::Listing;
use crate::engine::Caller;
use crate::protocol::{AgentCapabilities, AgentCard, Dialect, Error, ErrorKind, Result};

impl Service {
    /// The agent's card, with no interfaces and no signature yet.
    pub(in crate::bindings) async fn card(&self, agent: &Listing) -> Result<AgentCard> {
        self.card_from(agent, &*self.own_card(agent).await?)
    }

    /// The card as the agent gives it.
    pub(in crate::bindings) async fn own_card(&self, agent: &Listing) -> Result<Arc<AgentCard>> {
        self.engine.hosted(&agent.name)?.agent.card().await.map_err(AgentError::into_error)
    }

    /// Like [`Self::card`], for a card of the agent's that is already at hand.
    pub(in crate::bindings) fn card_from(&self, agent: &Listing, own: &AgentCard) -> Result<AgentCard> {
        let hosted = self.engine.hosted(&agent.name)?;
        Ok(self.for_clients(agent, own, &hosted.policy, own.has_extended_card()))
    }

    /// The card that clients would get for the agent's `own` card, with the gateway's addresses.
    pub(crate) fn publish(&self, agent: &str, own: &AgentCard) -> Option<AgentCard> {
        let (listing, hosted) = (self.agent(Some(agent)).ok()?, self.engine.hosted(agent).ok()?);
        let interfaces =
            [Dialect::V1, Dialect::V03].map(|dialect| listing.interfaces(&self.url(None), dialect));
        let card = self.for_clients(&listing, own, &hosted.policy, own.has_extended_card());
        Some(AgentCard { supported_interfaces: interfaces.concat(), ..card })
    }

    /// The extended card. If the agent has none, 0.3's JSON-RPC gives its own kind of error, and 0.3's
    /// `GetAgentCard` gives the public card.
    pub(super) async fn extended_card(
        &self,
        agent: &Listing,
        caller: &Caller,
        dialect: Dialect,
    ) -> Result<AgentCard> {
        let public = self.card(agent).await?;
        let extended = match public.has_extended_card() {
            true => self.own_extended_card(agent, caller).await,
            false => Err(Error::new(ErrorKind::UnsupportedOperation, "this agent has no extended card")),
        };
        match extended {
            Err(error) if error.kind == ErrorKind::UnsupportedOperation => match dialect {
                Dialect::V1 => Err(error),
                Dialect::V03Proto => Ok(public),
                _ => Err(Error { kind: ErrorKind::ExtendedAgentCardNotConfigured, ..error }),
            },
            card => card,
        }
    }

    async fn own_extended_card(&self, agent: &Listing, caller: &Caller) -> Result<AgentCard> {
        if !caller.is_authenticated() {
            return Err(Error::new(ErrorKind::Unauthenticated, "the extended card needs credentials"));
        }
        let hosted = self.engine.hosted(&caller.owner.agent)?;
        let call = Call::new(&caller.owner.caller, caller.headers.clone(), &hosted.policy);
        let own = hosted.agent.extended_card(call).await.map_err(AgentError::into_error)?;
        Ok(self.for_clients(agent, &own, &hosted.policy, true))
    }

    /// Rewrites an agent's card to declare the gateway's capabilities and security, whatever the agent supports
    /// itself.
    fn for_clients(
        &self,
        agent: &Listing,
        own: &AgentCard,
        policy: &Policy,
        has_extended: bool,
    ) -> AgentCard {
        let rules = self.rules();
        let mut extensions = own.capabilities.as_ref().map(|it| it.extensions.clone()).unwrap_or_default();
        if let Some(schemas) = policy.schemas.extension() {
            extensions.retain(|extension| extension.uri != schemas.uri);
            extensions.push(schemas);
        }
        let mut card = AgentCard {
            capabilities: Some(AgentCapabilities {
                streaming: Some(true),
                push_notifications: Some(true),
                // The extended card needs credentials, so it is offered only if the gateway checks any.
                extended_agent_card: Some(has_extended && rules.authenticates()),
                extensions,
            }),
            supported_interfaces: Vec::new(),
            signatures: Vec::new(),
            ..own.clone()
        };
        forwarded_security::keep_forwarded(&mut card, &policy.passed_on());
        if card.skills.is_empty() {
            card.skills.push(card.whole_as_skill());
        }
        let agents = take(&mut card.security_requirements);
        rules.declare(&agent.access, &mut card);
        let gateways = take(&mut card.security_requirements);
        card.security_requirements = forwarded_security::both(gateways, agents, &card.security_schemes);
        card
    }
}
