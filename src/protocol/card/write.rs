//! Writes a card for the clients of one version, or of all.

use serde_json::{Value, json};

use super::{LEGACY_VERSION, security};
use crate::protocol::{AgentCard, AgentInterface, AgentSkill, Binding, SecurityRequirement};

/// Who a card is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CardForm {
    /// Only what 1.0 defines.
    V1,
    /// 1.0 with the members of 0.3, 0.2 and 0.1 beside it, for a client whose version is not known.
    Hybrid,
    /// Only what 0.3 defines.
    V03,
}

impl AgentCard {
    pub(crate) fn to_json(&self, form: CardForm) -> Value {
        let mut card = self.json_with_extras();
        if form == CardForm::V1 {
            return card;
        }
        let is_hybrid = form == CardForm::Hybrid;
        let interfaces = self.legacy_interfaces();
        if let Some(preferred) = interfaces.first() {
            card["url"] = json!(preferred.url);
            card["preferredTransport"] = json!(preferred.protocol_binding);
        }
        card["additionalInterfaces"] =
            interfaces.iter().map(|it| json!({"url": it.url, "transport": it.protocol_binding})).collect();
        card["protocolVersion"] = json!(LEGACY_VERSION);
        card["supportsAuthenticatedExtendedCard"] = json!(self.has_extended_card());

        let schemes = card.get_mut("securitySchemes").and_then(Value::as_object_mut).into_iter().flatten();
        schemes.for_each(|(_, scheme)| security::add_legacy_members(scheme, is_hybrid));
        add_security(&mut card, &self.security_requirements, is_hybrid);
        for (json, skill) in card["skills"].as_array_mut().into_iter().flatten().zip(&self.skills) {
            add_security(json, &skill.security_requirements, is_hybrid);
        }

        if !is_hybrid {
            remove(&mut card, "supportedInterfaces");
            remove(&mut card, "signatures");
            remove(&mut card["capabilities"], "extendedAgentCard");
        } else if !self.security_schemes.is_empty() {
            card["authentication"] = json!({"schemes": security::oldest_names(self)});
        }
        card
    }

    /// The interfaces marked for 0.x, or all if none is. JSON-RPC comes first, since 0.2 supports nothing else.
    pub(crate) fn legacy_interfaces(&self) -> Vec<&AgentInterface> {
        let is_legacy = |interface: &AgentInterface| interface.protocol_version.starts_with("0.");
        let has_legacy = self.supported_interfaces.iter().any(is_legacy);
        let mut all: Vec<_> =
            self.supported_interfaces.iter().filter(|it| is_legacy(it) || !has_legacy).collect();
        all.sort_by_key(|interface| interface.protocol_binding != Binding::JsonRpc.card_name());
        all
    }

    /// A skill made from the agent's name and description, for a card that lists none. A valid card needs one.
    pub(crate) fn whole_as_skill(&self) -> AgentSkill {
        let (id, name, description) = ("default".to_owned(), self.name.clone(), self.description.clone());
        AgentSkill { tags: vec![id.clone()], id, name, description, ..AgentSkill::default() }
    }

    pub(crate) fn has_extended_card(&self) -> bool {
        self.capabilities.as_ref().is_some_and(|capabilities| capabilities.extended_agent_card == Some(true))
    }
}

fn add_security(owner: &mut Value, requirements: &[SecurityRequirement], is_hybrid: bool) {
    if !requirements.is_empty() {
        owner["security"] = security::legacy_requirements(requirements);
    }
    if !is_hybrid {
        remove(owner, "securityRequirements");
    }
}

fn remove(object: &mut Value, key: &str) {
    if let Some(members) = object.as_object_mut() {
        members.remove(key);
    }
}
