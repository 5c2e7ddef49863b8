//! The members of a card that no version of A2A defines.
//!
//! The generated type has no fields for them, so they are kept in a private extension until the card is written as
//! JSON. No client ever sees that extension.

use serde_json::{Map, Value, json};

use super::lenient::Lenient;
use crate::protocol::{AgentCard, AgentExtension, Struct};

const URI: &str = "urn:a2a-gateway:other-members";

const OF_CARD: &str = "name description supportedInterfaces provider version documentationUrl capabilities \
    securitySchemes securityRequirements defaultInputModes defaultOutputModes skills signatures iconUrl url \
    preferredTransport additionalInterfaces protocolVersion security supportsAuthenticatedExtendedCard authentication";
const OF_CAPABILITIES: &str =
    "streaming pushNotifications extensions extendedAgentCard stateTransitionHistory";
const OF_PROVIDER: &str = "organization url";
const OF_SKILL: &str =
    "id name description tags examples inputModes outputModes securityRequirements security";

/// `None` if the card has no such members.
pub(super) fn read(card: Lenient) -> Option<AgentExtension> {
    let of_skills: Vec<_> = card.get("skills").items().map(|skill| others(skill, OF_SKILL)).collect();
    let [of_card, of_capabilities, of_provider] =
        [(card, OF_CARD), (card.get("capabilities"), OF_CAPABILITIES), (card.get("provider"), OF_PROVIDER)]
            .map(|(object, standard)| others(object, standard));
    let has_any = of_skills.iter().chain([&of_card, &of_capabilities, &of_provider]).any(|it| !it.is_empty());
    let all = json!({"card": of_card, "capabilities": of_capabilities, "provider": of_provider, "skills": of_skills});
    has_any.then(|| AgentExtension {
        uri: URI.to_owned(),
        params: Struct::new(&all).ok(),
        ..Default::default()
    })
}

impl AgentCard {
    /// The card as protobuf carries it, and as the SDKs see it when they check its signature.
    pub(crate) fn without_extras(mut self) -> Self {
        self.capabilities.iter_mut().for_each(|it| it.extensions.retain(|extension| extension.uri != URI));
        self
    }

    /// Its 1.0 JSON, with the extras where the agent had them.
    pub(super) fn json_with_extras(&self) -> Value {
        let mut extensions = self.capabilities.iter().flat_map(|it| &it.extensions);
        let Some(extras) = extensions.find(|extension| extension.uri == URI) else { return json!(self) };
        let (mut card, extras) = (json!(self.clone().without_extras()), json!(extras.params));
        // An agent may have written the extension itself, so its members are filtered again.
        let add = |object: Option<&mut Value>, extras: &Value, standard| {
            if let Some(Value::Object(members)) = object {
                members.extend(others(Lenient(extras), standard));
            }
        };
        add(Some(&mut card), &extras["card"], OF_CARD);
        add(card.get_mut("capabilities"), &extras["capabilities"], OF_CAPABILITIES);
        add(card.get_mut("provider"), &extras["provider"], OF_PROVIDER);
        for index in 0..self.skills.len() {
            add(card["skills"].get_mut(index), &extras["skills"][index], OF_SKILL);
        }
        card
    }
}

fn others(object: Lenient, standard: &str) -> Map<String, Value> {
    let is_standard =
        |key: &str| standard.split(' ').any(|name| key.replace('_', "").eq_ignore_ascii_case(name));
    let others = object.members().filter(|(key, value)| !is_standard(key) && value.exists());
    others.map(|(key, value)| (key.clone(), value.0.clone())).collect()
}
