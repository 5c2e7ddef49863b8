//! The directory as JSON: the gateway's own list, and an AI Catalog.

use std::sync::Arc;

use http::request::Parts;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Entry, Query, search};
use crate::access::{self, Pass};
use crate::bindings::{PublicUrl, Service, context, reply};
use crate::protocol::Result;

/// How many example queries an entry may have, by the catalog's specification.
const EXAMPLES: std::ops::RangeInclusive<usize> = 2..=5;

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
struct Catalog<'a> {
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
pub(in crate::bindings) async fn agents(service: Arc<Service>, head: Parts, pass: Pass) -> Result<Vec<u8>> {
    let query = Query::read("q", &context::parameter(&head, "q").unwrap_or_default())?;
    let (url, entries) = (service.url(access::host(&head)), search(&service, &pass, &query).await);
    let agents = entries.iter().map(|entry| listed(&service, entry, &url)).collect();
    Ok(reply::to_vec(&List { agents }))
}

fn listed<'a>(service: &Service, Entry { agent, profile }: &'a Entry, url: &PublicUrl) -> Listed<'a> {
    let card =
        profile.clone().and_then(|it| it.published(service, agent, url).map_err(|error| error.message));
    Listed { name: &agent.name, url: url.of_agent(&agent.name), card: card.clone().ok(), error: card.err() }
}

/// `GET /.well-known/ai-catalog.json`.
pub(in crate::bindings) async fn catalog(service: Arc<Service>, head: Parts, pass: Pass) -> Result<Vec<u8>> {
    let (url, entries) = (service.url(access::host(&head)), search(&service, &pass, &Query::default()).await);
    let entries = entries.iter().map(|entry| catalog_entry(entry, &url)).collect();
    Ok(reply::to_vec(&Catalog { spec_version: "1.0", entries }))
}

fn catalog_entry<'a>(entry: &'a Entry, url: &PublicUrl) -> CatalogEntry<'a> {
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
    let examples: Vec<_> = skills().flat_map(|skill| &skill.examples).take(*EXAMPLES.end()).collect();
    CatalogEntry {
        description: profile.description(),
        tags: skills().flat_map(|skill| &skill.tags).collect(),
        capabilities: skills().map(|skill| &skill.id).collect(),
        representative_queries: if EXAMPLES.contains(&examples.len()) { examples } else { Vec::new() },
        ..without_card
    }
}
