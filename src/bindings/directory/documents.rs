//! The directory as JSON: the gateway's own list, and an AI Catalog.

use std::sync::Arc;

use http::request::Parts;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::search::{DirectoryEntry, search};
use super::{Profile, Query};
use crate::access::{self, Admission};
use crate::bindings::listing::Listing;
use crate::bindings::{PublicUrl, Service, context, reply};
use crate::protocol::{CardForm, Dialect, Result};

/// How many example queries an entry may have, by the catalog's specification.
const EXAMPLE_COUNT: std::ops::RangeInclusive<usize> = 2..=5;

#[derive(Serialize)]
struct List<'a> {
    agents: Vec<Listed<'a>>,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    url: String,
    card: Option<Arc<RawValue>>,
    /// Why there is no card.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AiCatalog<'a> {
    spec_version: &'a str,
    entries: Vec<CatalogEntry<'a>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct CatalogEntry<'a> {
    identifier: String,
    display_name: &'a str,
    r#type: &'a str,
    url: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    #[serde(skip_serializing_if = "IndexSet::is_empty")]
    tags: IndexSet<&'a String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    capabilities: Vec<&'a String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    representative_queries: Vec<&'a String>,
}

/// `GET /agents`.
pub(in crate::bindings) async fn agents(
    service: Arc<Service>,
    head: Parts,
    admission: Admission,
) -> Result<Vec<u8>> {
    let query = Query::read("q", &context::parameter(&head, "q").unwrap_or_default())?;
    let (url, entries) = (service.url(access::host(&head)), search(&service, &admission, &query).await);
    let skill = context::parameter(&head, "skill");
    let has_skill = |entry: &&DirectoryEntry| {
        let skills = || entry.profile.iter().flat_map(|profile| &profile.card.skills);
        skill.as_ref().is_none_or(|wanted| skills().any(|skill| skill.id == *wanted))
    };
    let agents = entries.iter().filter(has_skill).map(|entry| listed(&service, entry, &url)).collect();
    Ok(reply::to_vec(&List { agents }))
}

fn listed<'a>(
    service: &Service,
    DirectoryEntry { agent, profile }: &'a DirectoryEntry,
    url: &PublicUrl,
) -> Listed<'a> {
    let card = profile
        .clone()
        .and_then(|it| published_card(&it, service, agent, url).map_err(|error| error.message));
    Listed { name: &agent.name, url: url.of_agent(&agent.name), card: card.clone().ok(), error: card.err() }
}

/// The card for clients of A2A 1.0, as JSON. It is cached in the profile.
fn published_card(
    profile: &Profile,
    service: &Service,
    agent: &Listing,
    url: &PublicUrl,
) -> Result<Arc<RawValue>> {
    let mut published = profile.published.lock();
    if let Some((_, json)) = published.as_ref().filter(|(known, _)| known == url.as_url()) {
        return Ok(json.clone());
    }
    let mut card = service.card_from(agent, &profile.card)?;
    card.supported_interfaces = agent.interfaces(url, Dialect::V1);
    service.rules().sign(&mut card, CardForm::V1, url);
    let json = to_raw_value(&card.to_json(CardForm::V1)).expect("a JSON value can be written");
    Ok(published.insert((url.as_url().clone(), json.into())).1.clone())
}

/// `GET /.well-known/ai-catalog.json`.
pub(in crate::bindings) async fn catalog(
    service: Arc<Service>,
    head: Parts,
    admission: Admission,
) -> Result<Vec<u8>> {
    let (url, entries) =
        (service.url(access::host(&head)), search(&service, &admission, &Query::default()).await);
    let entries = entries.iter().map(|entry| catalog_entry(entry, &url)).collect();
    Ok(reply::to_vec(&AiCatalog { spec_version: "1.0", entries }))
}

fn catalog_entry<'a>(entry: &'a DirectoryEntry, url: &PublicUrl) -> CatalogEntry<'a> {
    let (name, host) = (&entry.agent.name, url.as_url().host_str().unwrap_or_default());
    let without_card = CatalogEntry {
        identifier: format!("urn:air:{host}:{name}"),
        display_name: entry.title(),
        r#type: "application/a2a-agent-card+json",
        url: url.of_agent(name) + "/.well-known/agent-card.json",
        ..CatalogEntry::default()
    };
    let Ok(profile) = &entry.profile else { return without_card };
    let skills = || profile.card.skills.iter();
    let examples: Vec<_> = skills().flat_map(|skill| &skill.examples).take(*EXAMPLE_COUNT.end()).collect();
    CatalogEntry {
        description: profile.description(),
        tags: skills().flat_map(|skill| &skill.tags).collect(),
        capabilities: skills().map(|skill| &skill.id).collect(),
        representative_queries: if EXAMPLE_COUNT.contains(&examples.len()) { examples } else { Vec::new() },
        ..without_card
    }
}
