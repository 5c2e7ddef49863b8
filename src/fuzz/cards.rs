//! An agent's card. What is accepted is valid 1.0, and says the same in each form that clients are served.

use prost::Message as _;

use super::round_trip::through_json;
use crate::protocol::{AgentCard, CardForm, v03};

pub(super) fn check(input: &[u8]) -> bool {
    let Ok(card) = AgentCard::read(input) else { return false };
    let texts = card.skills.iter().flat_map(|skill| [&skill.id, &skill.name, &skill.description]);
    assert!(texts.chain([&card.name, &card.description, &card.version]).all(|text| !text.is_empty()));
    assert!(!card.supported_interfaces.is_empty() && card.skills.iter().all(|skill| !skill.tags.is_empty()));
    assert_eq!(through_json(&card), card);

    for form in [CardForm::V1, CardForm::Hybrid, CardForm::V03] {
        let text = card.to_json(form).to_string();
        let back = AgentCard::read(text.as_bytes()).expect("our own card");
        assert_eq!(
            without_addresses(back),
            without_addresses(card.clone()),
            "{form:?} changes a card: {text}"
        );
    }
    let old = v03::AgentCard::from(card);
    assert_eq!(old.encode_to_vec().len(), old.encoded_len());
    true
}

/// The gateway serves its own interfaces, and the older forms cannot leave the extended card's flag unsaid.
fn without_addresses(mut card: AgentCard) -> AgentCard {
    card.supported_interfaces.clear();
    card.capabilities.get_or_insert_default().extended_agent_card.get_or_insert(false);
    card
}
