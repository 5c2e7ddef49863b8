//! What must be found out before a message can leave: the agent's ids for those in it, and that the agent is there.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::calls::{Outcome, within};
use crate::agents::{Agent, AgentError};
use crate::engine::Engine;
use crate::engine::machine::{Input, Prepared};
use crate::protocol::Result;
use crate::store::Head;
use crate::task::{Owner, TaskId, Turn};

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a message waits for the tasks that it refers to to get their ids from the agent.
const REFERENCE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn prepare(
    engine: Engine,
    agent: Arc<dyn Agent>,
    head: Head,
    turn: Arc<Turn>,
    find_context: bool,
    probe: bool,
) -> Outcome {
    let prepare = async {
        if probe {
            within(PROBE_TIMEOUT, agent.probe()).await?;
        }
        let mut prepared = Prepared::default();
        if find_context {
            prepared.context_id = Some(context(&engine, &head).await?);
        }
        let give_up_at = Instant::now() + REFERENCE_TIMEOUT;
        for name in &turn.message.reference_task_ids {
            let Some(task) = TaskId::parse(name) else { continue };
            let theirs = reference(&engine, &*agent, &head.owner, task, give_up_at).await?;
            prepared.references.extend(theirs.map(|theirs| (task, theirs)));
        }
        Ok::<_, AgentError>(prepared)
    };
    Input::Prepared(prepare.await).into()
}

/// Waits for an earlier task of the context to learn what the agent calls it.
async fn context(engine: &Engine, head: &Head) -> Result<String> {
    for pause in pauses() {
        let context = engine.store().context(&head.owner, &head.context_id).await?.unwrap_or_default();
        if let Some(id) = context.agent_context_id {
            return Ok(id);
        }
        if context.first_active.is_none_or(|first| first >= head.id) {
            break;
        }
        sleep(pause).await;
    }
    // The agent never named it, so the gateway's id serves both sides.
    Ok(head.context_id.clone())
}

/// The agent's id of one of the owner's tasks. Any other id never reaches the agent.
async fn reference(
    engine: &Engine,
    agent: &dyn Agent,
    owner: &Owner,
    task: TaskId,
    give_up_at: Instant,
) -> Result<Option<String>> {
    for pause in pauses() {
        match engine.head_if_owned(owner, task).await? {
            Some(head) if !head.link.task_id.is_empty() => return Ok(Some(head.link.task_id)),
            Some(_) if !agent.keeps_tasks() => return Ok(Some(task.to_string())),
            Some(head) if head.active && Instant::now() < give_up_at => sleep(pause).await,
            _ => break,
        }
    }
    Ok(None)
}

/// The store is asked again and again, since the task waited for may be any runner's.
fn pauses() -> impl Iterator<Item = Duration> {
    let next = |pause: &Duration| Some((*pause * 2).min(Duration::from_secs(1)));
    std::iter::successors(Some(Duration::from_millis(2)), next)
}
