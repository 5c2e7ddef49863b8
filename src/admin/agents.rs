//! The agents: their health, what they speak, and what their clients get.

use axum::extract::State;
use serde_json::{Value, json};

use super::Admin;
use super::health::Report;
use super::reply::Json;
use crate::agents::HostedAgent;

pub(super) async fn list(State(admin): State<Admin>) -> Json {
    let agents: Value =
        admin.health().await.into_iter().map(|(hosted, report)| show(&admin, &hosted, report)).collect();
    Json(json!({"agents": agents, "version": env!("CARGO_PKG_VERSION"), "nodes": admin.engine.nodes()}))
}

fn show(admin: &Admin, hosted: &HostedAgent, report: Option<Report>) -> Value {
    let Some(Report { card: own, health, problem }) = report else {
        return json!({"name": hosted.name, "health": "unknown"});
    };
    let card = own.as_ref().and_then(|own| (admin.publish)(&hosted.name, own));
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
