//! Agents' health, from real calls and from probes. Agents are probed only while an operator looks.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared, join_all};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::Admin;
use super::cluster::NodeReport;
use super::observed::{Trouble, best_of, trouble_in_recent_calls};
use crate::agents::{Agent, Call, Health, HostedAgent};
use crate::protocol::AgentCard;

/// How long one check serves all who ask.
const CHECK_LIFETIME: Duration = Duration::from_secs(3);

/// How long one stands in for a newer check that is slow.
const CHECK_MEMORY: Duration = Duration::from_secs(600);

/// How long a request waits for a check. Short, so that one silent agent does not hold up the page.
const CHECK_WAIT: Duration = Duration::from_millis(100);

const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Report {
    /// The agent's own, which is remembered while it is away.
    pub card: Option<Arc<AgentCard>>,
    pub health: Health,
    pub problem: Option<String>,
}

#[derive(Default)]
pub(super) struct Checks(Mutex<HashMap<Arc<str>, Check>>);

#[derive(Clone)]
struct Check {
    /// A check says nothing of an agent that has since got another address.
    agent: Weak<dyn Agent>,
    started: Instant,
    outcome: Shared<BoxFuture<'static, Option<Report>>>,
    previous: Option<Report>,
}

impl Admin {
    /// By name. An agent whose check is slow is as it was before, or `None` at first.
    pub(super) async fn health(
        &self,
        agents: Vec<Arc<HostedAgent>>,
    ) -> HashMap<Arc<str>, (Arc<HostedAgent>, Option<Report>)> {
        let checks =
            self.checks.renew(&agents).into_iter().map(async |check| {
                timeout(CHECK_WAIT, check.outcome).await.ok().flatten().or(check.previous)
            });
        let (reports, other_nodes) = tokio::join!(join_all(checks), NodeReport::of_other_nodes(&self.engine));
        let add_calls = |(hosted, report): (Arc<HostedAgent>, Option<Report>)| {
            let report = self.with_recent_calls(&hosted, report, &other_nodes);
            (hosted.name.clone(), (hosted, report))
        };
        agents.into_iter().zip(reports).map(add_calls).collect()
    }

    /// Calls may have failed since the check, or on another node.
    fn with_recent_calls(
        &self,
        hosted: &HostedAgent,
        report: Option<Report>,
        other_nodes: &[NodeReport],
    ) -> Option<Report> {
        // Only this node's own check can show that the agent is down for everyone.
        let elsewhere = || {
            let Trouble { problem, .. } =
                other_nodes.iter().find_map(|node| node.trouble.get(&hosted.name))?;
            Some(Trouble { health: Health::Degraded, problem: format!("on another node, {problem}") })
        };
        match trouble_in_recent_calls(&self.engine, hosted).or_else(elsewhere) {
            Some(Trouble { health, problem })
                if report.as_ref().is_none_or(|report| health > report.health) =>
            {
                Some(Report { health, problem: Some(problem), card: report.and_then(|report| report.card) })
            }
            _ => report,
        }
    }
}

impl Checks {
    fn renew(&self, agents: &[Arc<HostedAgent>]) -> Vec<Check> {
        let mut known = self.0.lock();
        known.retain(|_, check| check.started.elapsed() < CHECK_MEMORY && check.agent.strong_count() > 0);
        let renew = |hosted: &Arc<HostedAgent>| {
            let check =
                match known.remove(&hosted.name).filter(|it| it.agent.ptr_eq(&Arc::downgrade(&hosted.agent)))
                {
                    Some(check) if check.started.elapsed() < CHECK_LIFETIME => check,
                    Some(check) => match check.outcome.clone().now_or_never() {
                        Some(previous) => Check::start(hosted.clone(), previous),
                        None => check,
                    },
                    None => Check::start(hosted.clone(), None),
                };
            known.insert(hosted.name.clone(), check.clone());
            check
        };
        agents.iter().map(renew).collect()
    }
}

impl Check {
    fn start(hosted: Arc<HostedAgent>, previous: Option<Report>) -> Self {
        let agent = Arc::downgrade(&hosted.agent);
        // A task of its own, so that it goes on when the request that began it has been answered.
        let outcome = tokio::spawn(examine(hosted)).map(Result::ok).boxed().shared();
        Self { agent, started: Instant::now(), outcome, previous }
    }
}

async fn examine(hosted: Arc<HostedAgent>) -> Report {
    let mut card = None;
    let probe = async {
        card = Some(hosted.agent.card().await?);
        match best_of(hosted.agent.probe_replicas(!hosted.policy.forward_headers.is_empty()).await) {
            Some(of_replicas) => Ok(of_replicas),
            None => hosted.agent.probe(Call::default()).await.map(|()| (Health::Up, None)),
        }
    };
    let (health, problem) = match timeout(CHECK_TIMEOUT, probe).await {
        Ok(result) => result.unwrap_or_else(|error| (Health::Down, Some(error.to_string()))),
        Err(_) => (Health::Down, Some(format!("no answer within {} s", CHECK_TIMEOUT.as_secs()))),
    };
    Report { card, health, problem }
}
