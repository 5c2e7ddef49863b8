//! Data derived from an agent's card, cached until the card or the settings change.

use std::fmt::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::words::WordIndex;
use crate::protocol::AgentCard;

/// Some MCP clients cut a tool's description at 2 KB, and every byte goes into a model's prompt.
pub(super) const SUMMARY_LENGTH: usize = 2000;

const TITLE_LENGTH: usize = 100;

/// The most bytes of a summary for the agent's description, and below it for each skill's.
const DESCRIPTION_LENGTH: usize = 1000;
const SKILL_LENGTH: usize = 300;

pub(in crate::bindings) struct Profile {
    /// The agent's own card.
    pub card: Arc<AgentCard>,
    pub(super) words: WordIndex,
    pub(super) summary: String,
    /// The card for clients, cached for the gateway address that was last used.
    pub(super) published: Mutex<Option<(url::Url, Arc<RawValue>)>>,
}

impl Profile {
    pub(in crate::bindings) fn new(agent: &str, card: Arc<AgentCard>) -> Self {
        let (words, summary) = (WordIndex::of(agent, &card), summary(&card));
        Self { card, words, summary, published: Mutex::default() }
    }

    pub(super) fn title(&self) -> Option<&str> {
        Some(start_of(&self.card.name, TITLE_LENGTH)).filter(|title| !title.is_empty())
    }

    pub(super) fn description(&self) -> &str {
        start_of(&self.card.description, DESCRIPTION_LENGTH)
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
