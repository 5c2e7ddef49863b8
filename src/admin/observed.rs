//! What real calls on this node have shown of an agent's health. Nothing here calls an agent.

use serde::{Deserialize, Serialize};

use crate::agents::{Health, HostedAgent, ReplicaStatus};
use crate::engine::Engine;

/// Turns in a row that an agent takes and then fails, before it counts as degraded. Any agent fails now and then.
const FAILED_TURNS: u32 = 3;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Trouble {
    pub health: Health,
    pub problem: String,
}

pub(super) fn trouble_in_recent_calls(engine: &Engine, hosted: &HostedAgent) -> Option<Trouble> {
    match best_of(hosted.agent.replicas()) {
        Some((health, problem)) if health != Health::Up => {
            Some(Trouble { health, problem: problem.unwrap_or_default() })
        }
        _ => failing_turns(engine, hosted).map(|problem| Trouble { health: Health::Degraded, problem }),
    }
}

/// Says so if the agent's latest turns have all failed.
pub(super) fn failing_turns(engine: &Engine, hosted: &HostedAgent) -> Option<String> {
    let count = engine.telemetry().failures_in_a_row(&hosted.name);
    (count >= FAILED_TURNS).then(|| format!("its last {count} turns failed; their dead letters say why"))
}

/// An agent is as healthy as the best replica that takes new conversations. `None` for one in this process.
pub(super) fn best_of(replicas: Vec<ReplicaStatus>) -> Option<(Health, Option<String>)> {
    let in_use = replicas.into_iter().filter(|replica| replica.weight != Some(0));
    in_use.min_by_key(|replica| replica.health).map(|best| (best.health, best.problem))
}
