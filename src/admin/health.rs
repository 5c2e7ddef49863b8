//! Whether agents can be reached. They are asked only while an operator looks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared, join_all};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::Admin;
use crate::agents::Call;
use crate::engine::Hosted;
use crate::protocol::AgentCard;

/// How long one check serves all who ask.
const FRESH_FOR: Duration = Duration::from_secs(3);

/// How long a request waits for a check. Short, so that one silent agent does not hold up the page.
const PATIENCE: Duration = Duration::from_millis(100);

const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) struct Health {
    /// The agent's own, which is remembered while it is away.
    pub card: Option<Arc<AgentCard>>,
    pub problem: Option<String>,
}

#[derive(Default)]
pub(super) struct Checks(Mutex<HashMap<Arc<str>, Check>>);

#[derive(Clone)]
struct Check {
    started: Instant,
    outcome: Shared<BoxFuture<'static, Option<Health>>>,
    previous: Option<Health>,
}

impl Admin {
    /// Every agent. One whose check is slow is as it was before, or `None` at first.
    pub(super) async fn health(&self) -> Vec<(Arc<Hosted>, Option<Health>)> {
        let agents = self.engine.agents();
        let checks = self
            .checks
            .renew(&agents)
            .into_iter()
            .map(async |check| timeout(PATIENCE, check.outcome).await.ok().flatten().or(check.previous));
        agents.into_iter().zip(join_all(checks).await).collect()
    }
}

impl Checks {
    /// Those of agents that have left the settings are dropped.
    fn renew(&self, agents: &[Arc<Hosted>]) -> Vec<Check> {
        let mut known = self.0.lock();
        let mut old = std::mem::take(&mut *known);
        let renew = |hosted: &Arc<Hosted>| {
            let check = match old.remove(&hosted.name) {
                Some(check) if check.started.elapsed() < FRESH_FOR => check,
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
    fn start(hosted: Arc<Hosted>, previous: Option<Health>) -> Self {
        // A task of its own, so that it goes on when the request that began it has been answered.
        let outcome = tokio::spawn(examine(hosted)).map(Result::ok).boxed().shared();
        Self { started: Instant::now(), outcome, previous }
    }
}

async fn examine(hosted: Arc<Hosted>) -> Health {
    let mut card = None;
    let reach = async {
        card = Some(hosted.agent.card().await?);
        hosted.agent.probe(Call::default()).await
    };
    let problem = match timeout(CHECK_TIMEOUT, reach).await {
        Ok(reached) => reached.err().map(|error| error.to_string()),
        Err(_) => Some(format!("no answer within {} s", CHECK_TIMEOUT.as_secs())),
    };
    Health { card, problem }
}
