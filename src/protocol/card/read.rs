//! Reads a card of any version, and fills in what a valid 1.0 card must have.

use serde_json::Value;

use super::lenient::Lenient;
use super::{extras, security};
use crate::protocol::{
    AgentCapabilities, AgentCard, AgentExtension, AgentInterface, AgentProvider, AgentSkill, Binding, Struct,
    Surrogates,
};

/// A document with none of these is some other JSON, such as an error or an index page.
const CARD_MEMBERS: [&str; 6] =
    ["supportedInterfaces", "url", "skills", "capabilities", "protocolVersion", "defaultInputModes"];

impl AgentCard {
    /// Reads a card. The error says why `body` is not one.
    ///
    /// There is always an interface. Its `url` is empty if the card gives none, and so is its `protocol_version`
    /// if a legacy card gives none. Known bindings have their standard names. Signatures are left out, since they
    /// cover the card as it was.
    pub(crate) fn read(body: &[u8]) -> Result<Self, String> {
        let text = crate::protocol::json::text(body).map_err(|error| error.message)?;
        let json: Value = Surrogates::default()
            .read(text, |text| serde_json::from_str(text))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        let card = Lenient(&json);
        let is_described = card.get("name").exists() && card.get("description").exists();
        if !is_described && !card.any(&CARD_MEMBERS).exists() {
            return Err("it has none of the members of an agent card".to_owned());
        }
        Ok(Self::from_json(&json))
    }

    pub(crate) fn from_json(json: &Value) -> Self {
        let card = Lenient(json);
        let name = card.get("name").text().unwrap_or_else(|| "agent".to_owned());
        let modes = |key| Some(card.get(key).strings()).filter(|modes| !modes.is_empty());
        let text_only = || vec!["text/plain".to_owned()];
        Self {
            description: card.get("description").text().unwrap_or_else(|| name.clone()),
            name,
            supported_interfaces: interfaces(card),
            provider: provider(card.get("provider")),
            version: card.get("version").text().unwrap_or_else(|| "0.0.0".to_owned()),
            documentation_url: card.get("documentationUrl").text(),
            capabilities: Some(capabilities(card)),
            security_schemes: security::schemes(card),
            security_requirements: security::requirements(card),
            default_input_modes: modes("defaultInputModes").unwrap_or_else(text_only),
            default_output_modes: modes("defaultOutputModes").unwrap_or_else(text_only),
            skills: card.get("skills").items().enumerate().map(|(index, it)| skill(index, it)).collect(),
            signatures: Vec::new(),
            icon_url: card.get("iconUrl").text(),
        }
    }
}

fn interfaces(card: Lenient) -> Vec<AgentInterface> {
    let version = card.get("protocolVersion").text();
    let interface = |entry: Lenient, binding: Lenient, default_version: &str| {
        let binding = binding.text().unwrap_or_else(|| Binding::JsonRpc.card_name().to_owned());
        let version = entry.get("protocolVersion").text().or_else(|| version.clone());
        AgentInterface {
            url: entry.get("url").string().trim().to_owned(),
            protocol_binding: binding.parse().map_or(binding, |known: Binding| known.card_name().to_owned()),
            tenant: entry.get("tenant").string(),
            protocol_version: version.unwrap_or_else(|| default_version.to_owned()),
        }
    };
    let listed = |key, default_version| {
        let entries = card.get(key).items().filter(|entry| entry.0.is_object());
        entries
            .map(move |entry| interface(entry, entry.any(&["protocolBinding", "transport"]), default_version))
    };
    let mut all: Vec<_> = listed("supportedInterfaces", "1.0").collect();
    let main = interface(card, card.get("preferredTransport"), "");
    let has_main = !main.url.is_empty();
    for legacy in has_main.then(|| main.clone()).into_iter().chain(listed("additionalInterfaces", "")) {
        let is_same =
            |it: &AgentInterface| it.url == legacy.url && it.protocol_binding == legacy.protocol_binding;
        if !all.iter().take(COMPARED_INTERFACES).any(is_same) {
            all.push(legacy);
        }
    }
    if all.is_empty() { vec![main] } else { all }
}

/// How many interfaces are searched for a duplicate. With no limit, a huge card would take quadratic time.
const COMPARED_INTERFACES: usize = 32;

fn provider(provider: Lenient) -> Option<AgentProvider> {
    let organization = provider.any(&["organization", "name"]).text().or_else(|| provider.text())?;
    Some(AgentProvider { organization, url: provider.get("url").string() })
}

fn capabilities(card: Lenient) -> AgentCapabilities {
    let given = card.get("capabilities");
    let listed = given.strings();
    let flag = |name: &str| given.get(name).flag().or(listed.iter().any(|it| it == name).then_some(true));
    AgentCapabilities {
        streaming: flag("streaming"),
        push_notifications: flag("pushNotifications"),
        extensions: given.get("extensions").items().filter_map(extension).chain(extras::read(card)).collect(),
        extended_agent_card: flag("extendedAgentCard")
            .or(card.get("supportsAuthenticatedExtendedCard").flag()),
    }
}

fn extension(extension: Lenient) -> Option<AgentExtension> {
    Some(AgentExtension {
        uri: extension.get("uri").text().or_else(|| extension.text())?,
        description: extension.get("description").string(),
        required: extension.get("required").flag().unwrap_or_default(),
        params: Struct::new(extension.get("params").0).ok(),
    })
}

fn skill(index: usize, skill: Lenient) -> AgentSkill {
    let name = skill.get("name").text().or_else(|| skill.text());
    let id =
        skill.get("id").text().or_else(|| name.clone()).unwrap_or_else(|| format!("skill-{}", index + 1));
    let name = name.unwrap_or_else(|| id.clone());
    let example = |example: Lenient| example.text().unwrap_or_else(|| example.0.to_string());
    let tags = Some(skill.get("tags").strings()).filter(|tags| !tags.is_empty());
    AgentSkill {
        description: skill.get("description").text().unwrap_or_else(|| name.clone()),
        // A required list must not be empty.
        tags: tags.unwrap_or_else(|| vec![id.clone()]),
        id,
        name,
        examples: skill.get("examples").items().map(example).collect(),
        input_modes: skill.get("inputModes").strings(),
        output_modes: skill.get("outputModes").strings(),
        security_requirements: security::requirements(skill),
    }
}
