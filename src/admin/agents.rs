//! The agents: their health, their addresses, what they speak, and what their clients get.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::ETAG;
use serde_json::{Value, json};

use super::Admin;
use super::cluster::slices_of_other_nodes;
use super::guard::Permit;
use super::health::Report;
use super::query::{Id, Query};
use super::registration::VERSION;
use super::reply::{Json, Problem, Reply};
use crate::agents::{Health, HostedAgent, ReplicaStatus, url_of_endpoint};
use crate::bindings::search_all_agents;
use crate::registry::{AddressUse, Definition};
use crate::telemetry::{KEPT_FOR, Tally, address_series};

/// Each agent of a page is probed.
const PAGE_SIZE: u32 = 500;

/// The list is most needed when the store is away.
const COUNT_TIMEOUT: Duration = Duration::from_secs(1);

/// They are most of an answer.
#[derive(Clone, Copy, PartialEq)]
enum Cards {
    Shown,
    LeftOut,
}

impl Cards {
    fn take_from(query: &mut Query) -> Result<Self, Problem> {
        Ok(if query.take("cards")? == Some(false) { Self::LeftOut } else { Self::Shown })
    }
}

pub(super) async fn list(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    mut query: Query,
) -> Reply {
    let (words, first) = (query.take::<String>("q")?, query.take::<String>("pageToken")?);
    let size = query.number("pageSize", 1..=PAGE_SIZE)?.unwrap_or(PAGE_SIZE) as usize;
    let cards = Cards::take_from(&mut query)?;
    query.finish()?;
    let mut names = match &words {
        Some(words) => search_all_agents(&admin.service, words).await?,
        None => Vec::from_iter(admin.registry.names()),
    };
    names.retain(|name| permit.covers(name));
    // The token is a name. In the order of names, the next page is found even if that agent has gone.
    let is_before = |name: &&Arc<str>| match first.as_deref() {
        Some(first) if words.is_some() => ***name != *first,
        first => Some(&***name) < first,
    };
    let page: Vec<_> = names.iter().skip_while(is_before).take(size + 1).cloned().collect();
    Ok(Json(json!({
        "agents": admin.show_agents(&page[..size.min(page.len())], cards).await,
        "nextPageToken": page.get(size).map_or("", |name| name),
        "totalSize": names.len(),
        "version": env!("CARGO_PKG_VERSION"),
        "nodes": admin.engine.nodes(),
    })))
}

pub(super) async fn get(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(name): Id,
    mut query: Query,
) -> Result<Response, Problem> {
    let cards = Cards::take_from(&mut query)?;
    query.finish()?;
    permit.check_agent(&name)?;
    let missing = || Problem::not_found(&format!("there is no agent {name:?}"));
    let shown = admin.show_agents(&[name.as_str().into()], cards).await.pop().ok_or_else(missing)?;
    let tag = shown["settings"][VERSION].as_i64().map(|version| [(ETAG, format!("\"{version}\""))]);
    Ok((tag, Json(shown)).into_response())
}

impl Admin {
    async fn show_agents(&self, names: &[Arc<str>], cards: Cards) -> Vec<Value> {
        let hosted: Vec<_> = names.iter().flat_map(|name| self.engine.hosted(name)).collect();
        let addresses = async {
            let addresses = self.registry.addresses(names, COUNT_TIMEOUT).await;
            (self.recent_turns(&addresses).await, addresses)
        };
        let (mut health, (mut turns, mut addresses)) = tokio::join!(self.health(hosted), addresses);
        let show = |name: &Arc<str>| {
            let replicas = health.get(name).map(|(hosted, _)| hosted.agent.replicas()).unwrap_or_default();
            let mut shown = match health.remove(name) {
                Some((hosted, report)) => self.show_served(&hosted, report, cards),
                None => json!({"name": name, "health": Health::Down, "disabled": true}),
            };
            let addresses = addresses.remove(name).unwrap_or_default();
            let with_turns = |address: &AddressUse| {
                show_address(
                    address,
                    &replicas,
                    &turns.remove(&address_series(name, &address.url)).unwrap_or_default(),
                )
            };
            shown["addresses"] = addresses.iter().map(with_turns).collect();
            shown["url"] = self.service.url(None).of_agent(name).into();
            match self.registry.definition(name)? {
                Definition::InFile => shown["source"] = "file".into(),
                Definition::Registered { version, settings, problem } => {
                    (shown["source"], shown["settings"]) = ("registry".into(), settings.into());
                    shown["settings"][VERSION] = version.into();
                    problem.into_iter().for_each(|problem| shown["problem"] = problem.into());
                }
            }
            Some(shown)
        };
        names.iter().filter_map(show).collect()
    }

    fn show_served(&self, hosted: &HostedAgent, report: Option<Report>, cards: Cards) -> Value {
        let mut shown = match report {
            None => json!({"health": "unknown"}),
            Some(Report { card: own, health, problem }) => {
                let mut shown =
                    json!({"health": health, "problem": problem, "replicas": hosted.agent.replicas()});
                if cards == Cards::Shown {
                    shown["card"] =
                        json!(own.as_ref().and_then(|own| self.service.publish(&hosted.name, own)));
                    shown["ownCard"] = json!(own);
                }
                shown
            }
        };
        (shown["name"], shown["paused"]) = ((*hosted.name).into(), hosted.policy.paused.into());
        shown["queuedMessages"] = self.engine.queue_length(&hosted.name).into();
        shown
    }

    /// The last hour's turns at these agents' addresses, on all nodes, by the names of their series.
    async fn recent_turns(&self, addresses: &HashMap<Arc<str>, Vec<AddressUse>>) -> HashMap<String, Tally> {
        let since = self.engine.now() - KEPT_FOR;
        let series: Vec<_> = addresses
            .iter()
            .flat_map(|(agent, addresses)| {
                addresses.iter().map(|address| address_series(agent, &address.url))
            })
            .collect();
        let mut slices = slices_of_other_nodes(&self.engine, &series, since).await;
        slices.extend(addresses.keys().flat_map(|agent| self.engine.telemetry().turns_since(agent, since)));
        let mut turns = HashMap::<_, Tally>::new();
        for slice in slices.into_iter().filter(|slice| slice.start >= since) {
            turns.entry(slice.series).or_default().add(&Tally::decode(&slice.content).unwrap_or_default());
        }
        turns
    }
}

fn show_address(address: &AddressUse, replicas: &[ReplicaStatus], turns: &Tally) -> Value {
    let AddressUse { url, weight, is_former, open_tasks } = address;
    let at_url = replicas.iter().filter(|replica| url_of_endpoint(&replica.endpoint) == url);
    let best = at_url.min_by_key(|replica| replica.health);
    json!({
        "url": url,
        "weight": weight,
        "former": is_former,
        "health": best.map(|replica| replica.health),
        "problem": best.map(|replica| &replica.problem),
        "openTasks": open_tasks,
        "outcomes": turns.outcomes(),
        "duration": turns.duration.percentiles(),
    })
}
