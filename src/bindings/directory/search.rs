//! Lists and searches the agents that a caller may use.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::profile::Profile;
use super::words::{Query, Score, WordIndex};
use crate::access::Admission;
use crate::bindings::Service;
use crate::bindings::listing::Listing;
use crate::protocol::Result;

/// How long a list waits for a card that is not known yet.
const CARD_TIMEOUT: Duration = Duration::from_millis(500);

pub(in crate::bindings) struct DirectoryEntry {
    pub agent: Arc<Listing>,
    /// The profile, or why the card could not be read.
    pub profile: Result<Arc<Profile>, String>,
}

/// The agents that the caller may use, sorted by name.
pub(in crate::bindings) fn usable(service: &Service, admission: &Admission) -> Vec<Arc<Listing>> {
    let mut agents = service.agents();
    agents.retain(|agent| service.may_use(admission, agent));
    agents
}

/// Searches the agents that the caller may use, best match first. It returns those that match all of the query's
/// words or, if none does, those that match any. An empty query returns all, by name.
pub(in crate::bindings) async fn search(
    service: &Service,
    admission: &Admission,
    query: &Query,
) -> Vec<DirectoryEntry> {
    search_among(service, usable(service, admission), query).await
}

/// Searches all agents, for an operator.
pub(crate) async fn search_all_agents(service: &Service, words: &str) -> Result<Vec<Arc<str>>> {
    let entries = search_among(service, service.agents(), &Query::read("q", words)?).await;
    Ok(entries.into_iter().map(|entry| entry.agent.name.clone()).collect())
}

async fn search_among(service: &Service, agents: Vec<Arc<Listing>>, query: &Query) -> Vec<DirectoryEntry> {
    let entries = join_all(agents.into_iter().map(|agent| DirectoryEntry::of(service, agent))).await;
    if query.word_count() == 0 {
        return entries;
    }
    let mut scored: Vec<_> = entries.into_iter().map(|entry| (entry.score(query), entry)).collect();
    let has_all = |score: &Score| score.words == query.word_count();
    let any_has_all = scored.iter().any(|(score, _)| has_all(score));
    scored.retain(|(score, _)| if any_has_all { has_all(score) } else { score.words > 0 });
    scored.sort_by_key(|(score, _)| Reverse(score.weight));
    scored.into_iter().map(|(_, entry)| entry).collect()
}

impl DirectoryEntry {
    pub(in crate::bindings) async fn of(service: &Service, agent: Arc<Listing>) -> Self {
        let profile = match timeout(CARD_TIMEOUT, service.own_card(&agent)).await {
            Ok(Ok(card)) => Ok(agent.profile(card)),
            Ok(Err(error)) => Err(error.message),
            Err(_) => Err("the agent has not answered yet".to_owned()),
        };
        Self { agent, profile }
    }

    /// What the agent is for, in at most [`SUMMARY_LENGTH`](super::profile::SUMMARY_LENGTH) bytes.
    pub(in crate::bindings) fn summary(&self) -> &str {
        self.profile
            .as_ref()
            .map_or("An agent whose description cannot be read at the moment.", |it| &it.summary)
    }

    /// The name in its card, or else the gateway's name for it.
    pub(in crate::bindings) fn title(&self) -> &str {
        self.profile.as_ref().ok().and_then(|profile| profile.title()).unwrap_or(&self.agent.name)
    }

    fn score(&self, query: &Query) -> Score {
        match &self.profile {
            Ok(profile) => profile.words.score(query),
            Err(_) => WordIndex::of(&self.agent.name, &Default::default()).score(query),
        }
    }
}
