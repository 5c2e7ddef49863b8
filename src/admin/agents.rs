//! The agents: their health, what they speak, and what their clients get.

use axum::extract::State;
use serde_json::{Value, json};

use super::Admin;
use super::health::Health;
use super::reply::Json;
use crate::engine::Hosted;

pub(super) async fn list(State(admin): State<Admin>) -> Json {
    let mut agents = Vec::new();
    for (hosted, health) in admin.health().await {
        agents.push(show(&admin, &hosted, health).await);
    }
    Json(json!({"agents": agents, "version": env!("CARGO_PKG_VERSION"), "nodes": admin.engine.nodes()}))
}

async fn show(admin: &Admin, hosted: &Hosted, health: Option<Health>) -> Value {
    let Some(Health { card: own, problem }) = health else {
        return json!({"name": hosted.name, "health": "unknown"});
    };
    // Only a card that is known comes at once.
    let mut card = if own.is_some() { admin.engine.card(&hosted.name).await.ok() } else { None };
    card.iter_mut().for_each(|card| (admin.publish)(&hosted.name, card));
    json!({
        "name": hosted.name,
        "health": if problem.is_none() { "up" } else { "down" },
        "problem": problem,
        "replicas": hosted.agent.replicas(),
        "ownCard": own,
        "card": card,
    })
}
