//! Makes the console's figures cover every node: each shares its own through the store, and reads the others'.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::observed::{Trouble, trouble_in_recent_calls};
use crate::engine::Engine;
use crate::store::{Figures, SharedFigures};
use crate::task::Millis;

const SHARE_INTERVAL: Duration = Duration::from_secs(2);

/// How often a node removes old figures, and writes its [`NodeReport`] even if that has not changed.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);

/// The console is most needed when the store is away, so it then shows this node's figures alone.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

/// A node learns that an agent has recovered only by calling it. So other nodes are told of trouble for only this long
/// after the node's last turn with the agent.
const TROUBLE_LIFETIME: Millis = 60 * 1000;

/// The series that has each node's [`NodeReport`], as its only slice.
const NODE_SERIES: &str = "node";

/// How things stand on one node.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct NodeReport {
    pub open_streams: i64,
    pub running_tasks: i64,
    /// By agent.
    pub trouble: BTreeMap<Arc<str>, Trouble>,
}

impl NodeReport {
    pub(super) fn of_this_node(engine: &Engine) -> Self {
        let (telemetry, since) = (engine.telemetry(), engine.now() - TROUBLE_LIFETIME);
        let called = engine.agents().into_iter().filter(|it| telemetry.last_turn(&it.name) > Some(since));
        Self {
            open_streams: telemetry.open_streams(),
            running_tasks: telemetry.running_tasks(),
            trouble: called
                .filter_map(|hosted| Some((hosted.name.clone(), trouble_in_recent_calls(engine, &hosted)?)))
                .collect(),
        }
    }

    /// Those of the other nodes that are alive. There are none if the store does not answer.
    pub(super) async fn of_other_nodes(engine: &Engine) -> Vec<Self> {
        let shared = read(engine, &[NODE_SERIES.to_owned()], 0).await.into_iter();
        let alive = shared.filter(|shared| shared.is_node_alive);
        alive.filter_map(|shared| serde_json::from_slice(&shared.figures.content).ok()).collect()
    }
}

/// The slices of these series that other nodes have begun at `since` or later.
pub(super) async fn slices_of_other_nodes(engine: &Engine, series: &[String], since: Millis) -> Vec<Figures> {
    read(engine, series, since).await.into_iter().map(|shared| shared.figures).collect()
}

async fn read(engine: &Engine, series: &[String], since: Millis) -> Vec<SharedFigures> {
    let Some(cluster) = engine.store().cluster() else { return Vec::new() };
    let shared = timeout(READ_TIMEOUT, cluster.figures_of_others(series, since)).await;
    shared.ok().and_then(Result::ok).unwrap_or_default()
}

/// Shares what has changed on this node, for as long as it runs. Without a cluster it returns at once.
pub(crate) async fn share_figures(engine: Engine) {
    let Some(cluster) = engine.store().cluster() else { return };
    let (mut shared_until, mut shared_report, mut last_upkeep) = (0, None, Instant::now());
    loop {
        if last_upkeep.elapsed() > UPKEEP_INTERVAL {
            (shared_report, last_upkeep) = (None, Instant::now());
            _ = cluster.forget_old_figures().await;
        }
        // A count that read the clock just before this may still be on its way into its series.
        let (until, report) = (engine.now() - 100, NodeReport::of_this_node(&engine));
        let mut figures = engine.telemetry().traffic_since(shared_until);
        for hosted in engine.agents() {
            figures.extend(engine.telemetry().turns_since(&hosted.name, shared_until));
        }
        if shared_report.as_ref() != Some(&report) {
            let content = serde_json::to_vec(&report).expect("its keys are strings");
            figures.push(Figures { series: NODE_SERIES.to_owned(), start: 0, content });
        }
        if figures.is_empty() || cluster.share_figures(&figures).await.is_ok() {
            (shared_until, shared_report) = (until, Some(report));
        }
        sleep(SHARE_INTERVAL).await;
    }
}
