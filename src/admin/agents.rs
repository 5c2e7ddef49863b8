//! The agents: their health, what they speak, and what their clients get.

use axum::extract::State;
use serde_json::{Value, json};

use super::Admin;
use super::health::Report;
use super::reply::Json;
use crate::engine::HostedAgent;

pub(super) async fn list(State(admin): State<Admin>) -> Json {
    let mut agents = Vec::new();
    for (hosted, report) in admin.health().await {
        agents.push(show(&admin, &hosted, report).await);
    }
    Json(json!({"agents": agents, "version": env!("CARGO_PKG_VERSION"), "nodes": admin.engine.nodes()}))
}

async fn show(admin: &Admin, hosted: &HostedAgent, report: Option<Report>) -> Value {
    let Some(Report { card: own, health, problem }) = report else {
        return json!({"name": hosted.name, "health": "unknown"});
    };
    // Only a card that is known comes at once.
    let mut card = if own.is_some() { admin.engine.card(&hosted.name).await.ok() } else { None };
    card.iter_mut().for_each(|card| (admin.publish)(&hosted.name, card));
    json!({
        "name": hosted.name,
        "health": health,
        "problem": problem,
        "queuedMessages": admin.engine.queue_length(&hosted.name),
        "replicas": hosted.agent.replicas(),
        "ownCard": own,
        "card": card,
    })
}
