//! Data derived from an agent's card, cached until the card or the settings change.

use std::fmt::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::value::{RawValue, to_raw_value};

use super::words::Words;
use crate::bindings::cards::Listing;
use crate::bindings::{PublicUrl, Service};
use crate::protocol::{AgentCard, CardForm, Dialect, Result};

/// Some MCP clients cut a tool's description at 2 KB, and every byte goes into a model's prompt.
pub(super) const SUMMARY_LENGTH: usize = 2000;

const TITLE_LENGTH: usize = 100;

/// The most bytes of a summary for the agent's description, and below it for each skill's.
const DESCRIPTION_LENGTH: usize = 1000;
const SKILL_LENGTH: usize = 300;

pub(in crate::bindings) struct Profile {
    /// The agent's own card.
    pub(super) card: Arc<AgentCard>,
    pub(super) words: Words,
    pub(super) summary: String,
    /// The card for clients, cached for the gateway address that was last used.
    published: Mutex<Option<(url::Url, Arc<RawValue>)>>,
}

impl Profile {
    pub(super) fn of(agent: &Listing, card: Arc<AgentCard>) -> Arc<Self> {
        let mut known = agent.profile.lock();
        known.take_if(|known| !Arc::ptr_eq(&known.card, &card) && known.card != card);
        let make = || {
            let (words, summary) = (Words::of(&agent.name, &card), summary(&card));
            Arc::new(Self { card, words, summary, published: Mutex::default() })
        };
        known.get_or_insert_with(make).clone()
    }

    pub(super) fn title(&self) -> Option<&str> {
        Some(start_of(&self.card.name, TITLE_LENGTH)).filter(|title| !title.is_empty())
    }

    pub(super) fn description(&self) -> &str {
        start_of(&self.card.description, DESCRIPTION_LENGTH)
    }

    /// The card for clients of A2A 1.0, as JSON.
    pub(super) fn published(
        &self,
        service: &Service,
        agent: &Listing,
        url: &PublicUrl,
    ) -> Result<Arc<RawValue>> {
        let mut published = self.published.lock();
        if let Some((_, json)) = published.as_ref().filter(|(known, _)| known == url.as_url()) {
            return Ok(json.clone());
        }
        let mut card = service.card_from(agent, &self.card)?;
        card.supported_interfaces = agent.interfaces(url, Dialect::V1);
        service.rules().sign(&mut card, CardForm::V1, url);
        let json = to_raw_value(&card.to_json(CardForm::V1)).expect("a JSON value can be written");
        Ok(published.insert((url.as_url().clone(), json.into())).1.clone())
    }
}

fn summary(card: &AgentCard) -> String {
    let mut summary = start_of(&card.description, DESCRIPTION_LENGTH).to_owned();
    for skill in &card.skills {
        let start = summary.len();
        let (name, description) =
            (start_of(&skill.name, TITLE_LENGTH), start_of(&skill.description, SKILL_LENGTH));
        _ = write!(summary, "\n- {name}: {description}");
        if let Some(example) = skill.examples.first().filter(|example| example.len() <= SKILL_LENGTH) {
            _ = write!(summary, " For example: {example:?}");
        }
        if summary.len() > SUMMARY_LENGTH {
            summary.truncate(start);
            break;
        }
    }
    summary
}

fn start_of(text: &str, length: usize) -> &str {
    text[..text.floor_char_boundary(length)].trim()
}
